// Times, numbers and names, as people read them.

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const moment = (time) => MOMENT.format(new Date(time));
export const count = (number) => Number(number).toLocaleString();
export const counted = (number, noun) => `${count(number)} ${noun}${Number(number) === 1 ? "" : "s"}`;

export function clock(seconds) {
  const whole = Math.floor(seconds + 0.005);
  const two = (number) => String(number % 60).padStart(2, "0");
  return `${Math.floor(whole / 3600)}:${two(Math.floor(whole / 60))}:${two(whole)}`;
}

export const where = (hit) => hit.channel || hit.source.split("/").pop();
export const when = (hit) => (hit.aired_at ? moment(hit.aired_at) : `at ${clock(hit.start_seconds)}`);

/** Track after track, since two languages may be on screen at once. */
export const said = (hit) =>
  [...Map.groupBy(hit.captions, (caption) => caption.track).values()]
    .map((captions) => captions.map((caption) => caption.text).join(" "))
    .join(" / ");
