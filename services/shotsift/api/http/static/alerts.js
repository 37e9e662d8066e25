// The alerts view, and the count of unread stories that shows in every view.

import { go } from "./address.js";
import { call } from "./api.js";
import { card, grid } from "./cards.js";
import { $, button, element, empty, say, table } from "./dom.js";

const KEPT_ALERTS = 400;
const POLL_MILLISECONDS = 500;
const stories = element("div");
let alerts = [];
let searches = new Map();

function showStories() {
  const byStory = [...Map.groupBy(alerts, (alert) => alert.story_id).values()].reverse();
  // A story that has not grown keeps its card, with its open list.
  const old = new Map([...stories.querySelectorAll(".card")].map((node) => [node.dataset.key, node]));
  const focused = stories.contains(document.activeElement) && document.activeElement;
  const cards = byStory.map(([first, ...later]) => {
    const key = `${first.alert_id}+${later.length}`;
    const others = later.map((alert) => alert.hit);
    const node = old.get(key) ?? card(first.hit, { title: first.name, search: searches.get(first.name), others, othersAre: "shots" });
    node.dataset.key = key;
    return node;
  });
  stories.replaceChildren(cards.length ? grid(cards) : empty("No alerts yet", "A shot appears here as soon as it matches."));
  if (focused) focused.focus({ preventScroll: true });
}

export function showUnread() {
  if (stories.isConnected && !document.hidden && alerts.length) localStorage.readAlert = alerts.at(-1).alert_id;
  const isUnread = (alert) => alert.alert_id === alert.story_id && BigInt(alert.alert_id) > BigInt(localStorage.readAlert ?? 0);
  const unread = alerts.filter(isUnread).length;
  Object.assign($("#unread"), { textContent: unread, hidden: !unread });
  document.title = unread ? `(${unread}) shotsift` : "shotsift";
}

export async function followAlerts() {
  let request = { latest: KEPT_ALERTS };
  for (;;) {
    // After an outage it asks from the same cursor, so none is missed.
    let cause = "";
    const answer = await call("Watch", request).catch((error) => void (cause = error.message));
    if (answer?.missed) say("Some alerts were deleted for their age before this page could read them.");
    say(answer ? "" : `No alerts can arrive. This page keeps trying, and will catch up. ${cause}`, $("#outage"));
    if (answer) request = { after: answer.cursor };
    if (answer?.alerts.length) {
      alerts = [...alerts, ...answer.alerts].slice(-KEPT_ALERTS);
      if (stories.isConnected) showStories();
    } else {
      await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS * (answer ? 1 : 4)));
    }
    showUnread();
  }
}

function queryRow({ name, search, interpretation, notes }) {
  const channels = search.channels.map((channel) => ["channel", channel]);
  const href = `?${new URLSearchParams([["q", search.query], ["sort", "newest"], ...channels])}`;
  const remove = async () => (await call("DeleteQuery", { name }), go({}));
  return [
    name,
    element("a", { href }, search.query),
    element("div", {}, interpretation, notes.map((note) => element("div.faint", {}, note))),
    search.channels.join(", ") || "All",
    button("button", "Delete", remove, { ariaLabel: `Delete ${name}` }),
  ];
}

export async function alertsView(signal) {
  const { queries } = await call("ListQueries", {}, signal);
  searches = new Map(queries.map(({ name, search }) => [name, search]));
  showStories();
  return [
    queries.length
      ? [element("h2", {}, "Standing queries"), table(["Name", "Query", "Read as", "Channels", ""], queries.map(queryRow))]
      : empty("No standing queries", "Search for something, then press “Alert me…”."),
    (queries.length || alerts.length) && [element("h2", {}, "Latest stories"), stories],
  ].flat();
}
