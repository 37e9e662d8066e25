// The search box, with concept completion, and the filters.

import { go, matching, state } from "./address.js";
import { call } from "./api.js";
import { channelPicker } from "./channels.js";
import { $, element, forgetFailure, menu } from "./dom.js";
import { isSequence } from "./hits.js";
import { clearMarks } from "./marks.js";
import { periodPicker } from "./period.js";

export const FORM_VIEWS = ["search", "airtime"];
const form = $("#ask");
const channels = channelPicker([], (channel) => submit({ channel }));
const period = periodPicker(submit);
let completing = null;

export function showForm(view) {
  const now = state();
  const { query, ...filters } = matching();
  form.hidden = !FORM_VIEWS.includes(view);
  channels.chosen = filters.channels;
  period.show(filters);
  const inUse = [filters.channels.length, filters.since || filters.until];
  for (const field of form.querySelectorAll("#filters [name]")) {
    field.value = now.get(field.name) ?? "";
    const isIdle = (field.dataset.only ?? view) !== view || (field.name === "within" && !isSequence(query));
    field.closest("label").hidden = isIdle;
    inUse.push(!isIdle && now.get(field.name));
  }
  $("#query").value = query;
  $("#choose-picture").hidden = view !== "search";
  $("#show-filters").dataset.count = inUse.filter(Boolean).length || "";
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

function submit(changes = {}) {
  const entries = Object.fromEntries(new FormData(form));
  const isNewQuery = entries.q !== matching().query;
  if (!isSequence(entries.q)) entries.within = "";
  go({ ...entries, ...(isNewQuery ? clearMarks() : {}), ...changes });
}

function showFilters(isOpen) {
  $("#show-filters").ariaExpanded = String(isOpen);
}

$("#filters").prepend(channels, period);
$("#filters").append(menu("Query help", $("#help")));
form.onsubmit = (event) => {
  event.preventDefault();
  showFilters(false);
  // A phone's keyboard would cover the hits.
  if (matchMedia("(pointer: coarse)").matches) document.activeElement.blur();
  submit();
};
for (const field of form.querySelectorAll("#filters [name]")) field.onchange = () => submit();
$("#show-filters").onclick = ({ target }) => showFilters(target.ariaExpanded !== "true");
$("#query").oninput = () => (forgetFailure(), complete());
