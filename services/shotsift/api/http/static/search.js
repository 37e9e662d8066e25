// The search view.

import { addressWith, go, matching, state } from "./address.js";
import { alertButton } from "./alerts-form.js";
import { card, grid } from "./cards.js";
import { button, element, empty, notes } from "./dom.js";
import { exportBar } from "./export.js";
import { count, counted } from "./format.js";
import { onStatus } from "./health.js";
import { fetchHits, pageOf, searchRequest } from "./hits.js";
import { examples, goWithMarks, marksBar } from "./marks.js";

const SUGGESTIONS = ["podium and flag", "a crowd in a street at night", 'said:"interest rates"', "text:breaking", "map then interview"];

/** It follows the index, so it changes when the first shots come. */
function welcome(signal) {
  const title = element("span");
  const nothing = empty("Nothing is indexed yet", "Add files or a channel under Sources, or run shotsift index FILE.");
  const tries = SUGGESTIONS.map((q) => button("button", q, () => go({ q })));
  const invitation = empty(
    title,
    "Describe what you want to see, or join words with and, or, not and then.",
    element("span.row", {}, tries),
    element("span.keys", {}, "Keys: / to search, arrows to move, Enter to play, r and w to mark right and wrong, p to pick."),
  );
  const node = element("div");
  onStatus(({ shots }) => {
    const shown = Number(shots) ? invitation : nothing;
    title.textContent = `Search ${counted(shots, "shot")}`;
    if (shown !== node.firstChild) node.replaceChildren(shown);
  }, signal);
  return node;
}

/** A search of no shots is run again once there are some. */
function searchWhenIndexed(signal) {
  let before = null;
  onStatus(({ shots }) => {
    if (before === "0" && shots !== "0") go({});
    before = shots;
  }, signal);
}

function reading(interpretation) {
  const input = element("input.grow.reading", { value: interpretation, id: "reading", spellcheck: false });
  const label = element("label.faint", { htmlFor: "reading" }, "Read as");
  const use = element("button", { hidden: true }, "Use this");
  const form = element("form.row.grow.read-as", {}, label, input, use);
  input.oninput = () => (use.hidden = input.value === interpretation);
  form.onsubmit = (event) => {
    event.preventDefault();
    goWithMarks({ q: input.value });
  };
  return form;
}

function tools(request, answer) {
  return element(
    "div.row",
    {},
    request.query && reading(answer.interpretation),
    request.query && !request.examples.length && alertButton(matching()),
  );
}

function extent({ offset }, { hits, shots_searched }) {
  const shown = hits.length && `${count(offset + 1)} to ${count(offset + hits.length)}, from `;
  return element("span.faint.searched", { role: "status" }, shown, `${counted(shots_searched, "shot")} searched`);
}

/** A colleague's concept changes what a word finds, so its note stands out. */
function remarks(answer) {
  const said = answer.notes.filter((note) => !note.startsWith(`read as ${answer.interpretation}`));
  const { true: trained, false: others = [] } = Object.groupBy(said, (note) => note.includes(" is a trained concept"));
  const link = element("a", { href: addressWith({ view: "concepts" }) }, "See or remove");
  return [notes(others), trained && element("p.notice.trained", {}, `${trained.join("; ")}. `, link)];
}

function pages(page, more) {
  const turn = (step) => () => {
    go({ page: page + step > 1 ? page + step : "" });
    scrollTo(0, 0);
  };
  return element(
    "div.row.pages",
    { hidden: page === 1 && !more },
    button("button", "Previous", turn(-1), { disabled: page === 1 }),
    `Page ${page}`,
    button("button", "Next", turn(1), { disabled: !more }),
  );
}

export async function searchView(signal) {
  const now = state();
  const page = pageOf(now);
  const request = searchRequest(now, examples());
  if (!request.query.trim() && !request.examples.length) return [welcome(signal)];
  const answer = await fetchHits(now, request, signal);
  if (!Number(answer.shots_searched)) searchWhenIndexed(signal);
  const { hits, terms } = answer;
  if (page > 1 && !hits.length) return [empty("That is past the last page", button("button", "Go to the first", () => go({})))];
  return [
    tools(request, answer),
    remarks(answer),
    extent(request, answer),
    exportBar({ hits, search: request }),
    marksBar(),
    hits.length && !answer.good_match && element("p.notice", {}, "No good match. These are only the nearest shots, so try other words or fewer of them."),
    hits.length
      ? grid(hits.map((hit) => card(hit, { terms, search: request })))
      : empty("No shot matches", "Try other words, a longer time, all channels, or sorting by best first."),
    pages(page, answer.more),
  ];
}
