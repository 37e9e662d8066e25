// The Browse view's first screen: the channels, and the files.

import { addressWith, state } from "./address.js";
import { call } from "./api.js";
import { link, NOWHERE } from "./browse_link.js";
import { button, element, empty, fail, notes } from "./dom.js";
import { clock, counted, moment } from "./format.js";

const PAGE_FILES = 50;

/** Adds to `said` what the list lacks. */
export async function listChannels(signal, said = new Set()) {
  const channels = [];
  let cursor = "";
  do {
    const page = await call("ListSources", { listing: "LISTING_CHANNELS", limit: 1000, cursor }, signal);
    channels.push(...page.channels);
    page.notes.forEach((note) => said.add(note));
    cursor = page.next_cursor;
  } while (cursor);
  return channels;
}

function choice(changes, name, ...about) {
  const lines = about.filter(Boolean).map((text) => element("span.faint", {}, text));
  return element("li", {}, link("a", { ...NOWHERE, ...changes }, element("b", {}, name), lines));
}

function channelChoice({ name, shots, seconds, aired_until: until, live }) {
  const size = [live && "Live", counted(shots, "shot"), seconds && clock(seconds)].filter(Boolean).join(" · ");
  return choice({ on: name }, name, size, until && `Until ${moment(until)}`);
}

function fileChoice({ source_id: file, source, channel, aired_at: aired, seconds, shots, complete, programme }) {
  const facts = [programme && `programme ${programme}`, channel, aired && moment(aired), clock(seconds), counted(shots, "shot"), !complete && "partly indexed"];
  const slash = source.lastIndexOf("/");
  return choice({ file }, source.slice(slash + 1), source.slice(0, slash + 1), facts.filter(Boolean).join(" · "));
}

async function fileList(signal) {
  const find = element("input", { type: "search", value: state().get("find") ?? "", placeholder: "Part of a path", ariaLabel: "Find a file" });
  const list = element("ul.choose.files");
  const none = element("p.faint", {}, "No file has that in its path.");
  const lacks = element("div");
  const more = button("button", "More files", () => load(true));
  let [cursor, loading] = ["", null];
  async function load(isMore) {
    loading?.abort();
    const request = { containing: find.value.trim(), limit: PAGE_FILES, cursor: isMore ? cursor : "" };
    const page = await call("ListSources", request, AbortSignal.any([signal, (loading = new AbortController()).signal]));
    list[isMore ? "append" : "replaceChildren"](...page.files.map(fileChoice));
    lacks.replaceChildren(...(isMore ? lacks.children : []), notes(page.notes));
    cursor = page.next_cursor;
    [more.hidden, none.hidden] = [!cursor, list.childElementCount > 0];
  }
  find.oninput = () => {
    history.replaceState(null, "", addressWith({ find: find.value }));
    load(false).catch(fail);
  };
  await load(false);
  if (!find.value && !list.childElementCount) return [];
  return [element("div.row.heading", {}, element("h2.grow", {}, "Files"), find), lacks, list, none, element("div.row.pages", {}, more)];
}

export async function chooser(signal) {
  const said = new Set();
  const [channels, files] = await Promise.all([listChannels(signal, said), fileList(signal)]);
  if (!channels.length && !files.length && !said.size) return [empty("Nothing is indexed yet", "Add a file or a channel under Sources, or run shotsift index FILE.")];
  return [notes([...said]), ...(channels.length ? [element("h2", {}, "Channels"), element("ul.choose.channels", {}, channels.map(channelChoice))] : []), ...files];
}
