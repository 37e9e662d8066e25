// A bar chart on a time axis. Each bar stands at its own time, however long the axis is.

import { element } from "./dom.js";

const TICKS = 5;
// Of a period's width, and of the chart's.
const BAR_SHARE = 0.8, WIDEST_SHARE = 0.07;
const REACH_PIXELS = 6;

function drawn(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function ticks({ first, step, periods, label }) {
  const count = periods > TICKS ? TICKS : Math.min(periods, 2);
  return Array.from({ length: count }, (_, at) => {
    const period = Math.round((at * (periods - 1)) / Math.max(1, count - 1));
    const tick = element("span", {}, label(first + period * step));
    // The outer labels of a long axis would stick out if they were centred.
    const anchor = periods <= 2 || (at && at < count - 1) ? 0.5 : Math.min(at, 1);
    Object.assign(tick.style, { left: `${(100 * (period + anchor)) / periods}%`, translate: `${-100 * anchor}%` });
    return tick;
  });
}

/**
 * Each of `bars` has a `time` in milliseconds, and a `height` from 0 to 1. The `axis` has its `first`
 * time, the `step` between periods, the number of `periods`, a `label` for a time and a `scale` text.
 */
export function chart(bars, axis, describe) {
  const middle = (bar) => (bar.time - axis.first) / axis.step + 0.5;
  const box = (bar, width, height) => `M${middle(bar) - width / 2} 1h${width}v${-height}h${-width}z`;
  const width = Math.min(BAR_SHARE, WIDEST_SHARE * axis.periods);
  // Two paths, as a year of hours on many channels would be too many elements.
  const plot = drawn(
    "svg",
    { viewBox: `0 0 ${axis.periods} 1`, preserveAspectRatio: "none", role: "img", "aria-label": "A chart of the table below" },
    drawn("path", { class: "indexed", d: bars.map((bar) => box(bar, 1, 1)).join("") }),
    drawn("path", { class: "matched", d: bars.filter((bar) => bar.height).map((bar) => box(bar, width, bar.height)).join("") }),
  );
  const reading = element("span.pointed");
  plot.onpointermove = plot.onpointerdown = (event) => {
    const { left, width: pixels } = plot.getBoundingClientRect();
    const [at, reach] = [event.clientX - left, REACH_PIXELS].map((x) => (x * axis.periods) / pixels);
    const near = bars.filter((bar) => Math.abs(middle(bar) - at) <= Math.max(0.5, reach));
    const tallest = near.reduce((best, bar) => (bar.height > best.height ? bar : best), near[0]);
    reading.textContent = tallest ? describe(tallest) : "Nothing was indexed then";
  };
  plot.onpointerleave = (event) => event.pointerType === "mouse" && (reading.textContent = "");
  return element("div.timechart", {}, element("div.scale", {}, element("span", {}, axis.scale), reading), plot, element("div.timeaxis", {}, ticks(axis)));
}
