// The alerts view, which follows the server, and the count of unread stories that shows in every view.

import { go, state } from "./address.js";
import { queriesTable } from "./alerts-queries.js";
import { isFiltered, storiesRequest, storyCard, storyFilters } from "./alerts-stories.js";
import { call } from "./api.js";
import { grid } from "./cards.js";
import { $, button, element, empty, say } from "./dom.js";

const POLL_MILLISECONDS = 500;
const MOST_UNREAD = 99;
// Brings the view up to date, while it shows.
let refreshView = null;
let unread = [];
// What had been read when the user came to the view. Later stories stay "New" on all its pages.
let newSince = null;

const readUntil = () => BigInt(localStorage.readAlert ?? 0);
const isUnread = (story, since = readUntil()) => !story.is_false && BigInt(story.last_sent_id) > since;

/** A story is unread from each alert that it sends until the view's first page has been shown. */
export function showUnread() {
  if (state().get("view") !== "alerts") newSince = null;
  if (refreshView && !document.hidden && !isFiltered()) {
    for (const story of unread) if (isUnread(story)) localStorage.readAlert = story.last_sent_id;
  }
  const stories = unread.filter((story) => isUnread(story)).length;
  const shown = stories > MOST_UNREAD ? `${MOST_UNREAD}+` : stories;
  Object.assign($("#unread"), { textContent: shown, hidden: !stories });
  document.title = stories ? `(${shown}) shotsift` : "shotsift";
}

export async function followAlerts() {
  let seen = {};
  for (;;) {
    let pause = POLL_MILLISECONDS;
    try {
      const now = await call("Watch", {});
      const hasNews = now.stories_version !== seen.stories_version;
      const request = { is_false: false, sent_after: `${readUntil()}`, limit: MOST_UNREAD + 1 };
      const stories = hasNews ? (await call("ListStories", request)).stories : unread;
      const haveQueriesChanged = now.queries_version !== seen.queries_version;
      if (hasNews || haveQueriesChanged) await refreshView?.(haveQueriesChanged);
      [seen, unread] = [now, stories]; // Only now, or a view that failed would count them as read.
      say("", $("#outage"));
    } catch (error) {
      say(`No alerts can arrive. This page keeps trying, and will catch up. ${error.message}`, $("#outage"));
      pause *= 4;
    }
    showUnread();
    await new Promise((resume) => setTimeout(resume, pause));
  }
}

/** Replaces the children, and keeps the focus, the open lists and the scroll position. */
function redraw(place, children) {
  const keyed = (selector) => [...place.querySelectorAll(`[data-key]${selector}`)];
  const [focused, open] = [":focus", "[open]"].map((selector) => keyed(selector).map((node) => node.dataset.key));
  const active = place.contains(document.activeElement) && document.activeElement;
  const scrolled = place.querySelector(".scroll")?.scrollTop;
  place.replaceChildren(...children.filter(Boolean));
  for (const node of keyed("")) if (open.includes(node.dataset.key)) node.open = true;
  if (scrolled) place.querySelector(".scroll")?.scrollTo({ top: scrolled });
  (active.isConnected ? active : keyed("").find((node) => focused.includes(node.dataset.key)))?.focus({ preventScroll: true });
}

function pages(next) {
  const turn = (before) => () => (go({ before }), scrollTo(0, 0));
  const isFirst = !state().has("before");
  return element(
    "div.row.pages",
    { hidden: isFirst && !+next },
    button("button", "Newest", turn(""), { disabled: isFirst }),
    button("button", "Older", turn(next), { disabled: !+next }),
  );
}

export async function alertsView(signal) {
  const [queriesPlace, storiesPlace] = [element("section.queries"), element("div.stories")];
  const [filters, offerNames] = storyFilters(() => (justMarked.clear(), refresh(false)));
  newSince ??= readUntil();
  // What was deleted or marked here stays in its place, to be undone.
  const [deleted, justMarked] = [new Map(), new Set()];
  let [queries, cards, queue] = [[], new Map(), Promise.resolve()];

  async function showStories() {
    const { stories, next_cursor } = await call("ListStories", storiesRequest(), signal);
    for (const story_id of justMarked) {
      if (!stories.some((story) => story.story_id === story_id)) stories.push(...(await call("ListStories", { story_id, limit: 1 }, signal)).stories);
    }
    stories.sort((one, other) => other.alerts[0].alert_id - one.alerts[0].alert_id);
    const cardOf = (story) => {
      const search = story.query_deleted ? undefined : queries.find(({ name }) => name === story.name)?.search;
      const marked = () => (justMarked.add(story.story_id), refresh());
      const key = JSON.stringify([story, search]);
      return [key, cards.get(key) ?? storyCard(story, { search, isNew: isUnread(story, newSince), marked })];
    };
    cards = new Map(stories.map(cardOf));
    const none = isFiltered() ? ["No stories", "None passes these filters."] : ["No alerts yet", "A shot appears here as soon as it matches."];
    redraw(storiesPlace, [cards.size ? grid([...cards.values()]) : empty(...none), pages(next_cursor)]);
  }

  async function update(withQueries) {
    // A mark's count of what it has held back changes with the stories.
    if (withQueries || queries.some((query) => query.false_marks.length)) {
      const before = JSON.stringify(queries);
      ({ queries } = await call("ListQueries", {}, signal));
      if (JSON.stringify(queries) !== before || !queriesPlace.firstChild) redraw(queriesPlace, queriesTable(queries, deleted, refresh));
      if (JSON.stringify(queries) !== before || !queries.length) offerNames(queries.map(({ name }) => name));
    }
    await showStories().catch((error) => {
      // A filter may make no sense, or name a query that has been deleted.
      if (![400, 404].includes(error.status)) throw error;
      redraw(storiesPlace, [element("p.notice.failure", { role: "alert" }, error.message)]);
    });
  }

  // One at a time, so that a late answer cannot replace a newer one.
  const refresh = (withQueries = true) =>
    (queue = queue.catch(() => {}).then(() => update(withQueries).catch((error) => signal.aborted || Promise.reject(error))));

  refreshView = refresh;
  signal.addEventListener("abort", () => (refreshView = null));
  await refresh().catch((error) => ((refreshView = null), Promise.reject(error)));
  return [queriesPlace, element("h2", {}, "Stories"), filters, storiesPlace];
}
