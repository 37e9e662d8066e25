// Calls the JSON routes. Addresses are relative, so the page also works under a proxy's path.

import { askFor } from "./dom.js";

let loggingIn = null;

async function post(name, request, signal, headers = {}) {
  const body = JSON.stringify(request);
  try {
    headers["Content-Type"] = "application/json";
    return await fetch(`api/${name}`, { method: "POST", headers, body, signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new Error("The server cannot be reached. Check that shotsift is running, then try again.");
  }
}

async function logIn() {
  let label = "This server needs its token (SHOTSIFT_TOKEN)";
  for (;;) {
    const token = await askFor(label, "", "password");
    if (token === null) throw new Error("This server needs its token. Reload the page to enter it.");
    const headers = { Authorization: `Bearer ${token.replace(/[^!-~]/g, "")}` };
    if ((await post("login", {}, null, headers)).ok) break;
    label = "That token is wrong. Try again";
  }
  loggingIn = null;
}

/** Gives the Response of a call that succeeded. An error has the HTTP `status`, if there was one. */
export async function answer(name, request, signal) {
  let response = await post(name, request, signal);
  if (response.status === 401) {
    await (loggingIn ??= logIn());
    response = await post(name, request, signal);
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const cause = error ?? `the server answered ${response.status}; its log has the cause`;
  throw Object.assign(new Error(cause[0].toUpperCase() + cause.slice(1)), { status: response.status });
}

export const call = async (name, request, signal) => (await answer(name, request, signal)).json();
export const file = async (name, request, signal) => (await answer(name, request, signal)).blob();

/** Gives a preview, and where it starts in its source. */
export async function preview(request, signal) {
  const response = await answer("ExportClip", { ...request, preview: true }, signal);
  return { blob: await response.blob(), start: Number(response.headers.get("Clip-Start")) };
}

export const shotRef = ({ source_id, shot_number }) => ({ source_id, shot_number });
export const frame = (hit, number) => `api/frame?${new URLSearchParams({ ...shotRef(hit), frame: number })}`;
export const thumbnail = (hit) => `api/thumbnail?${new URLSearchParams(shotRef(hit))}`;
