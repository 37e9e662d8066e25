// What the player lists about a shot.

import { frame } from "./api.js";
import { conceptLink, link, NOWHERE } from "./browse_link.js";
import { button, element } from "./dom.js";
import { clock, counted, moment, said, when, where, written } from "./format.js";

const precise = (seconds) => `${clock(seconds)}.${String(Math.round(seconds * 100) % 100).padStart(2, "0")}`;

function texts({ shot, unknown_text: unknown }) {
  const lines = shot.extracted?.lines ?? [];
  const kinds = [
    ["Captions", "captions", said({ captions: shot.captions })],
    ["Speech", "speech", said({ captions: lines })],
    ["On screen", "screen", written(shot)],
  ];
  const absent = (kind) => element("span.faint", {}, unknown.includes(kind) ? "Unknown" : "None");
  return kinds.map(([label, kind, text]) => [label, text ? element("span", { dir: "auto" }, text) : absent(kind)]);
}

/** Each may have to be decoded, so they are fetched only when asked for. */
function frames(shot, count) {
  const node = element("details", {}, element("summary", {}, `Scored on ${counted(count, "frame")}`));
  const picture = (_, number) => element("img", { src: frame(shot, number), alt: `Frame ${number + 1}` });
  node.addEventListener("toggle", () => node.append(element("div.frames", {}, Array.from({ length: count }, picture))), { once: true });
  return node;
}

/** Takes a GetShotResponse, and the `repeats` that a search grouped with the shot. */
export function shotFacts(found, repeats, play) {
  const { shot, concepts, copies, unknown_banks: unscored, frame_count: count } = found;
  const others = new Map([...found.airings, ...repeats].map((other) => [`${other.source_id} ${other.shot_number}`, other]));
  const airing = (other) => button("button.airing", [where(other), when(other), other.title].filter(Boolean).join(", "), () => play(other));
  const file = (path) => element("div", {}, link("a", { ...NOWHERE, file: shot.source_id, at: String(shot.start_seconds) }, path));
  const length = (shot.end_seconds - shot.start_seconds).toFixed(2);
  const facts = [
    ["Channel", shot.channel],
    ["Aired", shot.aired_at && moment(shot.aired_at)],
    ["Title", shot.title],
    [copies.length ? "File" : "Feed", copies.length ? copies.map(file) : shot.source],
    ["Position", `${precise(shot.start_seconds)} to ${precise(shot.end_seconds)} (${length} s)`],
    ["Also aired", others.size && [...others.values()].map(airing)],
    ["Concepts", concepts.length ? concepts.map((c) => conceptLink(c, c.confidence.toFixed(2))) : element("span.faint", {}, "None matches")],
    ["Not scored", unscored.join(", ")],
    ...texts(found),
    ["Frames", count && frames(shot, count)],
    ["Id", element("code", {}, shot.shot_id)],
  ];
  const rows = facts.filter(([, value]) => value).flatMap(([label, value]) => [element("dt", {}, label), element("dd", {}, value)]);
  return [element("h3", {}, "About this shot"), element("dl", {}, rows)];
}
