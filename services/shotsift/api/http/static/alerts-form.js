// The dialog that saves a standing query, or edits one.

import { call } from "./api.js";
import { channelPicker } from "./channels.js";
import { button, element, formDialog, say } from "./dom.js";

const CONFLICT = 409;
const number = (max) => ({ type: "number", min: 0, max, step: "any" });
const FIELDS = {
  name: ["Name this alert", { required: true, maxLength: 2000 }],
  query: ["Query", { required: true, maxLength: 2000 }],
  title: ["Programme title", { placeholder: "Any" }],
  confidence: ["Least confidence", { ...number(1), placeholder: 0.5 }],
  duration: ["Least duration (s)", { ...number(3600), placeholder: "None" }],
  quiet: ["Quiet time (min)", { ...number(10_080), placeholder: "None" }],
};
const HELP =
  "An alert waits until matching shots have run for the least duration. " +
  "In the quiet time after an alert, only clearly stronger matches are sent. The rest still join the stories.";

const valuesOf = ({ name, search, min_seconds, quiet_seconds }) => ({
  name,
  query: search.query,
  title: (search.titles ?? []).join("; "),
  confidence: `${search.min_confidence ?? ""}`,
  duration: `${min_seconds || ""}`,
  quiet: `${quiet_seconds / 60 || ""}`,
  channels: search.channels,
});

/** Gives the form's nodes, the query as it now stands, and a way to lay the user's changes over another. */
function fields(saved) {
  const inputs = Object.fromEntries(Object.entries(FIELDS).map(([key, [, about]]) => [key, element("input", about)]));
  const channels = channelPicker();
  const label = (key) => element("label", {}, FIELDS[key][0], inputs[key]);
  const show = ({ channels: chosen, ...texts }) => {
    channels.chosen = chosen;
    for (const key in texts) inputs[key].value = texts[key];
  };
  const changes = () => {
    const typed = [...Object.entries(inputs).map(([key, input]) => [key, input.value]), ["channels", channels.chosen]];
    return Object.fromEntries(typed.filter(([key, value]) => `${value}` !== `${valuesOf(saved)[key]}`));
  };
  show(valuesOf(saved));
  return {
    nodes: [
      ...["name", "query"].map(label),
      channels,
      label("title"),
      element("div.limits", {}, ["confidence", "duration", "quiet"].map(label)),
      element("p.faint.advice", {}, HELP),
    ],
    query() {
      const changed = changes();
      const now = { ...valuesOf(saved), ...changed };
      const titles = "title" in changed ? now.title.split(";").map((title) => title.trim()).filter(Boolean) : saved.search.titles;
      return {
        name: now.name,
        search: { ...saved.search, query: now.query, channels: now.channels, titles, min_confidence: now.confidence ? +now.confidence : null },
        min_seconds: +now.duration,
        quiet_seconds: "quiet" in changed ? now.quiet * 60 : saved.quiet_seconds,
        query_id: saved.query_id,
        revision: saved.revision,
      };
    },
    rebase(newer) {
      show({ ...valuesOf(newer), ...changes() });
      saved = newer;
    },
  };
}

function saySaved({ queries }, ending = "") {
  const saved = queries.find((query) => query.interpretation);
  if (saved) say(`Saved “${saved.name}”, read as ${saved.interpretation}.${ending}${saved.notes.map((note) => ` Note: ${note}.`).join("")}`);
}

function saveQuery({ query, channels, titles }) {
  const form = fields({ name: query, search: { query, channels, titles } });
  const box = element("input", { type: "checkbox" });
  const replacing = element("label", { hidden: true }, box, " Replace the query that has this name");
  // Leave to replace one query is not leave to replace another.
  form.nodes[0].oninput = () => ((box.checked = false), (replacing.hidden = true));
  async function accept() {
    try {
      saySaved(await call("SaveQuery", { ...form.query(), replace: box.checked }), " New matches will appear under Alerts.");
    } catch (error) {
      if (error.status === CONFLICT) replacing.hidden = false;
      throw error;
    }
  }
  return formDialog([element("h2", {}, "New standing query"), ...form.nodes, replacing], { yes: "Save", accept });
}

/** Takes the SearchRequest to watch for. */
export const alertButton = (request) => button("button", "Alert me…", () => void saveQuery(request));

export function editQuery(saved) {
  const form = fields(saved);
  async function accept() {
    try {
      saySaved(await call("EditQuery", { name: saved.name, query: form.query() }));
    } catch (error) {
      const { queries } = await call("ListQueries", {});
      const isSame = (other) => (saved.query_id ? other.query_id === saved.query_id : [other.name, ...other.former_names].includes(saved.name));
      const newer = queries.find(isSame);
      if (!newer || newer.revision === saved.revision) throw error;
      form.rebase((saved = newer));
      throw new Error(
        `Someone has just changed this query, so nothing was saved. It is now “${newer.name}”, for: ${newer.search.query}\n` +
          "The form has their version, with your changes over it. Check it, and save again.",
      );
    }
  }
  return formDialog([element("h2", {}, "Edit standing query"), ...form.nodes], { yes: "Save", accept });
}
