// Shows the view that the address names.

import { addressWith, go, state } from "./address.js";
import { airtimeView } from "./airtime.js";
import { alertsView, followAlerts, showUnread } from "./alerts.js";
import { browseView } from "./browse.js";
import { conceptsView } from "./concepts.js";
import { $, button, element, forgetFailure, onPress } from "./dom.js";
import { FORM_VIEWS, showForm } from "./form.js";
import { onOutage } from "./health.js";
import { marksBar, readExamples } from "./marks.js";
import { pipelineView } from "./pipeline.js";
import { searchView } from "./search.js";
import { logIn, signOut } from "./session.js";
import { sourcesView } from "./sources.js";

const LOOKING = "Taking a second look. This can take seconds a shot, and the first time it downloads a model.";
const VIEWS = {
  search: searchView,
  browse: browseView,
  airtime: airtimeView,
  alerts: alertsView,
  sources: sourcesView,
  pipeline: pipelineView,
  concepts: conceptsView,
};
const view = $("#view");
const links = [...document.querySelectorAll("nav a")];
const viewOf = (link) => ({ view: link.dataset.view === "search" ? "" : link.dataset.view });
let showing = null;

/** The address may name a shot that has expired, or hold a value that makes no sense. */
function failure(error, name) {
  const others = [...state().keys()].filter((name) => !["q", "view"].includes(name));
  const cleared = Object.fromEntries(others.map((name) => [name, ""]));
  const clear = FORM_VIEWS.includes(name) ? "Clear the examples and filters" : "Start over";
  // A ^ under the query lines up only in letters of one width.
  const [cause, ...pointer] = error.message.split(/(?=\n)/);
  return [
    element("p.notice.failure.unshown", { role: "alert" }, cause, element("span.pointing", {}, pointer)),
    element("div.row", {}, button("button", "Try again", () => void show()), others.length && button("button", clear, () => go(cleared))),
    name === "search" && marksBar(),
  ];
}

async function show() {
  showing?.abort();
  const { signal } = (showing = new AbortController());
  const name = Object.hasOwn(VIEWS, state().get("view")) ? state().get("view") : "search";
  for (const link of links) {
    link.href = addressWith(viewOf(link));
    link.ariaCurrent = link.dataset.view === name ? "page" : null;
  }
  const hadFocus = view.contains(document.activeElement);
  showForm(name);
  forgetFailure();
  if (view.dataset.name !== name) view.replaceChildren();
  view.dataset.name = name;
  view.querySelector("#looking")?.remove();
  if (state().has("look") && state().has("q") && FORM_VIEWS.includes(name)) {
    view.prepend(element("p.notice", { id: "looking", role: "status" }, LOOKING));
  }
  view.ariaBusy = "true";
  const parts = await readExamples()
    .then(() => signal.aborted || VIEWS[name](signal))
    .catch((error) => failure(error, name));
  if (signal.aborted) return;
  view.replaceChildren(...parts.flat().filter(Boolean));
  view.ariaBusy = "false";
  view.querySelector(".unshown")?.scrollIntoView({ block: "center" });
  if (hadFocus && !view.contains(document.activeElement)) firstStop().focus({ preventScroll: true });
  showUnread();
}

const firstStop = () => view.querySelector(".thumb") ?? view.querySelector("a, button") ?? links[0];

for (const link of links) {
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(viewOf(link));
  };
}
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, select, textarea, dialog")) return;
  event.preventDefault();
  if ($("#ask").hidden) go({ view: "" });
  $("#query").select();
});
$("#skip").onclick = () => firstStop().focus();
onPress($("#sign-out"), signOut);
// A view that failed in an outage comes back with the server.
onOutage((since) => !since && view.querySelector(".unshown") && show());
addEventListener("popstate", show);
logIn().catch(() => {}); // The banner tells of a server that is down.
show();
followAlerts();
if (!state().size) $("#query").focus();
