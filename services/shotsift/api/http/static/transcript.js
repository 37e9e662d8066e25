// What was said and shown around a shot. It follows the playback, and a click on a line seeks.

import { call } from "./api.js";
import { button, element, notes } from "./dom.js";
import { isOnScreen, timeIn } from "./format.js";
import { marked, trackName } from "./quotes.js";

const CONTEXT_SECONDS = 30;

/** Never fails, as the clip must play regardless. */
export async function readTranscript(hit, signal) {
  const around = { from_seconds: hit.start_seconds - CONTEXT_SECONDS, to_seconds: hit.end_seconds + CONTEXT_SECONDS };
  try {
    const { lines, notes } = await call("GetTranscript", { source_id: hit.source_id, ...around }, signal);
    return { lines: lines.map((line) => line.caption), notes };
  } catch (error) {
    return { lines: [], notes: [error.message] };
  }
}

/** Moves the marks of the hit's quotes onto a line. A quote may run over several captions. */
function marksIn(line, quotes) {
  const length = (text) => [...text].length;
  const offset = (inner, outer) => (outer.includes(inner) ? length(outer.slice(0, outer.indexOf(inner))) : NaN);
  const isNear = (quote) => line.end_seconds > quote.start_seconds && line.start_seconds < quote.marked_seconds + CONTEXT_SECONDS / 3;
  const marks = quotes
    .filter((quote) => quote.kind === line.kind && quote.track === line.track && isNear(quote))
    .flatMap((quote) => {
      const shift = line.text.includes(quote.text) ? offset(quote.text, line.text) : -offset(line.text, quote.text);
      return quote.marks.map(({ start, end }) => ({ start: Math.max(0, start + shift), end: Math.min(length(line.text), end + shift) }));
    })
    .filter(({ start, end }) => start < end)
    .sort((a, b) => a.start - b.start);
  return marks.filter(({ start }, at) => !at || start >= marks[at - 1].end);
}

function column(title, lines, hit, seek) {
  const isMixed = new Set(lines.map(trackName)).size > 1;
  const rows = lines.map((line) => {
    const text = element("span", { dir: "auto" }, marked({ text: line.text, marks: marksIn(line, hit.quotes) }));
    const row = button("button", element("span.faint", {}, timeIn(hit, line.start_seconds)), () => seek(line));
    row.append(text, isMixed ? element("span.faint", {}, trackName(line)) : "");
    return row;
  });
  const list = element("div.lines", { role: "group", ariaLabel: title }, rows);
  const source = !isMixed && !isOnScreen(lines[0]) && element("span.faint", {}, ` · ${trackName(lines[0])}`);
  let followed = null;
  function follow(seconds) {
    lines.forEach((line, at) => rows[at].classList.toggle("now", line.start_seconds <= seconds && seconds < line.end_seconds));
    const latest = rows[Math.max(0, lines.findLastIndex((line) => line.start_seconds <= seconds))];
    // Only when the line changes, and not under the pointer, so that one can read elsewhere.
    if (latest === followed || (followed && list.matches(":hover"))) return;
    followed = latest;
    list.scrollTop = latest.offsetTop - (list.clientHeight - latest.offsetHeight) / 2;
  }
  return { node: element("div", {}, element("h3", {}, title, source), list), follow };
}

/** Fills `section`, and gives the function that marks the lines of a moment in the source. */
export function showTranscript(section, transcript, hit, seek) {
  const { true: shown, false: said } = Object.groupBy(transcript.lines, isOnScreen);
  const columns = [said && column("Said", said, hit, seek), shown && column("On screen", shown, hit, seek)].filter(Boolean);
  section.replaceChildren(...columns.map(({ node }) => node), notes(transcript.notes));
  return (seconds) => columns.forEach(({ follow }) => follow(seconds));
}
