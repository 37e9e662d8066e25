// The row that chooses a channel, a day and a time.

import { go, state } from "./address.js";
import { call } from "./api.js";
import { link, NO_POSITION, NOWHERE } from "./browse_link.js";
import { button, element, say } from "./dom.js";
import { clock, dayOf } from "./format.js";

const DAY = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric", month: "short", year: "numeric" });

function select(label, options, value, choose) {
  const node = element("select", { ariaLabel: label }, options.map(([own, text]) => new Option(text, own, false, own === value)));
  node.onchange = () => choose(node.value);
  return node;
}

/** Skips the days that have no video. */
function dayStep(label, sign, request) {
  const step = async () => {
    const [entry] = (await call("GetTimeline", { ...request, limit: 1 })).shots;
    if (!entry) return say("This channel has no such day.");
    // A shot that lies across midnight starts on the day before.
    const start = Math.max(Date.parse(entry.shot.aired_at), Date.parse(request.since ?? entry.shot.aired_at));
    go({ ...NO_POSITION, day: dayOf(start) });
  };
  return button("button", sign, step, { ariaLabel: label, title: label });
}

function jump(example, place) {
  const input = element("input", { size: 8, placeholder: example, ariaLabel: "Go to a time", required: true, pattern: String.raw`\s*\d+([:.][0-5]\d){0,2}\s*`, title: `A time such as ${example}` });
  const form = element("form.joined", {}, input, element("button", {}, "Go"));
  form.onsubmit = (event) => {
    event.preventDefault();
    go(place(input.value.split(/[:.]/).map(Number)));
  };
  return form;
}

const toggle = (label, isOn, changes) => button("button.toggle", label, () => go(changes), { ariaPressed: isOn });

function row(...controls) {
  const isDense = state().has("dense");
  const all = link("a.all", NOWHERE, "All channels and files");
  return element("div.row.filters.browsing", {}, ...controls, toggle("Pictures only", isDense, { dense: isDense ? "" : "1" }), all);
}

/** Without a `span`, the channel has no air times. */
export function channelControls({ channel, channels, day, days, span }) {
  const names = channels.map(({ name }) => [name, name]);
  const chosen = channels.find(({ name }) => name.toLowerCase() === channel.toLowerCase())?.name;
  const isFollowing = state().has("follow");
  // The same day and time on another channel show what was on there meanwhile.
  const picker = select("Channel", names, chosen, (on) => go({ on, cursor: "", day: isFollowing ? "" : day }));
  if (!span) return row(picker);
  const lengths = new Map([[day, 0], ...days.map(({ day, seconds }) => [day, seconds])]);
  const options = [...lengths].sort().reverse().map(([day, seconds]) => [day, `${DAY.format(new Date(`${day}T12:00`))} (${clock(seconds)})`]);
  const time = ([hours, minutes = 0, seconds = 0]) => span.place(new Date(span.since).setHours(Math.min(hours, 24), minutes, seconds) / 1000);
  return row(
    picker,
    element(
      "span.joined",
      {},
      dayStep("Previous day", "‹", { channel, until: span.since, latest: true }),
      select("Day", options, day, (day) => go({ ...NO_POSITION, day })),
      dayStep("Next day", "›", { channel, since: span.until }),
    ),
    jump("18:30", time),
    toggle("Follow live", isFollowing, { ...NO_POSITION, day: isFollowing ? day : "", follow: isFollowing ? "" : "1" }),
  );
}

export function fileControls(source, span) {
  const time = (parts) => span.place(parts.reduce((sum, part) => sum * 60 + part));
  return row(element("h2.line", { title: source }, source.split("/").pop()), jump("0:12:30", time));
}
