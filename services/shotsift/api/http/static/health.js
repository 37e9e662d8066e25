// Asks for the server's status every few seconds, and says so when it does not come.

import { call } from "./api.js";
import { $, say } from "./dom.js";
import { recent } from "./format.js";
import { isSignedOut } from "./session.js";

const PAUSE_MILLISECONDS = 2000;
// A slow status is asked for less often, so that open pages leave the server to its searches.
const PAUSE_FACTOR = 5;
// A status takes over 3 s when Kafka is down, and that is not the server's outage.
const PATIENCE_MILLISECONDS = 6000;
// A connection that was cut without a word would otherwise be waited on for ever.
const GIVE_UP_MILLISECONDS = 30_000;
const events = new EventTarget();
let latest = null;
let staleSince = null;

/** Calls `listener` with the latest brief GetStatusResponse, and with each new one until `signal` aborts. */
export function onStatus(listener, signal) {
  events.addEventListener("status", () => listener(latest), { signal });
  if (latest) listener(latest);
}

/** Calls `listener` with the time since which no status has come, and with null once one does. */
export function onOutage(listener, signal) {
  events.addEventListener("outage", () => listener(staleSince), { signal });
  if (staleSince) listener(staleSince);
}

function setStale(since) {
  if (!since === !staleSince) return;
  staleSince = since;
  events.dispatchEvent(new Event("outage"));
}

function showDown(asked, cause) {
  setStale(asked);
  const text = `The server has been down since ${recent(staleSince)}. ${cause} No alerts can arrive. This page keeps trying, and will catch up.`;
  say(isSignedOut() ? "" : text, $("#down"));
}

function lacking({ missing_shards: { length }, shards }) {
  if (!length) return "";
  return `${length} of the index's ${shards} shards cannot be reached. Searches, lists and counts leave out their channels until another replica takes them over.`;
}

async function follow() {
  for (;;) {
    const asked = new Date();
    const signal = AbortSignal.timeout(GIVE_UP_MILLISECONDS);
    const waiting = setTimeout(showDown, PATIENCE_MILLISECONDS, asked, "It does not answer.");
    let pause = PAUSE_MILLISECONDS;
    try {
      latest = await call("GetStatus", { brief: true }, signal);
      const took = new Date() - asked;
      if (took < PATIENCE_MILLISECONDS) pause = Math.max(pause, PAUSE_FACTOR * Math.min(took, PAUSE_MILLISECONDS));
      say("", $("#down"));
      say(lacking(latest), $("#partial"));
      events.dispatchEvent(new Event("status"));
      setStale(null);
    } catch (error) {
      if (!signal.aborted) showDown(asked, error.status ? `${error.message}.` : "It cannot be reached.");
    }
    clearTimeout(waiting);
    if (!signal.aborted) await new Promise((resume) => setTimeout(resume, pause));
  }
}

follow();
