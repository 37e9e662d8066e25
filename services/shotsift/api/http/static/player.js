// Plays a shot, and shows its neighbours.

import { call, file, shotRef, thumbnail } from "./api.js";
import { $, button, download, element, say } from "./dom.js";
import { clock, said, when, where } from "./format.js";
import { searchLike } from "./marks.js";
import { showWhere } from "./where.js";

const dialog = $("#player");
let loading = null;

function stop() {
  loading?.abort();
  const video = dialog.querySelector("video");
  video?.pause();
  if (video) URL.revokeObjectURL(video.src);
}

function neighbour(shot, current, search) {
  const about = { ariaLabel: `Shot ${when(shot)}`, ariaCurrent: shot === current ? "true" : null };
  return button("button.thumb", element("img", { src: thumbnail(shot), alt: "" }), () => play(shot, search), about);
}

async function exportClip(hit) {
  download(await file("ExportClip", { shot: shotRef(hit) }), `${hit.shot_id}.mp4`);
}

/** With the `search` that found it, it also shows where the terms matched. */
export async function play(hit, search) {
  stop();
  const { signal } = (loading = new AbortController());
  const stage = element("div.stage", {}, element("p", {}, "Preparing the clip…"));
  const notice = element("p.notice", { hidden: true, role: "alert" });
  const strip = element("div.strip", { role: "group", ariaLabel: "Neighbouring shots" });
  const places = element("section.where");
  const save = button("button", "Download clip", () => exportClip(hit), { disabled: true });
  const close = button("button", "Close", () => dialog.close());
  dialog.replaceChildren(
    element("div.row", {}, element("h2.grow", {}, `${where(hit)}, ${when(hit)}`), close),
    stage,
    notice,
    element("p", {}, said(hit)),
    strip,
    element(
      "div.row",
      {},
      element("span.grow.faint.line", { title: hit.source }, `${clock(hit.start_seconds)} to ${clock(hit.end_seconds)} of ${hit.source}`),
      button("button", "More like this", () => (dialog.close(), searchLike(hit))),
      save,
    ),
    places,
  );
  if (!dialog.open) dialog.showModal();
  close.focus();
  if (search) showWhere(places, hit, search, signal);
  try {
    const { before, shot, after, playable, frames } = await call("GetShot", shotRef(hit), signal);
    strip.append(...[...before, shot, ...after].map((other) => neighbour(other, shot, search)));
    save.disabled = !playable;
    if (playable) {
      const clip = await file("ExportClip", { shot: shotRef(hit), preview: true }, signal);
      const src = URL.createObjectURL(clip);
      return stage.replaceChildren(element("video", { src, controls: true, autoplay: true }));
    }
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
dialog.onkeydown = ({ key, target }) => {
  const side = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[key];
  if (side && target.tagName !== "VIDEO") dialog.querySelector("[aria-current]")?.[side]?.click();
};
