// In and out points, which the player and the timeline share, and the clip between them.

import { button, element } from "./dom.js";
import { fileName, outcomeLine, refuse, saveExport } from "./export_file.js";
import { following, kept } from "./export_state.js";
import { localTime, where } from "./format.js";

// Each point has a source and seconds of it. `origin` is when the source began, in ms since 1970.
const points = kept("points", {});
const LABELS = { in: "In", out: "Out" };

function pointAt(hit, seconds) {
  const origin = hit.aired_at ? Date.parse(hit.aired_at) - hit.start_seconds * 1000 : null;
  return { source_id: hit.source_id, channel: hit.channel, place: where(hit), origin, seconds };
}

const isAired = (point) => point.channel && point.origin !== null;
const airTime = (point) => Math.round(point.origin + point.seconds * 1000);

/** Gives the seconds from one point to another, or NaN if no clip can hold both. */
function between(from, to) {
  if (!from || !to) return NaN;
  if (from.source_id === to.source_id) return to.seconds - from.seconds;
  const isOneChannel = isAired(from) && isAired(to) && from.channel.toLowerCase() === to.channel.toLowerCase();
  return isOneChannel ? (airTime(to) - airTime(from)) / 1000 : NaN;
}

function spanOf({ in: from, out: to }) {
  // A typed time may lie outside the source in which the point was first set.
  if (from.source_id === to.source_id && !(isAired(from) && (from.isTyped || to.isTyped))) {
    return { source_id: from.source_id, from_seconds: from.seconds, to_seconds: to.seconds };
  }
  return { channel: from.channel, since: new Date(airTime(from)).toISOString(), until: new Date(airTime(to)).toISOString() };
}

/** Without `now`, they mark the shot's start and end. With it, the second of the source that it gives. */
export function pointButtons(hit, now) {
  return Object.entries(LABELS).map(([end, label]) => {
    const edge = pointAt(hit, end === "in" ? hit.start_seconds : hit.end_seconds);
    const mark = () => points.set({ ...points.get(), [end]: { ...edge, seconds: now?.() ?? edge.seconds } });
    const node = button(`button.point-${end}`, label, mark, { title: `Set the ${end} point ${now ? `here (${end[0]})` : "at this shot"}` });
    return now ? node : following(node, () => (node.ariaPressed = Math.abs(between(points.get()[end], edge)) < 0.002));
  });
}

export function tintInCut(node, hit) {
  const [start, end] = [pointAt(hit, hit.start_seconds), pointAt(hit, hit.end_seconds)];
  const isInside = () => between(points.get().in, end) > 0.002 && between(start, points.get().out) > 0.002;
  return following(node, () => node.classList.toggle("in-cut", isInside()));
}

/** Local time of day, or else time into the source. */
const written = (point) => (point.origin === null ? new Date(Math.round(point.seconds * 1000)).toISOString() : localTime(airTime(point))).slice(11, 23);

function retimed(point, text) {
  const secondsOf = (clock) => clock.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
  if (!/^\d\d?:[0-5]\d:[0-5]\d(\.\d*)?$/.test(text)) return null;
  const step = secondsOf(text) - secondsOf(written(point));
  // The nearer way round the clock, so that 00:00:05 after 23:59:50 is on the next day.
  const days = point.origin === null ? 0 : Math.round(step / 86_400);
  return { ...point, seconds: point.seconds + step - days * 86_400, isTyped: true };
}

function advice({ in: from, out: to }) {
  if (!from || !to) return `Now set the ${from ? "out" : "in"} point.`;
  const seconds = between(from, to);
  if (Number.isNaN(seconds)) return `The points are in ${from.place} and ${to.place}. They must be in one file, or on one channel with air times.`;
  return seconds > 0 ? `${seconds.toFixed(2)} s of ${from.place}` : "The out point must come after the in point.";
}

export function cutBar() {
  const outcome = outcomeLine();
  const fields = Object.keys(LABELS).map((end) => {
    const input = element("input", { name: end, size: 12, inputMode: "decimal", ariaLabel: `${LABELS[end]} point` });
    input.onchange = () => {
      const point = retimed(points.get()[end], input.value.trim());
      points.set({ ...points.get(), ...(point && { [end]: point }) });
      refuse(point ? "" : "Write a time as 18:30:05 or 18:30:05.250.", outcome);
    };
    return input;
  });
  const length = element("span.grow");
  const save = button("button.primary", "Download cut", () => {
    const { place, ...from } = points.get().in;
    return saveExport("ExportClip", { spans: [spanOf(points.get())] }, fileName(`${place} ${written(from).slice(0, 8)}`, "mp4"), outcome);
  });
  const clear = button("button", "Clear points", () => (outcome.replaceChildren(), points.set({})));
  const labelled = fields.map((input) => element("label", {}, `${LABELS[input.name]} `, input));
  const bar = element("div.cut", { role: "group", ariaLabel: "In and out points" }, element("div.row", {}, labelled, length, save, clear), outcome);
  return following(bar, () => {
    const now = points.get();
    for (const input of fields) Object.assign(input, { value: now[input.name] ? written(now[input.name]) : "", disabled: !now[input.name] });
    length.textContent = advice(now);
    save.disabled = !(between(now.in, now.out) > 0);
    bar.hidden = !now.in && !now.out;
  });
}
