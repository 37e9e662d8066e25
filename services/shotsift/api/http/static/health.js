// Asks for the server's status every few seconds, for every view that shows some of it.

import { call } from "./api.js";

const PAUSE_MILLISECONDS = 2000;
const events = new EventTarget();
let latest = null;

/** Calls `listener` with the latest brief GetStatusResponse, and with each new one until `signal` aborts. */
export function onStatus(listener, signal) {
  events.addEventListener("status", () => listener(latest), { signal });
  if (latest) listener(latest);
}

async function follow() {
  for (;;) {
    latest = await call("GetStatus", { brief: true }).catch(() => latest);
    if (latest) events.dispatchEvent(new Event("status"));
    await new Promise((resume) => setTimeout(resume, PAUSE_MILLISECONDS));
  }
}

follow();
