// The airtime view: a chart for each channel, on one scale and one time axis.

import { matching, state } from "./address.js";
import { call } from "./api.js";
import { button, download, element, empty, notes, table } from "./dom.js";
import { clock } from "./format.js";
import { examples } from "./marks.js";

const MOST_COLUMNS = 3000;
const label = (start) => start.slice(0, 16).replace("T", " ") || "No air time";
const total = (rows, field) => rows.reduce((sum, row) => sum + row[field], 0);

/** Every period from the first to the last, so that a time with nothing indexed shows as a gap. */
function periods(rows, stepSeconds) {
  const known = [...new Set(rows.map((row) => row.start))].sort((a, b) => new Date(a) - new Date(b));
  const steps = (from, to) => Math.round((new Date(to) - new Date(from)) / 1000 / stepSeconds);
  if (steps(known[0], known.at(-1)) > MOST_COLUMNS) return known;
  return known.flatMap((start, at) => [...Array(at && Math.max(0, steps(known[at - 1], start) - 1)).fill(null), start]);
}

function chart(rows, starts, highest) {
  const byStart = new Map(rows.map((row) => [row.start, row]));
  const columns = starts.map((start) => {
    const row = byStart.get(start);
    if (!row) return element("div");
    const bar = element("i");
    bar.style.height = `${(100 * row.matched_seconds) / highest}%`;
    const title = `${label(start)}: ${clock(row.matched_seconds)} of ${clock(row.indexed_seconds)}`;
    return element("div.covered", { title }, bar);
  });
  const ends = [...new Set([starts[0], starts.at(-1)])].map((start) => element("span", {}, label(start)));
  return element(
    "div.chart",
    { role: "img", ariaLabel: "A chart of the table below" },
    element("div.axis", {}, clock(highest)),
    element("div.columns", {}, columns),
    element("div.axis", {}, ends),
  );
}

const corrected = (row) => [clock(row.corrected_seconds), `${clock(row.low_seconds)} to ${clock(row.high_seconds)}`];

function correction(check, seconds) {
  const [best, low, high] = [check.share, check.low_share, check.high_share].map((share) => clock(share * seconds));
  const about = `The second look confirmed ${check.confirmed} of ${check.shots} shots, so about ${best} holds up`;
  return element("p.correction", {}, `${about} (95% range: ${low} to ${high}).`);
}

export async function airtimeView(signal) {
  const search = { ...matching(), examples: examples(), second_look: state().get("look") };
  if (!search.query.trim() && !search.examples.length) {
    return [empty("How long was it on air?", "Search above to count the matching seconds by channel and hour or day.")];
  }
  const by_day = state().has("by");
  const time_zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const { rows, csv, check, notes: said } = await call("GetAirtime", { search, by_day, time_zone }, signal);
  if (!rows.length) return [notes(said), empty("Nothing was indexed there", "Try a longer time, or all channels.")];
  const dated = rows.filter((row) => row.start);
  const starts = periods(dated, by_day ? 86_400 : 3600);
  const highest = dated.reduce((most, row) => Math.max(most, row.matched_seconds), 1);
  const bytes = Uint8Array.from(atob(csv), (character) => character.charCodeAt(0));
  const matched = rows.filter((row) => row.matched_seconds).slice(0, MOST_COLUMNS);
  return [
    notes(said),
    element(
      "div.row",
      {},
      element("span.grow", {}, `${clock(total(rows, "matched_seconds"))} matched, of ${clock(total(rows, "indexed_seconds"))}. Times are in ${time_zone}.`),
      button("button", "Download CSV", () => download(new Blob([bytes]), "airtime.csv")),
    ),
    check && correction(check, total(rows, "matched_seconds")),
    ...[...Map.groupBy(dated, (row) => row.channel)].flatMap(([channel, some]) => [
      element("h2", {}, `${channel || "No channel"}: ${clock(total(some, "matched_seconds"))}`),
      chart(some, starts, highest),
    ]),
    ...(matched.length ? [
      element("h2", {}, "Times with a match"),
      table(
        ["Channel", by_day ? "Day" : "Hour", "Matched", "Indexed", ...(check ? ["Corrected", "Range"] : [])],
        matched.map((row) => [row.channel, label(row.start), clock(row.matched_seconds), clock(row.indexed_seconds), ...(check ? corrected(row) : [])]),
      ),
    ] : []),
  ];
}
