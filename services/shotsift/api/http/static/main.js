// Shows the view that the address names.

import { addressWith, go, state } from "./address.js";
import { airtimeView } from "./airtime.js";
import { alertsView, followAlerts, showUnread } from "./alerts.js";
import { call } from "./api.js";
import { browseView } from "./browse.js";
import { $, button, say } from "./dom.js";
import { offerChannels, showForm } from "./form.js";
import { pipelineView } from "./pipeline.js";
import { searchView } from "./search.js";
import { sourcesView } from "./sources.js";

const LOOKING = "Taking a second look. This can take seconds a shot, and the first time it downloads a model.";
const VIEWS = { search: searchView, browse: browseView, airtime: airtimeView, alerts: alertsView, sources: sourcesView, pipeline: pipelineView };
const links = [...document.querySelectorAll("nav a")];
const viewOf = (link) => ({ view: link.dataset.view === "search" ? "" : link.dataset.view });
let showing = null;

/** The address may name a shot that has expired, or hold a value that makes no sense. */
function wayOut() {
  const others = [...state().keys()].filter((name) => !["q", "view"].includes(name));
  const cleared = Object.fromEntries(others.map((name) => [name, ""]));
  return [others.length && button("button", "Clear the examples and filters", () => go(cleared))];
}

async function show() {
  showing?.abort();
  const { signal } = (showing = new AbortController());
  const name = Object.hasOwn(VIEWS, state().get("view")) ? state().get("view") : "search";
  for (const link of links) {
    link.href = addressWith(viewOf(link));
    link.ariaCurrent = link.dataset.view === name ? "page" : null;
  }
  showForm(name);
  const isLooking = state().has("look") && state().has("q") && ["search", "airtime"].includes(name);
  say(isLooking ? LOOKING : "");
  const view = $("#view");
  const hadFocus = view.contains(document.activeElement);
  view.ariaBusy = "true";
  const parts = await VIEWS[name](signal).catch((error) => (signal.aborted || say(error.message), wayOut()));
  if (signal.aborted) return;
  if ($("#message").textContent === LOOKING) say("");
  view.replaceChildren(...parts.filter(Boolean));
  view.ariaBusy = "false";
  if (hadFocus) (view.querySelector(".thumb") ?? view.querySelector("a, button") ?? links[0]).focus({ preventScroll: true });
  showUnread();
}

for (const link of links) {
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(viewOf(link));
  };
}
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, select, dialog")) return;
  event.preventDefault();
  if ($("#ask").hidden) go({ view: "" });
  $("#query").select();
});
const refreshChannels = () => call("GetStatus", { brief: true }).then(offerChannels, () => {});
$("select[name=channel]").onfocus = refreshChannels;
addEventListener("popstate", show);
show();
refreshChannels();
followAlerts();
if (!state().size) $("#query").focus();
