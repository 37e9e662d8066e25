// Calls the JSON routes.

import { send } from "./session.js";

/** Gives the Response of a call that succeeded. An error has the HTTP `status`, if there was one. */
export async function answer(name, request, signal) {
  const response = await send(name, request, signal);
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
