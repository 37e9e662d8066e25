// A story's card, and the filters of the stories.

import { addressWith, state } from "./address.js";
import { call } from "./api.js";
import { card } from "./cards.js";
import { channelPicker } from "./channels.js";
import { button, element, say } from "./dom.js";
import { count, when, where } from "./format.js";
import { periodPicker } from "./period.js";
import { play } from "./player.js";

const HELD = { HELD_QUIET_TIME: ", quiet", HELD_LIKE_FALSE: ", held back" };
const SHOWN = { "": ["Hide false", false], false: ["Only false", true], all: ["False too", null] };

/** Marks the alert as false, or takes its mark back. */
export function markButton({ alert_id, marked_false: undo }, done) {
  return button("button", undo ? "Not false" : "Mark false", async (_, event) => {
    if (event.detail > 1) return; // The second click of two would take it back.
    const { effect } = await call("MarkAlert", { alert_id, undo });
    say(`${effect[0].toUpperCase()}${effect.slice(1)}.`);
    await done();
  });
}

/** All of a story's shots, newest first. They are fetched when it is opened. */
function shots({ story_id, size }, search) {
  const summary = element("summary", {}, `${count(size)} shots`);
  const node = element("details", {}, summary);
  const line = ({ hit, held }) => {
    const text = `${where(hit)}, ${when(hit)}: ${hit.confidence.toFixed(2)}${HELD[held] ?? ""}`;
    return button("button.airing", text, () => play(hit, search));
  };
  function more(cursor) {
    return button("button.airing", "More…", async (pressed) => {
      const { stories, next_cursor } = await call("ListStories", { story_id, cursor });
      pressed.replaceWith(...stories[0].alerts.map(line), ...(+next_cursor ? [more(next_cursor)] : []));
    });
  }
  node.ontoggle = () => {
    node.replaceChildren(summary, more(0));
    if (node.open) node.lastChild.click();
  };
  node.dataset.key = `shots of ${story_id}`;
  return node;
}

export function storyCard(story, { search, isNew, marked }) {
  const { lead, held_quiet: quiet, held_like_false: alike } = story;
  const facts = [
    `Confidence ${lead.hit.confidence.toFixed(2)}`,
    quiet && `${count(quiet)} in quiet time`,
    alike && `${count(alike)} like it held back`,
    story.query_deleted && "query deleted",
  ];
  const mark = markButton(lead, marked);
  mark.dataset.key = `mark of ${story.story_id}`;
  const extras = [
    element("div.faint", {}, facts.filter(Boolean).join(" · ")),
    story.size > 1 && shots(story, search),
  ];
  const node = card(lead.hit, { title: story.name, search, others: [], extras, action: mark });
  if (story.is_false || isNew) node.firstChild.after(element(story.is_false ? "span.tag.false" : "span.tag.badge", {}, story.is_false ? "False" : "New"));
  return node;
}

/** The ListStoriesRequest that the address stands for. Its names differ from a search's, whose filters must hide no alert. */
export function storiesRequest() {
  const now = state();
  const [, is_false] = SHOWN[now.get("show")] ?? SHOWN[""];
  return { names: now.getAll("of"), channels: now.getAll("on"), since: now.get("from"), until: now.get("to"), is_false, cursor: now.get("before") };
}

export const isFiltered = () => ["of", "on", "from", "to", "show", "before"].some((name) => state().has(name));

/** Gives the row of filters, and a function that takes the names of the queries to offer. */
export function storyFilters(onChange) {
  const now = state();
  // The view is not built again, so the filter in use keeps the focus.
  function change(changes) {
    history.replaceState(null, "", addressWith({ ...changes, before: "" }));
    onChange();
  }
  function select(name, label) {
    const node = element("select", { ariaLabel: label, onchange: () => change({ [name]: node.value }) });
    return node;
  }
  const showPeriod = () => period.show({ since: state().get("from"), until: state().get("to") });
  const period = periodPicker((times) => {
    change(Object.fromEntries(Object.entries(times).map(([name, time]) => [{ since: "from", until: "to" }[name], time])));
    showPeriod();
  });
  showPeriod();
  const [query, shown] = [select("of", "Stories of"), select("show", "Stories to show")];
  shown.append(...Object.entries(SHOWN).map(([value, [label]]) => new Option(label, value, false, value === now.get("show"))));
  function offer(names) {
    const chosen = state().get("of") ?? "";
    query.replaceChildren(...[...new Set(["", ...names, chosen])].map((name) => new Option(name || "All queries", name, false, name === chosen)));
  }
  const channels = channelPicker(now.getAll("on"), (on) => change({ on }));
  return [element("div.row.filters", {}, query, channels, period, shown), offer];
}
