// A timeline's shots, with its gaps and its programmes' titles between them.

import { thumbnail } from "./api.js";
import { conceptLink } from "./browse_link.js";
import { button, element, onKeysIn } from "./dom.js";
import { pickButton, pointButtons, tintInCut } from "./export.js";
import { clock, recent, said, timeIn, written } from "./format.js";
import { play } from "./player.js";

export function gapText({ start, seconds, reason, ongoing }) {
  return `Gap of ${clock(seconds)}${ongoing ? " so far" : ""}${start ? ` from ${recent(start)}` : ""}: ${reason}`;
}

function row({ shot, concepts }, filters) {
  const time = timeIn(shot, shot.start_seconds);
  const picture = button("button.thumb", "", () => play(shot), { ariaLabel: `Play the shot at ${time}` });
  const length = `${(shot.end_seconds - shot.start_seconds).toFixed(1)} s`;
  picture.append(element("img", { src: thumbnail(shot), alt: "", loading: "lazy" }), element("span", {}, length));
  const [spoken, shown] = [said(shot), written(shot)];
  const node = element(
    "li.shot",
    {},
    picture,
    element("time", {}, time),
    element("div.words", {}, spoken && element("p", { dir: "auto" }, spoken), shown && element("p.faint", { title: shown }, `On screen: ${shown}`)),
    element("div.chips", {}, concepts.map((concept) => conceptLink(concept, "", filters))),
    element("div.actions", {}, pointButtons(shot), pickButton(shot)),
  );
  return tintInCut(node, shot);
}

/** Gives what the list shows as [key, maker] pairs. A key changes whenever its row would. */
function itemsOf(entries, filters, isNewestFirst) {
  const heading = ({ shot }) => shot.title || (shot.channel && !shot.aired_at ? shot.source : "");
  const ordered = isNewestFirst ? entries.toReversed() : entries;
  return ordered.flatMap((entry, at) => {
    const [id, title] = [`${entry.shot.source_id} ${entry.shot.shot_number}`, heading(entry)];
    const isNew = title !== (at ? heading(ordered[at - 1]) : "");
    const named = isNew && [`title ${id} ${title}`, () => element("li.title", {}, element("h3", {}, title || "Not in the guide"))];
    const gap = entry.gap_before && [`gap ${id} ${entry.gap_before.seconds}`, () => element("li.gap", {}, gapText(entry.gap_before))];
    const own = [JSON.stringify([entry.shot, entry.concepts.map(({ name }) => name)]), () => Object.assign(row(entry, filters), { shot: id })];
    return (isNewestFirst ? [named, own, gap] : [gap, named, own]).filter(Boolean);
  });
}

/** Its `show` leaves the rows that have not changed in place, so they keep the focus. */
export function shotList(filters, isNewestFirst) {
  const list = element("ol.timeline", { ariaLabel: "Shots", ariaLive: "off" });
  let nodes = new Map();
  onKeysIn(list, ".shot", { i: ".point-in", o: ".point-out", p: ".pick" });
  function show(entries) {
    const [before, focused] = [nodes, list.querySelector(".shot:focus-within")];
    nodes = new Map(itemsOf(entries, filters, isNewestFirst).map(([key, make]) => [key, before.get(key) ?? make()]));
    for (const [key, node] of before) if (!nodes.has(key)) node.remove();
    [...nodes.values()].forEach((node, at) => list.children[at] === node || list.insertBefore(node, list.children[at] ?? null));
    // Its row is made anew when its text arrives.
    if (focused && !focused.isConnected) [...nodes.values()].find(({ shot }) => shot === focused.shot)?.querySelector(".thumb").focus({ preventScroll: true });
  }
  return { list, show };
}
