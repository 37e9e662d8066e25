// Downloads an export, and says what it lacks.

import { answer } from "./api.js";
import { download, element } from "./dom.js";

export const outcomeLine = () => element("p.outcome", { role: "status" });

/** Saves the call's file as `name`. Progress, notes and failures go to the `outcome` line. */
export async function saveExport(call, request, name, outcome) {
  const stopping = new AbortController();
  const cancel = element("button", { type: "button", onclick: () => stopping.abort() }, "Cancel");
  outcome.classList.remove("bad");
  outcome.replaceChildren(`Making ${name}… `, cancel);
  try {
    const response = await answer(call, request, stopping.signal);
    download(await response.blob(), name);
    const notes = JSON.parse(response.headers.get("Export-Notes") ?? "[]");
    outcome.textContent = [`Saved ${name}.`, ...notes.map((note) => `Note: ${note}.`)].join("\n");
  } catch (error) {
    refuse(stopping.signal.aborted ? "" : error.message, outcome);
  }
}

export function refuse(cause, outcome) {
  outcome.classList.add("bad");
  outcome.textContent = cause;
}

export const fileName = (text, suffix) => `${text.match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, 60) ?? "shots"}.${suffix}`;
