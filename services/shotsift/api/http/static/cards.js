// A grid of hits.

import { go } from "./address.js";
import { thumbnail } from "./api.js";
import { button, element, onKeysIn } from "./dom.js";
import { pickButton } from "./export.js";
import { isWeak, said, when, where, written } from "./format.js";
import { markOf, searchLike, toggleMark } from "./marks.js";
import { play } from "./player.js";
import { quotation } from "./quotes.js";

const LOOKS = { LOOK_CHECKED: "Checked: ", LOOK_UNCHECKED: "Unchecked: " };

function picture(hit, search) {
  const node = button("button.thumb", "", () => play(hit, search), { ariaLabel: `Play ${where(hit)}, ${when(hit)}` });
  // An alert outlasts its shot.
  function onerror({ target }) {
    target.style.visibility = "hidden";
    node.append(element("span.missing", {}, "no picture"));
  }
  node.append(
    element("img", { src: thumbnail(hit), alt: "", loading: "lazy", onerror }),
    element("span", {}, `${(hit.end_seconds - hit.start_seconds).toFixed(1)} s`),
    isWeak(hit) ? element("span.weak", {}, "weak") : "",
  );
  return node;
}

/** Says whether the vision-language model checked the hit. Words that were said need no check. */
function looked({ second_look: look, confidence }) {
  if (look?.outcome === "LOOK_UNCHECKED") {
    return element("div.line.faint.look", { title: "The second look was off, unavailable or behind, or cannot judge this query" }, "Unchecked");
  }
  if (look?.outcome !== "LOOK_CHECKED") return null;
  const [tone, verdict] = isWeak({ confidence }) ? ["bad", "no match"] : ["good", "a match"];
  const title = `The second look took the confidence from ${look.first_confidence.toFixed(2)} to ${confidence.toFixed(2)}`;
  return element(`div.line.look.${tone}`, { title }, `Checked: ${verdict}`);
}

function texts(hit) {
  const [spoken, shown] = [said(hit), written(hit)];
  return [
    spoken && element("div.line.said", { title: spoken }, `“${spoken}”`),
    shown && element("div.line.faint", { title: shown }, `On screen: ${shown}`),
  ];
}

function bars(hit, terms) {
  const rows = terms.flatMap((term, number) => {
    const score = hit.term_scores[number];
    const names = { ROUTE_CAPTIONS: `said:"${term.concept}"` };
    const name = (term.negated ? "not " : "") + (names[term.route] ?? term.concept);
    const filled = term.negated ? 1 - score : score;
    const fill = element("div");
    fill.style.width = `${filled * 100}%`;
    const about = { role: "img", ariaLabel: filled.toFixed(2), title: filled.toFixed(2) };
    return [element("span.line.faint", { title: name }, name), element("div.bar", about, fill)];
  });
  return element("div.bars", {}, rows);
}

const airing = (hit, search, label = "") =>
  button("button.airing.line", `${label}${where(hit)}, ${when(hit)}`, () => play(hit, search));

function programmeTitle({ title }) {
  const search = () => go({ title: `=${title}` });
  return button("button.airing.line", title, search, { title: `Only “${title}”`, dir: "auto" });
}

function actions(hit) {
  const verdicts = { right: "✓", wrong: "✗" };
  const show = () => buttons.forEach((node) => (node.ariaPressed = markOf(hit) === node.value));
  const buttons = Object.entries(verdicts).map(([verdict, sign]) => {
    const about = { value: verdict, ariaLabel: `Mark ${verdict}`, title: `Mark ${verdict} (${verdict[0]})` };
    return button(`button.${verdict}`, sign, () => (toggleMark(hit, verdict), show()), about);
  });
  show();
  const similar = button("button", "Similar", () => searchLike(hit), { title: "More like this shot" });
  return element("div.actions", {}, buttons, similar, pickButton(hit));
}

/** With `terms` it is a search's hit, which can be marked. Any other card may have an `action`, a button. */
export function card(hit, { terms, search, title, others = hit.repeats, othersAre = "airings", extras = [], action }) {
  const summary = element("summary", {}, `${others.length + 1} ${othersAre}`);
  const list = element("details", {}, summary);
  list.ontoggle = () => list.replaceChildren(summary, ...[hit, ...others].map((shot) => airing(shot, search, LOOKS[shot.second_look?.outcome])));
  return element(
    "li.card",
    {},
    picture(hit, search),
    element(
      "div",
      {},
      title && element("div.line.bad", { title }, element("b", {}, title)),
      element("div.line", { title: hit.source }, element("b", {}, where(hit))),
      element("div.line.faint", {}, when(hit)),
      hit.title && (terms ? programmeTitle(hit) : element("div.line", { title: hit.title, dir: "auto" }, hit.title)),
      looked(hit),
      hit.quotes.length ? quotation(hit) : texts(hit),
    ),
    terms && bars(hit, terms),
    hit.following.length && element("div", {}, hit.following.map((later) => airing(later, search, "then "))),
    others.length && list,
    extras,
    terms ? actions(hit) : element("div.actions", {}, action, pickButton(hit)),
  );
}

export function grid(cards) {
  const node = element("ul.grid", {}, cards);
  onKeysIn(node, ".card", { r: ".right", w: ".wrong", p: ".pick" });
  return node;
}
