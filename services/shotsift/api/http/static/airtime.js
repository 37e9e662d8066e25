// The airtime view: a chart for each channel, on one scale and one time axis.

import { matching, state } from "./address.js";
import { call } from "./api.js";
import { chart } from "./chart.js";
import { button, download, element, empty, notes, table } from "./dom.js";
import { clock, count, localTime } from "./format.js";
import { examples } from "./marks.js";

const MOST_ROWS = 3000;
const HOUR = 3_600_000, DAY = 24 * HOUR;
const OFFSET = new Intl.DateTimeFormat("en", { timeZoneName: "longOffset" });

const total = (rows, field) => rows.reduce((sum, row) => sum + row[field], 0);
const named = (channel) => channel || "No channel";
const dayLabel = (time) => new Date(time).toISOString().slice(0, 10);
const wallClock = (time) => localTime(time).slice(0, 16).replace("T", " ");

/** The hour that comes twice when the clocks go back gets its offset. */
function hourLabel(time) {
  const text = wallClock(time);
  if (![-HOUR, HOUR].some((shift) => wallClock(time + shift) === text)) return text;
  return `${text} (${OFFSET.formatToParts(time).at(-1).value.replace("GMT", "UTC")})`;
}

/** Rounds a column up or down to whole seconds, so that the rows add up to its rounded total. */
function round(rows, field, leastField) {
  let owed = 0;
  for (const row of rows) {
    const seconds = row[`${field}_seconds`] ?? 0;
    const fair = Math.round((owed += Math.round(seconds * 1000)) / 1000);
    row[field] = Math.min(Math.ceil(seconds), Math.max(fair, Math.floor(seconds), row[leastField] ?? 0));
    owed -= row[field] * 1000;
  }
}

function axisOf(rows, byDay) {
  const [first, last] = [Math.min, Math.max].map((pick) => rows.reduce((time, row) => pick(time, row.time), rows[0]?.time));
  const highest = rows.reduce((most, row) => Math.max(most, row.matched_seconds), 1);
  const step = byDay ? DAY : HOUR;
  return { first, step, periods: Math.ceil((last - first) / step) + 1, label: byDay ? dayLabel : hourLabel, highest, scale: clock(Math.round(highest)) };
}

function channelChart([channel, rows], axis) {
  const bars = rows.filter((row) => row.start).map((row) => ({ ...row, height: row.matched_seconds / axis.highest }));
  const undated = rows.find((row) => !row.start && row.matched);
  if (!bars.length && !undated) return [];
  return [
    element("h2", {}, `${named(channel)}: ${clock(total(rows, "matched"))}`),
    undated && element("p.faint", {}, `${clock(undated.matched)} of that has no air time, and so no bar.`),
    bars.length && chart(bars, axis, (bar) => `${axis.label(bar.time)}: ${clock(bar.matched)} of ${clock(bar.indexed)}`),
  ];
}

function comparison(channels, chosen) {
  const found = new Set([...channels.keys()].map((name) => name.toLowerCase()));
  const lacking = chosen.filter((name) => !found.has(name.toLowerCase()));
  if (channels.size + lacking.length < 2) return null;
  const share = (rows) => `${((100 * total(rows, "matched_seconds")) / (total(rows, "indexed_seconds") || 1)).toFixed(1)}%`;
  return element("div.comparison", {}, table(["Channel", "Matched", "Indexed", "Share"], [
    ...[...channels].map(([channel, rows]) => [named(channel), clock(total(rows, "matched")), clock(total(rows, "indexed")), share(rows)]),
    ...lacking.map((name) => [name, "–", "Nothing", "–"]),
  ]));
}

function correction(check, seconds) {
  const [best, low, high] = [check.share, check.low_share, check.high_share].map((share) => clock(Math.round(share * seconds)));
  const about = `The second look confirmed ${check.confirmed} of ${check.shots} shots, so about ${best} holds up`;
  return element("p.correction", {}, `${about} (95% range: ${low} to ${high}).`);
}

function matches(rows, axis, isChecked) {
  const corrected = (row) => [clock(row.corrected), `${clock(Math.floor(row.low_seconds))} to ${clock(Math.ceil(row.high_seconds))}`];
  const cells = (row) => [named(row.channel), row.start ? axis.label(row.time) : "No air time", clock(row.matched), clock(row.indexed), ...(isChecked ? corrected(row) : [])];
  const headings = ["Channel", axis.step === DAY ? "Day" : "Hour", "Matched", "Indexed", ...(isChecked ? ["Corrected", "Range"] : [])];
  return [
    element("h2", {}, "Times with a match"),
    rows.length > MOST_ROWS && element("p.faint", {}, `These are the first ${count(MOST_ROWS)} of ${count(rows.length)}. The CSV has them all.`),
    element("div.periods", {}, table(headings, rows.slice(0, MOST_ROWS).map(cells))),
  ];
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
  for (const row of rows) row.time = Date.parse(row.start);
  round(rows, "matched");
  round(rows, "indexed", "matched");
  round(rows, "corrected");
  const axis = axisOf(rows.filter((row) => row.start), by_day);
  const channels = Map.groupBy(rows, (row) => row.channel);
  const matched = rows.filter((row) => row.matched_seconds);
  const save = () => download(new Blob([Uint8Array.from(atob(csv), (character) => character.charCodeAt(0))]), "airtime.csv");
  const summary = `${clock(total(rows, "matched"))} matched, of ${clock(total(rows, "indexed"))}. Times are in ${time_zone}.`;
  return [
    notes(said),
    element("div.row", {}, element("span.grow", {}, summary), button("button", "Download CSV", save)),
    check && correction(check, total(rows, "matched_seconds")),
    comparison(channels, search.channels),
    ...[...channels].flatMap((entry) => channelChart(entry, axis)),
    ...(matched.length ? matches(matched, axis, Boolean(check)) : []),
  ].filter(Boolean);
}
