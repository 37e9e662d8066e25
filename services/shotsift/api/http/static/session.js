// Sends requests, and signs in when the server asks for its token.

import { $, button, element, formDialog } from "./dom.js";
import { forgetPictures } from "./pictures.js";

let signingIn = null;
let wasAdmitted = false;

export const isSignedOut = () => signingIn !== null;

/** Addresses are relative, so the page also works under a proxy's path. */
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

/** Gives the Response. While the page is signed out it waits, so that the work goes on afterwards. */
export async function send(name, request, signal) {
  const response = await post(name, request, signal);
  if (response.status !== 401) return response;
  await (signingIn ??= signIn().finally(() => (signingIn = null)));
  return post(name, request, signal);
}

/** Without a token, it asks whether the cookie will do. */
export async function logIn(token) {
  const headers = token ? { Authorization: `Bearer ${token.replace(/[^!-~]/g, "")}` } : {};
  const response = await post("login", {}, null, headers);
  if (response.status === 401) return false;
  if (!response.ok) throw new Error(`The server answered ${response.status}. Try again.`);
  $("#sign-out").hidden = !(await response.json()).has_token;
  return (wasAdmitted = true);
}

function askForToken(reason) {
  const input = element("input", { type: "password", required: true, autocomplete: "current-password" });
  const label = element("label", {}, "This server needs its token (SHOTSIFT_TOKEN)", input);
  async function accept() {
    if (await logIn(input.value)) return;
    input.select();
    throw new Error("That token is wrong.");
  }
  return formDialog([element("h2", {}, "Sign in"), reason && element("p", {}, reason), label].filter(Boolean), { yes: "Sign in", accept });
}

async function signIn() {
  // The refusal may be older than a sign-in, in this tab or another.
  if (await logIn()) return;
  const reason = wasAdmitted && "The server's token has changed, or you signed out in another tab.";
  const banner = $("#signed-out");
  $("#sign-out").hidden = true;
  for (;;) {
    const isPressed = new Promise((resolve) => {
      const text = `You are signed out, so nothing here is up to date and no alerts can arrive. ${reason || "This server needs its token."}`;
      banner.replaceChildren(element("span.grow", {}, text), button("button.primary", "Sign in…", resolve));
    });
    banner.hidden = false;
    if (await askForToken(reason)) break;
    await isPressed;
    if (await logIn().catch(() => false)) break;
  }
  banner.hidden = true;
}

/** It also takes away the marks, picks and pictures that the browser keeps. */
export async function signOut() {
  const response = await post("logout", {});
  if (!response.ok) throw new Error(`You are still signed in, as the server answered ${response.status}.`);
  sessionStorage.clear();
  for (const key of Object.keys(localStorage)) if (key.startsWith(`shotsift ${location.pathname} `)) localStorage.removeItem(key);
  await forgetPictures();
  location.replace("./");
}
