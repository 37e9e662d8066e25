// Examples: an uploaded picture, and hits that were marked right or wrong.

import { addressWith, go, state } from "./address.js";
import { saveConcept } from "./concepts.js";
import { $, button, element, fail, offer } from "./dom.js";
import { prepare } from "./hits.js";
import { keepPicture, readPicture } from "./pictures.js";

const MAX_PICTURE_MIB = 20;
const VERDICTS = ["right", "wrong"];
// "right" or "wrong" by shot. Refining puts them into the address.
let marks = new Map();
let picture = {};

export const keyOf = (hit) => `${hit.source_id}/${hit.shot_number}`;
export const markOf = (hit) => marks.get(keyOf(hit));
const marked = (verdict) => [...marks.keys()].filter((key) => marks.get(key) === verdict);
const applied = (now) => new Map(VERDICTS.flatMap((verdict) => now.getAll(verdict).map((key) => [key, verdict])));
const after = (changes) => new URLSearchParams(addressWith(changes));

/** The tab keeps each search's marks under this name, whatever its filters and page. */
const storageKey = (now) => `marks ${location.pathname} ${JSON.stringify(["q", "picture", ...VERDICTS].map((name) => now.getAll(name)))}`;
const keepMarks = (now, kept = marks) => sessionStorage.setItem(storageKey(now), JSON.stringify([...kept]));

/** Takes up the marks and the picture of the search that is in the address. */
export async function readExamples() {
  const now = state();
  const key = now.get("picture");
  marks = new Map(JSON.parse(sessionStorage.getItem(storageKey(now))) ?? applied(now));
  if (key === picture.key) return;
  const url = key && (await readPicture(key));
  if (key === state().get("picture")) picture = { key, url };
}

/** The changes to the address that take its examples out. */
export const clearMarks = () => ({ right: "", wrong: "", picture: "", as: "" });

/** Goes to another search, and takes the marks along. */
export function goWithMarks(changes) {
  keepMarks(after(changes));
  go(changes);
}

export function toggleMark(hit, verdict) {
  markOf(hit) === verdict ? marks.delete(keyOf(hit)) : marks.set(keyOf(hit), verdict);
  keepMarks(state());
  $(".marks")?.replaceWith(marksBar());
}

export const searchLike = (hit) => go({ ...clearMarks(), view: "", q: "", sort: "", right: keyOf(hit) });

export function examples(now = state(), chosen = applied(now)) {
  const shots = [...chosen].map(([key, verdict]) => {
    const cut = key.lastIndexOf("/");
    const shot = { source_id: key.slice(0, cut), shot_number: key.slice(cut + 1) };
    return { shot, wrong: verdict === "wrong" };
  });
  if (!now.has("picture")) return shots;
  if (!picture.url) throw new Error("This browser does not have the search's picture. Choose it again with “By picture…”.");
  return [{ picture: picture.url.split(",")[1], picture_as: `PICTURE_AS_${(now.get("as") ?? "auto").toUpperCase()}` }, ...shots];
}

/** It goes there only once the search has been answered, so a failure leaves the hits and marks in place. */
async function refine() {
  const [from, changes] = [location.search, { right: marked("right"), wrong: marked("wrong") }];
  await prepare(after(changes), examples(after(changes)));
  if (location.search === from) goWithMarks(changes);
}

function clear() {
  const [before, lost] = [state(), marks];
  const cleared = after(clearMarks());
  keepMarks(cleared, []);
  go(clearMarks());
  offer("The examples were cleared.", "Undo", () => {
    keepMarks(before, lost);
    history.pushState(null, "", `?${before}`);
    go({ page: before.get("page") });
  });
}

async function save() {
  const name = await saveConcept(examples(state(), marks));
  if (name) go({ ...clearMarks(), q: `"${name.replaceAll('"', "")}"` });
}

function pictureAs() {
  const choices = { "": "Automatic", whole: "A whole frame", crop: "A crop" };
  const select = element("select", {}, Object.entries(choices).map(([value, label]) => new Option(label, value)));
  Object.assign(select, { value: state().get("as") ?? "", onchange: () => go({ as: select.value }) });
  return element("label.faint", {}, "Search as ", select);
}

export function marksBar() {
  const [right, wrong] = VERDICTS.map((verdict) => marked(verdict).length);
  const { url } = picture;
  const hasTooFew = right + Boolean(url) < 2;
  return element(
    "div.row.marks",
    { hidden: !(marks.size || url) },
    url && element("img", { src: url, alt: "Your picture", onerror: ({ target }) => target.remove() }),
    element("span.grow", {}, marks.size ? `${right} marked right, ${wrong} wrong` : "Like this picture"),
    url && pictureAs(),
    button("button.primary", "Refine", refine, { disabled: !marks.size }),
    button("button", "Save as concept…", save, { disabled: hasTooFew, title: hasTooFew ? "It needs two right examples" : "" }),
    button("button", "Clear", clear),
  );
}

async function searchByPicture(file) {
  if (!file.size || file.size > MAX_PICTURE_MIB * 2 ** 20) throw new Error(`Choose a picture of up to ${MAX_PICTURE_MIB} MiB that is not empty.`);
  go({ ...clearMarks(), q: "", sort: "", picture: await keepPicture(file) });
}

$("#choose-picture").onclick = () => $("#picture").click();
$("#picture").onchange = ({ target }) => {
  const [chosen] = target.files;
  target.value = "";
  if (chosen) searchByPicture(chosen).catch(fail);
};
