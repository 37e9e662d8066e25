// Shows where in a shot's frames each of a search's terms matched.

import { call, shotRef } from "./api.js";
import { element } from "./dom.js";
import { clock, isWeak } from "./format.js";

const SIDE = 14;
const HOT = 0.5;
const COLOURS = ["#ffd400", "#00e0ff", "#ff5ad1", "#7dff4f", "#ff8a3d", "#b9a2ff"];
const ELSEWHERE = {
  EXTENT_FRAME: "scored on the whole frame",
  EXTENT_TEXT: "sought in text, not in the picture",
  EXTENT_UNKNOWN: "no place is known, as this shot has no patch codes for it",
};

const nameOf = ({ term }) => (term.route === "ROUTE_EXAMPLES" ? "your examples" : term.concept) + (term.negated ? " (unwanted)" : "");

function area(tag, { left, top, right, bottom }, opacity = 1) {
  const node = element(tag);
  const inset = [top, 1 - right, 1 - bottom, left].map((share) => `${share * 100}%`).join(" ");
  Object.assign(node.style, { inset, opacity });
  return node;
}

/** Gives a term's layer over the frame, and its entry in the legend, which turns the layer off and on. */
function marked(found, colour) {
  const patches = found.heat.map((heat, at) => {
    const [left, top] = [(at % SIDE) / SIDE, Math.floor(at / SIDE) / SIDE];
    return heat >= HOT && area("i", { left, top, right: left + 1 / SIDE, bottom: top + 1 / SIDE }, heat * 0.4);
  });
  // Every frame has a best place, so that of a term which is not there gets only a dashed outline.
  const layer = element("div.layer", {}, isWeak(found) ? area("b.weak", found.box) : [...patches, area("b", found.box)]);
  const tick = element("input", { type: "checkbox", checked: true, onchange: () => (layer.hidden = !tick.checked) });
  const verdict = found.confidence === undefined ? "" : ` ${isWeak(found) ? "no match, nearest place" : "match"} (${found.confidence.toFixed(2)})`;
  const entry = element("label", {}, tick, element("span", {}, element("b", {}, nameOf(found)), element("span.faint", {}, verdict)));
  for (const node of [layer, entry]) node.style.setProperty("--term", colour);
  return { layer, entry };
}

async function figure(shot, frame, terms, signal) {
  const { jpeg, origin, seconds } = await call("GetFrame", { shot, frame }, signal);
  const picture = element("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: "The frame, with each term's place marked" });
  const about = origin === "FRAME_ORIGIN_THUMBNAIL" ? "On the thumbnail, which may show another moment" : seconds !== undefined && `At ${clock(seconds)}`;
  return element(
    "figure",
    {},
    element("div.frame", {}, picture, terms.map(({ layer }) => layer)),
    element("figcaption", {}, terms.map(({ entry }) => entry), about && element("div.faint", {}, about)),
  );
}

/** Fills `section` once the server has answered. It never fails, as the clip must play regardless. */
export async function showWhere(section, hit, search, signal) {
  const shot = shotRef(hit);
  let parts;
  try {
    const { terms } = await call("LocateTerms", { search, shot }, signal);
    const regions = terms.filter((found) => found.box).map((found, at) => ({ frame: found.frame, ...marked(found, COLOURS[at % COLOURS.length]) }));
    const figures = [];
    for (const [frame, some] of Map.groupBy(regions, (region) => region.frame)) figures.push(await figure(shot, frame, some, signal));
    const others = terms.filter((found) => !found.box);
    parts = [
      element("div.figures", {}, figures),
      ...others.map((found) => element("p", {}, element("b", {}, nameOf(found)), element("span.faint", {}, `: ${ELSEWHERE[found.extent]}`))),
    ];
  } catch (error) {
    parts = [element("p.faint", {}, error.message)];
  }
  section.replaceChildren(element("h3", {}, "Where it matched"), ...parts);
}
