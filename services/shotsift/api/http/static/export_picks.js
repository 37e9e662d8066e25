// The shots that the user has picked for export, from any page of any search, in order.

import { shotRef, thumbnail } from "./api.js";
import { button, element } from "./dom.js";
import { following, kept } from "./export_state.js";
import { when, where } from "./format.js";

// As many as an EDL holds.
export const MAX_SHOTS = 999;
const store = kept("picks", []);

const isSame = (one, other) => one.source_id === other.source_id && one.shot_number === other.shot_number;
const isPicked = (hit) => picks().some((pick) => isSame(pick.shot, hit));

export const picks = () => store.get().flatMap((pick) => pick.shots);
export const setPicks = store.set;
export const pickedHits = store.get;

/** A hit and the later steps of its sequence, as ListedShots. A browsed shot has no scores. */
export function listed(hit) {
  const scores = hit.score || hit.confidence ? { score: hit.score, confidence: hit.confidence } : {};
  return [hit, ...(hit.following ?? [])].map((step) => ({ shot: shotRef(step), ...scores, quote: step.quotes?.[0] }));
}

export function pickAll(hits) {
  const added = hits.filter((hit) => !isPicked(hit)).map((hit) => ({ label: `${where(hit)}, ${when(hit)}`, shots: listed(hit) }));
  const all = [...store.get(), ...added];
  if (all.flatMap((pick) => pick.shots).length > MAX_SHOTS) throw new Error(`At most ${MAX_SHOTS} shots can be picked. Export or clear some.`);
  store.set(all);
}

const unpick = (shot) => store.set(store.get().filter((pick) => !pick.shots.some((step) => isSame(step.shot, shot))));

export function pickButton(hit) {
  const node = button("button.pick", "Pick", () => (isPicked(hit) ? unpick(hit) : pickAll([hit])), { title: "Pick for export (p)" });
  return following(node, () => (node.ariaPressed = isPicked(hit)));
}

/** The picks' thumbnails, each with buttons to move it and to drop it. */
export function pickList() {
  const list = element("ol.picks", { ariaLabel: "Picked shots" });
  function item({ label, shots: [{ shot }] }, at, all) {
    const change = (name, sign, action, disabled, next) =>
      button(`button.${name}`, sign, () => (action(), list.children[next]?.querySelector(`.${name}:enabled`)?.focus()), { ariaLabel: `${name}: ${label}`, title: name, disabled });
    const swap = (other) => () => store.set(all.with(at, all[other]).with(other, all[at]));
    return element(
      "li",
      { title: label },
      element("img", { src: thumbnail(shot), alt: label, loading: "lazy" }),
      change("Earlier", "←", swap(at - 1), at === 0, at - 1),
      change("Drop", "✗", () => unpick(shot), false, at),
      change("Later", "→", swap(at + 1), at === all.length - 1, at + 1),
    );
  }
  return following(list, () => list.replaceChildren(...store.get().map(item)));
}
