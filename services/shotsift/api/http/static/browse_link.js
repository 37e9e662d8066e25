// Links to places in the Browse view, and to searches from it.

import { addressWith, go } from "./address.js";
import { element } from "./dom.js";

export const NO_POSITION = { at: "", cursor: "", follow: "" };
export const NOWHERE = { view: "browse", on: "", day: "", file: "", find: "", ...NO_POSITION };

/** A real link, so that it can be opened in a new tab. */
export function link(tag, changes, ...content) {
  const node = element(tag, { href: addressWith(changes) }, ...content);
  node.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return node;
}

/** Leads to the shot on its channel if it has one and an air time, and otherwise in its file. */
export function timelineLink(hit, label) {
  const isAired = hit.channel && hit.aired_at;
  const place = isAired ? { on: hit.channel, at: hit.aired_at } : { file: hit.source_id, at: String(hit.start_seconds) };
  return link("a", { ...NOWHERE, ...place }, label);
}

/** Leads to a search for the concept, with these filters and no examples. */
export function conceptLink({ name, bank }, figure, filters = {}) {
  const cleared = { channel: "", since: "", until: "", title: "", right: "", wrong: "", picture: "" };
  const node = link("a.chip", { view: "", q: `"${name}"`, ...cleared, ...filters }, name, figure && element("span.faint", {}, ` ${figure}`));
  return Object.assign(node, { title: `Search for ${name}, of the bank ${bank}` });
}
