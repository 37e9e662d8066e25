// The table of standing queries.

import { editQuery } from "./alerts-form.js";
import { markButton } from "./alerts-stories.js";
import { call } from "./api.js";
import { button, element, empty, table } from "./dom.js";
import { count, counted, when, where } from "./format.js";

const keyOf = (query) => query.name.toLowerCase();

function limits({ search, min_seconds, quiet_seconds }) {
  return [
    search.channels.join(", ") || "All channels",
    search.titles.length && `titled ${search.titles.join("; ")}`,
    search.folders.length && `in ${counted(search.folders.length, "folder")}`,
    search.min_confidence !== undefined && `confidence ${search.min_confidence}`,
    min_seconds && `at least ${count(min_seconds)} s`,
    quiet_seconds && `quiet for ${count(quiet_seconds / 60)} min`,
  ].filter(Boolean).join(" · ");
}

function falseMarks({ name, false_marks: marks }, refresh) {
  const heldBack = marks.reduce((sum, mark) => sum + mark.held_back, 0);
  const line = ({ alert, held_back, in_use }) => {
    const effect = in_use ? `held back ${count(held_back)}` : "not in use, as it was for other words";
    return element("div", {}, `${where(alert.hit)}, ${when(alert.hit)}: ${effect} `, markButton(alert, refresh));
  };
  const summary = element("summary", {}, `${counted(marks.length, "false mark")}, ${count(heldBack)} held back`);
  const node = element("details", {}, summary, marks.map(line));
  node.dataset.key = `marks of ${name}`;
  return node;
}

function row(query, isDeleted, deleted, refresh) {
  const { name, search, interpretation, notes, query_id } = query;
  const filters = [...search.channels.map((channel) => ["channel", channel]), ...search.titles.map((title) => ["title", title])];
  const href = `?${new URLSearchParams([["q", search.query], ["sort", "newest"], ...filters])}`;
  const action = (label, work) => {
    const node = button("button", label, async () => (await work(), refresh()), { ariaLabel: `${label} ${name}` });
    node.dataset.key = `buttons of ${name}`;
    return node;
  };
  const remove = action("Delete", () => {
    deleted.set(keyOf(query), query); // First, as the view may hear of it before the call returns.
    return call("DeleteQuery", { name, query_id });
  });
  const restore = () => call("RestoreQuery", { name }).then(() => deleted.delete(keyOf(query)));
  if (isDeleted) Object.assign(remove, { textContent: "Deleted", ariaLabel: null, disabled: true });
  return [
    element(isDeleted ? "s" : "b", { title: name }, name),
    element(
      "div",
      {},
      element("a.words", { href, title: search.query }, search.query),
      interpretation && interpretation !== search.query && element("div.faint.words", { title: interpretation }, `Read as ${interpretation}`),
      notes.map((note) => element("div.faint.words", { title: note }, note)),
    ),
    element("div", {}, limits(query), query.false_marks.length && falseMarks(query, refresh)),
    element(
      "div.buttons",
      {},
      isDeleted ? action("Undo", restore) : action("Edit", () => void editQuery(query)),
      remove,
    ),
  ];
}

/** A query in `deleted` keeps its row, so that no other slides under the pointer. */
export function queriesTable(queries, deleted, refresh) {
  const live = new Set(queries.map(keyOf));
  const gone = [...deleted.values()].filter((query) => !live.has(keyOf(query)));
  // In the server's order.
  const shown = [...queries, ...gone].sort((one, other) => (keyOf(one) < keyOf(other) ? -1 : 1));
  if (!shown.length) return [empty("No standing queries", "Search for something, then press “Alert me…”.")];
  const rows = shown.map((query) => row(query, gone.includes(query), deleted, refresh));
  return [element("h2", {}, "Standing queries"), table(["Name", "Query", "Limits", ""], rows)];
}
