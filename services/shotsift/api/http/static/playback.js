// The player's video: which span of a source it has, and where it starts.

import { file, preview, shotRef } from "./api.js";
import { download, element } from "./dom.js";
import { isOnScreen } from "./format.js";

// Playing starts this long before the marked words, but not before their sentence.
const RUN_UP_SECONDS = 1.5;
// A clip has no more than this of a line that lies outside its shot.
const STRETCH_SECONDS = 15;

export function unload(place) {
  const video = place.querySelector("video");
  video?.pause();
  if (video) URL.revokeObjectURL(video.src);
}

/** Gives where to start, and a span that has the shot and the first words that were found. */
export function opening(hit, lines) {
  const [quote] = hit.quotes;
  if (!quote) return { at: hit.start_seconds, from: hit.start_seconds, to: hit.end_seconds };
  const { marked_seconds: marked } = quote;
  const isQuoted = ({ text }) => !isOnScreen(quote) || quote.text.includes(text) || text.includes(quote.text);
  const line = lines.findLast((line) => line.track === quote.track && line.start_seconds <= marked + 0.01 && isQuoted(line));
  let at = Math.max(0, quote.start_seconds, marked - RUN_UP_SECONDS);
  let end = Math.min(line?.end_seconds ?? marked, marked + STRETCH_SECONDS);
  // A line that is on screen during the shot needs no more than the shot.
  if (isOnScreen(quote) && line?.end_seconds > hit.start_seconds && at < hit.end_seconds) {
    [at, end] = [Math.max(at, hit.start_seconds), hit.end_seconds];
  }
  return { at, from: Math.min(at, hit.start_seconds), to: Math.max(end, hit.end_seconds) };
}

/** Plays spans of the hit's source on the stage, and tells `follow` the time in the source, as `now` does. */
export function playback(hit, stage, signal, follow) {
  let [request, zero, latest] = [null, 0, null];
  async function load({ at, from, to }) {
    latest?.abort();
    const wanted = { shot: shotRef(hit), from_seconds: from, to_seconds: to };
    const { blob, start } = await preview(wanted, AbortSignal.any([signal, (latest = new AbortController()).signal]));
    unload(stage);
    [request, zero] = [wanted, start];
    const video = element("video", { src: URL.createObjectURL(blob), controls: true, autoplay: true });
    // The words may be in a channel's next source, past the end of this clip.
    video.onloadedmetadata = () => (video.currentTime = at - zero < video.duration ? Math.max(0, at - zero) : 0);
    // A millisecond on, since a seek may land just short of a line's start.
    video.ontimeupdate = () => video.isConnected && follow(zero + video.currentTime + 0.001);
    stage.replaceChildren(video);
  }
  async function seek(line) {
    const at = Math.max(0, line.start_seconds);
    const video = stage.querySelector("video");
    if (video && request.from_seconds <= at && at < request.to_seconds) {
      video.currentTime = Math.max(0, at - zero);
      return video.play();
    }
    await load({ at, from: at, to: at + STRETCH_SECONDS });
  }
  const save = async () => download(await file("ExportClip", request ?? { shot: shotRef(hit) }), `${hit.shot_id}.mp4`);
  function now() {
    const video = stage.querySelector("video");
    return video ? zero + video.currentTime : undefined;
  }
  return { now, load: (span) => load(span).catch(ignoreAbort), seek: (line) => seek(line).catch(ignoreAbort), save };
}

function ignoreAbort(error) {
  if (error.name !== "AbortError") throw error;
}
