// Builds elements. Text only ever becomes text nodes, so nothing from the index can be markup.

const MESSAGE_SECONDS = { plain: 12, offer: 20, failure: 60 };
let fading = null;

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** A button whose failure is shown, and which cannot be pressed again meanwhile. */
export const button = (tag, label, action, properties = {}) => onPress(element(tag, { type: "button", ...properties }, label), action);

export function onPress(node, action) {
  node.onclick = async (event) => {
    if (node.ariaBusy === "true") return;
    node.ariaBusy = "true";
    forgetFailure();
    try {
      await action(node, event);
    } catch (error) {
      // A dialog covers the page's own message.
      const place = node.closest("dialog[open]")?.querySelector(".notice");
      place ? say(error.message, place) : fail(error);
      place?.scrollIntoView({ block: "nearest" });
    }
    node.ariaBusy = "false";
  };
  return node;
}

/** Says the text in `place`, or else for a while at the foot of the screen. "" takes it back. */
export function say(text, place) {
  if (place) Object.assign(place, { textContent: text, hidden: !text });
  else showMessage(text, "plain");
}

/** Shows an error at the foot of the screen, until the user does something else. */
export function fail(error) {
  if (error.name !== "AbortError") showMessage(error.message, "failure");
}

/** Says what was done, with a button such as Undo. It outlasts a change of view. */
export function offer(text, label, action) {
  showMessage(text, "offer", button("button.primary", label, () => (say(""), action())));
}

export function forgetFailure() {
  if ($("#message").dataset.kind === "failure") say("");
}

function showMessage(text, kind, action) {
  const node = $("#message");
  const close = element("button.close", { type: "button", ariaLabel: "Dismiss", onclick: () => say("") });
  clearTimeout(fading);
  node.replaceChildren(...(text ? [element("span", {}, text), action, close].filter(Boolean) : []));
  node.hidden = !text;
  node.dataset.kind = kind;
  if (text) fading = setTimeout(say, MESSAGE_SECONDS[kind] * 1000, "");
}

/** A button that opens a panel. Escape closes it, as does a click or the focus elsewhere. */
export function menu(label, ...content) {
  const summary = element("summary", {}, label);
  const panel = element("div.panel", {}, ...content);
  const node = element("details.menu", {}, summary, panel);
  node.addEventListener("toggle", () => {
    panel.style.translate = "";
    const beyond = panel.getBoundingClientRect().right + 8 - document.documentElement.clientWidth;
    if (node.open && beyond > 0) panel.style.translate = `${-beyond}px`;
  });
  node.onkeydown = (event) => {
    if (event.key !== "Escape" || !node.open) return;
    event.preventDefault();
    node.open = false;
    summary.focus();
  };
  return node;
}

for (const name of ["click", "focusin"]) {
  addEventListener(name, (event) => {
    for (const node of document.querySelectorAll("details.menu[open]")) node.open = event.composedPath().includes(node);
  });
}

/** Arrows move between the thumbnails of a list's `items`. `buttons` has the one that each other key presses. */
export function onKeysIn(list, items, buttons) {
  list.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const [all, own] = [[...list.querySelectorAll(items)], event.target.closest(items)];
    const across = new Set(all.map((item) => item.offsetLeft)).size;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
    const pressed = buttons[event.key];
    if (step) all[all.indexOf(own) + step]?.querySelector(".thumb").focus();
    if (pressed) own.querySelector(pressed)?.click();
    if (step || pressed) event.preventDefault();
  };
}

export function table(headings, rows) {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const head = element("thead", {}, row("th", headings));
  const body = element("tbody", {}, rows.map((cells) => row("td", cells)));
  return element("div.scroll", { tabIndex: 0 }, element("table", {}, head, body));
}

export const empty = (title, ...advice) =>
  element("div.empty", {}, element("h2", {}, title), advice.map((part) => element("p", {}, part)));

/** A note gets a capital only if it starts with a word, and not with a path or a channel's name. */
export const notes = (texts) => element("ul.notes", {}, texts.map((text) => element(/^[a-z]+ /.test(text) ? "li.sentence" : "li", {}, text)));

/**
 * Shows a form in a dialog, and resolves to whether it was accepted. If `accept` throws, the dialog
 * stays open with the error, so nothing that was typed is lost.
 */
export function formDialog(fields, { yes = "OK", accept = () => {}, isDestructive = false } = {}) {
  const notice = element("p.notice.failure", { hidden: true, role: "alert" });
  const submit = element(isDestructive ? "button.danger" : "button.primary", {}, yes);
  const cancel = element("button", { type: "button", autofocus: isDestructive, onclick: () => dialog.close() }, "Cancel");
  const form = element("form", {}, fields, notice, element("div.row.end", {}, cancel, submit));
  const dialog = element("dialog.prompt", {}, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaBusy === "true") return;
    submit.ariaBusy = "true";
    say("", notice);
    try {
      if ((await accept(form)) !== false) dialog.close("yes");
    } catch (error) {
      dialog.open ? say(error.message, notice) : fail(error);
    }
    submit.ariaBusy = "false";
  };
  document.body.append(dialog);
  dialog.showModal();
  form.querySelector("input")?.select();
  return new Promise((resolve) => {
    dialog.onclose = () => (dialog.remove(), resolve(dialog.returnValue === "yes"));
  });
}

/** Resolves to whether the user agrees. Enter alone, or a second click, does not agree. */
export const confirmed = (question, yes = "OK") => formDialog(element("p", {}, question), { yes, isDestructive: true });

/** Resolves to the text, or to null if the user cancels. */
export async function askFor(label, value = "", type = "text") {
  const input = element("input", { type, value, required: true });
  return (await formDialog(element("label", {}, label, input))) ? input.value : null;
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
