// Times, numbers and names, as people read them.

const GOOD_MATCH = 0.5;
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

export const moment = (time) => MOMENT.format(new Date(time));
/** Leaves today's date out. */
export const recent = (time) => (new Date(time).toDateString() === new Date().toDateString() ? TIME : MOMENT).format(new Date(time));
export const count = (number) => Number(number).toLocaleString();
export const counted = (number, noun) => `${count(number)} ${noun}${Number(number) === 1 ? "" : "s"}`;

/** A time in the browser's zone, as 2026-03-04T18:30:05.250, or "" if it is none. */
export function localTime(given) {
  const time = new Date(given ?? NaN);
  return isNaN(time) ? "" : new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 23);
}

export const dayOf = (time) => localTime(time).slice(0, 10);
export const isWeak = ({ confidence }) => confidence < GOOD_MATCH;

export function clock(seconds) {
  const whole = Math.floor(seconds + 0.005);
  const two = (number) => String(number % 60).padStart(2, "0");
  return `${Math.floor(whole / 3600)}:${two(Math.floor(whole / 60))}:${two(whole)}`;
}

export const where = (hit) => hit.channel || hit.source.split("/").pop();
export const when = (hit) => (hit.aired_at ? moment(hit.aired_at) : `at ${clock(hit.start_seconds)}`);

/** A moment of a hit's source, as the time of day if that is known. */
export const timeIn = (hit, seconds) =>
  hit.aired_at ? TIME.format(Date.parse(hit.aired_at) + (seconds - hit.start_seconds) * 1000) : clock(Math.max(0, seconds));

export const isOnScreen = (text) => text.kind === "TEXT_KIND_SCREEN";
const extracted = (hit) => hit.extracted?.lines ?? [];
export const written = (hit) => [...new Set(extracted(hit).filter(isOnScreen).map((line) => line.text))].join(" | ");

/** Track after track, since two languages may be on screen at once. */
export const said = (hit) =>
  [...Map.groupBy([...hit.captions, ...extracted(hit)].filter((text) => !isOnScreen(text)), (caption) => caption.track).values()]
    .map((captions) => captions.map((caption) => caption.text).join(" "))
    .join(" / ");
