// The words that a search found, marked in their sentence.

import { element } from "./dom.js";
import { isOnScreen, timeIn } from "./format.js";

// On a card, this much of a sentence may come before its first mark.
const LEAD_CHARACTERS = 40;

export const trackName = (text) => (isOnScreen(text) ? "On screen" : text.kind === "TEXT_KIND_SPEECH" ? "Speech" : `Captions ${text.track}`);

/** Gives the text from `from` on, with its marks. They count code points, and JavaScript's strings do not. */
export function marked({ text, marks }, from = 0) {
  const letters = [...text];
  const parts = marks.flatMap(({ start, end }, at) => [
    letters.slice(marks[at - 1]?.end ?? from, start).join(""),
    element("mark", {}, letters.slice(start, end).join("")),
  ]);
  return [...parts, letters.slice(marks.at(-1)?.end ?? from).join("")];
}

/** A hit's first quote, for its card. */
export function quotation(hit) {
  const [quote, ...others] = hit.quotes;
  const letters = [...quote.text];
  const first = quote.marks[0]?.start ?? 0;
  let from = Math.max(0, first - LEAD_CHARACTERS);
  if (from) from += letters.slice(from, first).indexOf(" ") + 1;
  const about = [trackName(quote), timeIn(hit, quote.marked_seconds), others.length && `${others.length} more`];
  return element(
    `div.quote.${isOnScreen(quote) ? "written" : "spoken"}`,
    { title: hit.quotes.map(({ text }) => text).join("\n") },
    element("p", { dir: "auto" }, from && "…", marked(quote, from)),
    element("div.faint", {}, about.filter(Boolean).join(" · ")),
  );
}
