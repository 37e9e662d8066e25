// A whole day or file at a glance: a bar of what is indexed, its programmes and its concepts.

import { go } from "./address.js";
import { conceptLink, link, NO_POSITION } from "./browse_link.js";
import { gapText } from "./browse_shots.js";
import { element, menu } from "./dom.js";
import { clock, counted } from "./format.js";

const HOUR = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
// The server lists no more.
const MAX_GAPS = 1000;

export const secondsOf = (time) => Date.parse(time) / 1000;
const isoOf = (seconds) => new Date(Math.round(seconds * 1000)).toISOString();

/** A span says where things lie on its bar, in seconds, and how the address names a moment. */
export function daySpan(day) {
  const hour = (hours) => new Date(`${day}T00:00`).setHours(hours) / 1000;
  if (!/^\d{4}-\d\d-\d\d$/.test(day) || isNaN(hour(0))) throw new Error("The address does not have a day like 2026-03-04.");
  const [from, to] = [hour(0), hour(24)];
  const ticks = [0, 6, 12, 18].map((hours) => [hour(hours), HOUR.format(hour(hours) * 1000)]);
  const place = (seconds) => ({ ...NO_POSITION, day, at: isoOf(seconds) });
  return { from, to, ticks, place, since: isoOf(from), until: isoOf(to), startOf: (shot) => secondsOf(shot.aired_at), name: (at) => HOUR.format(at * 1000) };
}

export function fileSpan({ seconds, gap_seconds: missing }) {
  const to = seconds + missing;
  const ticks = [0, 0.25, 0.5, 0.75].map((share) => [share * to, clock(share * to)]);
  return { from: 0, to, ticks, place: (at) => ({ ...NO_POSITION, at: at.toFixed(3) }), startOf: (shot) => shot.start_seconds, name: clock };
}

function placed(node, { from, to }, start, end = start) {
  const share = (seconds) => (100 * (Math.min(Math.max(seconds, from), to) - from)) / (to - from);
  Object.assign(node.style, { left: `${share(start)}%`, width: `${share(end) - share(start)}%` });
  return node;
}

function indexed(span, { gaps, shots }) {
  if (!span.since) return [[span.from, span.to]];
  const edges = [span.from, ...gaps.flatMap((gap) => [secondsOf(gap.start), secondsOf(gap.start) + gap.seconds])];
  const isOpenEnded = gaps.length < MAX_GAPS && !gaps.at(-1)?.ongoing && Number(shots);
  if (isOpenEnded) edges.push(span.from * 1000 < Date.now() ? Math.min(span.to, Date.now() / 1000) : span.to);
  return edges.flatMap((start, at) => (at % 2 === 0 && edges[at + 1] - start > 0.01 ? [[start, edges[at + 1]]] : []));
}

function bar(span, summary, shots) {
  const [first, last] = [shots[0], shots.at(-1)];
  const track = element(
    "div.track",
    {},
    indexed(span, summary).map((run) => placed(element("i"), span, ...run)),
    first && placed(element("b"), span, span.startOf(first), span.startOf(last) + last.end_seconds - last.start_seconds),
  );
  const under = ({ clientX }) => span.from + ((clientX - track.getBoundingClientRect().left) / track.offsetWidth) * (span.to - span.from);
  track.onpointermove = (event) => (track.title = `Go to ${span.name(under(event))}`);
  track.onclick = (event) => go(span.place(under(event)));
  const titles = summary.titles.map(({ title, start, seconds }) => {
    const node = link("a.line", span.place(Math.max(secondsOf(start), span.from)), title);
    return placed(Object.assign(node, { title: `${span.name(secondsOf(start))} ${title}`, tabIndex: -1 }), span, secondsOf(start), secondsOf(start) + seconds);
  });
  const ticks = span.ticks.map(([at, label]) => placed(element("span", {}, label), span, at));
  return element("div.span", {}, titles.length && element("div.titles", {}, titles), track, element("div.ticks", {}, ticks));
}

/** Takes a TimelineSummary, and the `shots` that are on the screen. */
export function overview(span, summary, shots, filters) {
  const { titles, gaps, concepts } = summary;
  const size = `${counted(summary.shots, "shot")} in ${clock(summary.seconds)}`;
  const entry = (seconds, text) => link("a", span.place(Math.max(seconds, span.from)), text);
  const programmes = titles.map(({ title, start }) => entry(secondsOf(start), `${span.name(secondsOf(start))} ${title}`));
  const holes = gaps.map((gap) => (span.since ? entry(secondsOf(gap.start) - 0.5, gapText(gap)) : element("span", {}, gapText(gap))));
  const share = ({ share }) => (share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`);
  return [
    span && span.to > span.from && bar(span, summary, shots),
    element(
      "div.row.filters",
      {},
      element("span.size", {}, size),
      gaps.length && menu(`${counted(gaps.length, "gap")}, ${clock(summary.gap_seconds)}`, holes),
      titles.length && menu(counted(titles.length, "programme"), programmes),
      element("span.chips.grow", { role: "group", ariaLabel: "Most seen" }, concepts.map((concept) => conceptLink(concept, share(concept), filters))),
    ),
  ].filter(Boolean);
}
