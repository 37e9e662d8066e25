// The search view.

import { addressWith, go, matching, state } from "./address.js";
import { call, file } from "./api.js";
import { card, grid } from "./cards.js";
import { askFor, button, download, element, empty, notes, say } from "./dom.js";
import { count, counted } from "./format.js";
import { examples, marksBar, readMarks } from "./marks.js";

const PAGE_HITS = 24;
const SUGGESTIONS = ["podium and flag", "a crowd in a street at night", 'said:"interest rates"', "text:breaking", "map then interview"];
const FORMS = { csv: ["CSV", "csv"], sheet: ["Contact sheet", "jpg"], otio: ["OTIO", "otio"], edl: ["EDL", "edl"] };
// By a page's address. With its cursor, shots that arrive meanwhile push no hit onto it again.
const cursors = new Map();

async function welcome(signal) {
  const { shots } = await call("GetStatus", { brief: true }, signal);
  if (!Number(shots)) {
    return empty("Nothing is indexed yet", "Run shotsift index FILE, or give shotsift serve a folder or a feed.");
  }
  const tries = SUGGESTIONS.map((q) => button("button", q, () => go({ q })));
  return empty(
    `Search ${counted(shots, "shot")}`,
    "Describe what you want to see, or join words with and, or, not and then.",
    element("span.row", {}, tries),
    "Keys: / to search, arrows to move, Enter to play, r and w to mark right and wrong.",
  );
}

function reading(interpretation) {
  const input = element("input.grow.reading", { value: interpretation, id: "reading", spellcheck: false });
  const label = element("label.faint", { htmlFor: "reading" }, "Read as");
  const form = element("form.row", {}, label, input, element("button", {}, "Use this"));
  form.onsubmit = (event) => {
    event.preventDefault();
    go({ q: input.value });
  };
  return form;
}

async function saveQuery() {
  const name = (await askFor("Name this alert", matching().query))?.trim();
  if (!name) return;
  const { queries } = await call("ListQueries", {});
  if (queries.some((query) => query.name.toLowerCase() === name.toLowerCase())) {
    throw new Error(`There is already an alert named “${name}”. Choose another name, or delete it under Alerts.`);
  }
  const saved = (await call("SaveQuery", { name, search: matching() })).queries.find((query) => query.interpretation);
  const remarks = saved.notes.map((note) => ` Note: ${note}.`).join("");
  say(`Saved “${name}”, read as ${saved.interpretation}. New matches will appear under Alerts.${remarks}`);
}

function tools(request, answer) {
  // What the user has paged through, or the first hundred.
  const search = { ...request, offset: 0, limit: Math.max(100, request.offset + PAGE_HITS) };
  const exports = Object.entries(FORMS).map(([form, [label, suffix]]) =>
    button("button", label, async () => download(await file("ExportList", { search, form }), `shots.${suffix}`)),
  );
  const shown = answer.hits.length && `${count(request.offset + 1)} to ${count(request.offset + answer.hits.length)}, from `;
  return element(
    "div.row",
    {},
    element("span.grow.faint", {}, shown, `${counted(answer.shots_searched, "shot")} searched`),
    request.query && !request.examples.length && button("button", "Alert me…", saveQuery),
    answer.hits.length && [element("span.faint", {}, `Export the top ${search.limit}`), ...exports],
  );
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
  const page = Math.max(1, parseInt(now.get("page")) || 1);
  readMarks();
  const request = {
    ...matching(),
    examples: examples(),
    order: now.get("sort") && `ORDER_${now.get("sort").toUpperCase()}`,
    within_seconds: now.get("within"),
    second_look: now.get("look"),
    group_repeats: !now.has("repeats"),
    offset: (page - 1) * PAGE_HITS,
    limit: PAGE_HITS,
  };
  if (!request.query.trim() && !request.examples.length) return [await welcome(signal)];
  const cursor = cursors.get(addressWith({ page }));
  const answer = await call("Search", cursor ? { ...request, offset: 0, cursor } : request, signal);
  cursors.set(addressWith({ page: page + 1 }), answer.next_cursor);
  const { hits, terms } = answer;
  if (page > 1 && !hits.length) return [empty("That is past the last page", button("button", "Go to the first", () => go({})))];
  return [
    request.query && reading(answer.interpretation),
    notes(answer.notes.filter((note) => !note.startsWith(`read as ${answer.interpretation}`))),
    tools(request, answer),
    marksBar(),
    hits.length && !answer.good_match && element("p.notice", {}, "No good match. These are only the nearest shots, so try other words or fewer of them."),
    hits.length
      ? grid(hits.map((hit) => card(hit, { terms, search: request })))
      : empty("No shot matches", "Try other words, a longer time, all channels, or sorting by best first."),
    pages(page, answer.more),
  ];
}
