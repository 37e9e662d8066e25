// The search box, with concept completion, and the filters.

import { go, state } from "./address.js";
import { call } from "./api.js";
import { $, element } from "./dom.js";
import { clearMarks } from "./marks.js";

const TIMES = ["since", "until"];
const form = $("#ask");
let completing = null;

function values() {
  const entries = Object.fromEntries(new FormData(form));
  // The address holds UTC, so that it means the same to a colleague elsewhere.
  for (const name of TIMES) entries[name] &&= new Date(entries[name]).toISOString();
  return entries;
}

function localTime(text) {
  const time = new Date(text || NaN);
  return isNaN(time) ? "" : new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function offerChannel(name) {
  const select = form.elements.channel;
  if (![...select.options].some((option) => option.value === name)) select.add(new Option(name, name));
}

export function offerChannels(status) {
  Object.keys(status.shots_by_channel).sort().forEach(offerChannel);
  status.channels.forEach((channel) => offerChannel(channel.name));
}

export function showForm(view) {
  const now = state();
  form.hidden = !["search", "airtime"].includes(view);
  offerChannel(now.get("channel") ?? "");
  for (const field of form.querySelectorAll("[name]")) {
    const value = now.get(field.name) ?? "";
    field.value = TIMES.includes(field.name) ? localTime(value) : value;
  }
  for (const part of form.querySelectorAll("[data-only]")) part.hidden = part.dataset.only !== view;
  $("#within").hidden ||= !/\b(then|followed by)\b/i.test(now.get("q"));
}

async function complete() {
  completing?.abort();
  completing = new AbortController();
  const [, before, word] = $("#query").value.match(/^(.*?)([\p{L}\p{N}'-]*)$/u);
  if (word.length < 2) return $("#completions").replaceChildren();
  const request = { word, complete: true };
  const found = await call("FindConcepts", request, completing.signal).catch(() => null);
  const names = found?.concepts.flatMap((concept) => [concept.name, ...concept.synonyms]) ?? [];
  const fitting = new Set(names.filter((name) => name.startsWith(word.toLowerCase())));
  $("#completions").replaceChildren(...[...fitting].map((name) => element("option", { value: before + name })));
}

function submit() {
  const entries = values();
  const isNewQuery = entries.q !== (state().get("q") ?? "");
  go({ ...entries, ...(isNewQuery ? clearMarks() : {}) });
}

form.onsubmit = (event) => {
  event.preventDefault();
  submit();
};
for (const select of form.querySelectorAll("select")) select.onchange = submit;
for (const field of form.querySelectorAll(".filters input")) {
  // Not while it is being typed, as each digit of a year makes a valid date.
  field.onblur = () => values()[field.name] === (state().get(field.name) ?? "") || submit();
}
$("#query").oninput = complete;
