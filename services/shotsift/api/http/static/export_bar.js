// Exports the hits that are on the screen, the picked ones, or all matches.

import { button, element } from "./dom.js";
import { fileName, outcomeLine, refuse, saveExport } from "./export_file.js";
import { listed, MAX_SHOTS, pickAll, pickedHits, pickList, picks, setPicks } from "./export_picks.js";
import { following } from "./export_state.js";
import { count, isWeak } from "./format.js";

const LISTS = { csv: ["CSV", "csv"], sheet: ["Contact sheet", "jpg"], otio: ["OTIO", "otio"], edl: ["EDL", "edl"], xml: ["FCP XML", "xml"] };
const PARTS = ["scores", "embeddings", "text"];
let wasOpen = false;

/** By name, each choice's label, its hits or its search, and what its file is called. */
function scopesOf(hits, search) {
  const isSearch = search.query?.trim() || search.examples?.length;
  const name = search.query?.trim() || "shots";
  const matches = isSearch ? hits.filter((hit) => !isWeak(hit)) : hits;
  const shown = (label, some) => ({ label: `${label} (${count(some.length)})`, name, hits: some, shots: some.flatMap(listed) });
  const whole = { ...search, offset: 0, cursor: "", limit: MAX_SHOTS, group_repeats: false };
  return {
    ...(picks().length && { picked: { label: `Picked (${count(pickedHits().length)})`, name: "picked", shots: picks() } }),
    shown: shown(isSearch ? "Matches on this page" : "Shots on this page", matches),
    ...(matches.length < hits.length && { weak: shown("This page, weak hits too", hits) }),
    all: isSearch
      ? { label: `All matches, up to ${MAX_SHOTS}`, name, search: whole }
      : { label: "All that pass the filters (Parquet)", name, search: whole, isDataOnly: true },
  };
}

/** Takes the `hits` that are on the screen, and the `search` or the filters that gave them. */
export function exportBar({ hits, search }) {
  const outcome = outcomeLine();
  const choice = element("select.scope", { ariaLabel: "What to export" });
  const scope = () => scopesOf(hits, search)[choice.value];
  const parts = element("select", { ariaLabel: "What the Parquet file holds" }, new Option("everything", ""), PARTS.map((part) => new Option(part)));

  const exporter = (label, suffix, call, request) =>
    button("button.form", label, () => {
      // Leaving a filter's field starts a new search, just before this click.
      if (bar.closest("[aria-busy=true]")) return refuse("The search has changed. Export it once its hits are shown.", outcome);
      return saveExport(call, request(scope()), fileName(scope().name, suffix), outcome);
    });
  const videos = [
    ...Object.entries(LISTS).map(([form, [label, suffix]]) => exporter(label, suffix, "ExportList", ({ shots, search, name }) => ({ form, shots, search, name }))),
    exporter("Supercut", "mp4", "ExportClip", ({ shots, search }) => ({ spans: shots?.map(({ shot }) => ({ shot })), search })),
  ];
  const data = exporter("Parquet", "parquet", "ExportData", ({ shots, search }) => ({
    shots: shots?.map(({ shot }) => shot),
    search,
    parts: parts.value ? [parts.value] : [],
  }));

  const pickShown = button("button", "Pick these", () => pickAll(scope().hits));
  const clear = button("button", "Clear picks", () => {
    const before = pickedHits();
    setPicks([]);
    const undo = () => (setPicks([...before, ...pickedHits()]), outcome.replaceChildren());
    outcome.classList.remove("bad");
    outcome.replaceChildren("The picks were cleared. ", button("button", "Undo", undo));
  });
  function enable() {
    const { shots, hits: shown, isDataOnly } = scope();
    data.disabled = shots?.length === 0;
    for (const node of videos) node.disabled = data.disabled || isDataOnly;
    pickShown.hidden = !shown?.length;
  }
  choice.onchange = enable;

  const summary = element("summary");
  const panel = element("div", {}, element("div.row", {}, choice, pickShown, clear), element("div.row", {}, videos, element("span.pair", {}, data, parts)), outcome, pickList());
  const bar = element("details.export", { open: wasOpen, ontoggle: () => (wasOpen = bar.open) }, summary, panel);
  let picked = 0;
  return following(bar, () => {
    const scopes = scopesOf(hits, search);
    const chosen = pickedHits().length > picked ? "picked" : choice.value;
    picked = pickedHits().length;
    choice.replaceChildren(...Object.entries(scopes).map(([name, { label }]) => new Option(label, name, false, name === chosen)));
    summary.textContent = picked ? `Export (${count(picked)} picked)` : "Export";
    clear.hidden = !picked;
    bar.hidden = !picked && !hits.length && !outcome.textContent;
    enable();
  });
}
