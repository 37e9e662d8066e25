// Examples: an uploaded picture, and hits that were marked right or wrong.

import { go, state } from "./address.js";
import { call } from "./api.js";
import { $, askFor, button, element, say } from "./dom.js";

const MAX_PICTURE_MIB = 20;
// "right" or "wrong" by shot. Refining puts them into the address.
const marks = new Map();
let picture = null;
let lastSearch = null;

export const keyOf = (hit) => `${hit.source_id}/${hit.shot_number}`;
export const markOf = (hit) => marks.get(keyOf(hit));
const marked = (verdict) => [...marks.keys()].filter((key) => marks.get(key) === verdict);

/** Marks that are not in the address yet stay through paging and filters, until the search changes. */
export function readMarks() {
  const now = state();
  const search = JSON.stringify(["q", "picture", "right", "wrong"].map((name) => now.getAll(name)));
  if (search === lastSearch) return;
  lastSearch = search;
  marks.clear();
  applied().forEach((verdict, key) => marks.set(key, verdict));
}

const applied = () =>
  new Map(["right", "wrong"].flatMap((verdict) => state().getAll(verdict).map((key) => [key, verdict])));

/** The changes to the address that go with it. */
export function clearMarks() {
  lastSearch = null;
  return { right: "", wrong: "", picture: "", as: "" };
}

export function toggleMark(hit, verdict) {
  markOf(hit) === verdict ? marks.delete(keyOf(hit)) : marks.set(keyOf(hit), verdict);
  $(".marks").replaceWith(marksBar());
}

export const searchLike = (hit) => go({ ...clearMarks(), view: "", q: "", sort: "", right: keyOf(hit) });

export function examples(chosen = applied()) {
  const shots = [...chosen].map(([key, verdict]) => {
    const cut = key.lastIndexOf("/");
    const shot = { source_id: key.slice(0, cut), shot_number: key.slice(cut + 1) };
    return { shot, wrong: verdict === "wrong" };
  });
  if (!state().has("picture")) return shots;
  if (!picture) throw new Error("An address cannot hold a picture. Choose it again with “By picture…”.");
  return [{ picture: picture.split(",")[1], picture_as: `PICTURE_AS_${(state().get("as") ?? "auto").toUpperCase()}` }, ...shots];
}

async function saveConcept() {
  const name = await askFor("Name the new concept");
  if (!name) return;
  await call("TrainConcept", { name, examples: examples(marks) });
  go({ ...clearMarks(), q: `"${name.replaceAll('"', "")}"` });
}

function pictureAs() {
  const choices = { "": "Automatic", whole: "A whole frame", crop: "A crop" };
  const select = element("select", {}, Object.entries(choices).map(([value, label]) => new Option(label, value)));
  Object.assign(select, { value: state().get("as") ?? "", onchange: () => go({ as: select.value }) });
  return element("label.faint", {}, "Search as ", select);
}

export function marksBar() {
  const shown = state().has("picture") && picture;
  const right = marked("right");
  const wrong = marked("wrong");
  return element(
    "div.row.marks",
    { hidden: !(marks.size || shown) },
    shown && element("img", { src: shown, alt: "Your picture" }),
    element("span.grow", {}, marks.size ? `${right.length} marked right, ${wrong.length} wrong` : "Like this picture"),
    shown && pictureAs(),
    button("button.primary", "Refine", () => go({ right, wrong }), { disabled: !marks.size }),
    button("button", "Save as concept…", saveConcept, { disabled: right.length + Boolean(shown) < 2 }),
    button("button", "Clear", () => go(clearMarks())),
  );
}

$("#choose-picture").onclick = () => $("#picture").click();
$("#picture").onchange = ({ target }) => {
  const [chosen] = target.files;
  target.value = "";
  if (chosen.size > MAX_PICTURE_MIB * 2 ** 20) return say(`Choose a picture of up to ${MAX_PICTURE_MIB} MiB.`);
  const reader = new FileReader();
  reader.onload = () => {
    picture = reader.result;
    go({ ...clearMarks(), q: "", sort: "", picture: chosen.name });
  };
  reader.readAsDataURL(chosen);
};
