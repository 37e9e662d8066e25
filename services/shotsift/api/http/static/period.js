// The menu that chooses from when until when a search looks.

import { button, element, fail, menu } from "./dom.js";
import { localTime } from "./format.js";

const SHORT = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", hour: "numeric", minute: "numeric" });
const LONG = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const hoursAgo = (hours) => new Date(Math.floor(Date.now() / 60_000 - hours * 60) * 60_000);
const midnight = (daysAgo, now = new Date()) => new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo);
const PRESETS = {
  "Any time": () => [],
  "The last hour": () => [hoursAgo(1)],
  Today: () => [midnight(0)],
  Yesterday: () => [midnight(1), midnight(0)],
  "The last 7 days": () => [midnight(6)],
};

/** The server also reads times such as `2h`, which are shown as they are. */
function named(text) {
  const time = new Date(text);
  return isNaN(time) ? text : (time.getFullYear() === new Date().getFullYear() ? SHORT : LONG).format(time);
}

/** Gives an element with `show({since, until})`. The times are UTC, to mean the same to a colleague elsewhere. */
export function periodPicker(onChange) {
  const label = element("span");
  const fields = Object.entries({ since: "From", until: "Until" }).map(([end, name]) => {
    return { end, name, input: element("input", { type: "datetime-local", max: "9999-12-31T23:59" }) };
  });
  const presets = Object.entries(PRESETS).map(([name, times]) =>
    button("button", name, () => {
      const [since, until] = times();
      node.open = false;
      node.firstChild.focus();
      onChange({ since: since?.toISOString(), until: until?.toISOString() });
    }),
  );
  const node = menu(label, presets, fields.map(({ name, input }) => element("label.field", {}, name, input)));
  node.firstChild.ariaLabel = "Time";

  function apply({ end, name, input }) {
    if (input.validity.badInput) return fail(new Error(`“${name}” needs both a date and a time of day.`));
    if (input.value !== input.defaultValue) onChange({ [end]: input.value && new Date(input.value).toISOString() });
  }

  for (const field of fields) {
    // Not while it is being typed, as each digit of a year makes a valid date.
    field.input.onblur = () => apply(field);
    field.input.addEventListener("keydown", (event) => event.key === "Enter" && (event.preventDefault(), apply(field)));
  }
  node.show = (times) => {
    const { since, until } = times;
    for (const { end, input } of fields) input.value = input.defaultValue = localTime(times[end]).slice(0, 16);
    const parts = [since && (until ? named(since) : `From ${named(since)}`), until && (since ? named(until) : `Until ${named(until)}`)];
    label.textContent = node.firstChild.title = parts.filter(Boolean).join(" to ") || "Any time";
  };
  return node;
}
