// Plays a shot, and shows its transcript, its neighbours and all that is known of it.

import { call, shotRef, thumbnail } from "./api.js";
import { timelineLink } from "./browse_link.js";
import { shotFacts } from "./browse_shot.js";
import { $, button, element, say } from "./dom.js";
import { cutBar, pickButton, pointButtons } from "./export.js";
import { when, where } from "./format.js";
import { searchLike } from "./marks.js";
import { opening, playback, unload } from "./playback.js";
import { readTranscript, showTranscript } from "./transcript.js";
import { showWhere } from "./where.js";

const dialog = $("#player");
let loading = null;

function stop() {
  loading?.abort();
  unload(dialog);
}

function neighbour(shot, current, search) {
  const about = { ariaLabel: `Shot ${when(shot)}`, ariaCurrent: shot === current ? "true" : null };
  return button("button.thumb", element("img", { src: thumbnail(shot), alt: "" }), () => play(shot, search), about);
}

/** With the `search` that found it, it also shows where the terms matched. */
export async function play(hit, search) {
  stop();
  const { signal } = (loading = new AbortController());
  const stage = element("div.stage", {}, element("p", {}, "Preparing the clip…"));
  const notice = element("p.notice", { hidden: true, role: "alert" });
  const strip = element("div.strip", { role: "group", ariaLabel: "Neighbouring shots" });
  const places = element("section.where");
  const facts = element("section.facts", { ariaLabel: "About this shot" });
  const text = element("section.transcript");
  let follow;
  const player = playback(hit, stage, signal, (seconds) => follow(seconds));
  const save = button("button", "Download clip", player.save, { disabled: true });
  const close = button("button", "Close", () => dialog.close());
  dialog.replaceChildren(
    element("div.row", {}, element("h2.grow", {}, `${where(hit)}, ${when(hit)}`), close),
    stage,
    notice,
    element(
      "div.row",
      {},
      element("span.onward", {}, timelineLink(hit, "Show in the timeline")),
      pointButtons(hit, player.now),
      pickButton(hit),
      button("button", "More like this", () => (dialog.close(), searchLike(hit))),
      save,
    ),
    cutBar(),
    text,
    strip,
    facts,
    places,
  );
  if (!dialog.open) dialog.showModal();
  close.focus();
  if (search) showWhere(places, hit, search, signal);
  try {
    const [found, transcript] = await Promise.all([call("GetShot", shotRef(hit), signal), readTranscript(hit, signal)]);
    if (signal.aborted) return;
    const { before, shot, after, playable, frames } = found;
    const span = opening(hit, transcript.lines);
    follow = showTranscript(text, transcript, hit, player.seek);
    follow(span.at);
    strip.append(...[...before, shot, ...after].map((other) => neighbour(other, shot, search)));
    facts.append(...shotFacts(found, hit.repeats ?? [], (other) => play(other, search)));
    save.disabled = !playable;
    if (playable) return await player.load(span);
    const stills = frames.map((frame) => element("img", { src: `data:image/jpeg;base64,${frame}`, alt: "A stored frame" }));
    if (stills.length) notice.after(element("div.strip", {}, stills));
    say("Only stored frames can be shown. To play shots, keep files where they were indexed, and give live channels --record-hours.", notice);
  } catch (error) {
    if (signal.aborted) return;
    say(error.message, notice);
  }
  stage.replaceChildren(element("img", { src: thumbnail(hit), alt: "The shot's thumbnail" }));
}

dialog.onclose = () => dialog.open || stop();
// A link in it leads to another view.
addEventListener("popstate", () => dialog.close());
dialog.onkeydown = ({ key, target, ctrlKey, metaKey, altKey }) => {
  if (target.tagName === "INPUT" || ctrlKey || metaKey || altKey) return;
  const point = { i: ".point-in", o: ".point-out" }[key];
  if (point) dialog.querySelector(point).click();
  const side = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[key];
  if (side && target.tagName !== "VIDEO") dialog.querySelector("[aria-current]")?.[side]?.click();
};
