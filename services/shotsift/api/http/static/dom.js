// Builds elements. Text only ever becomes text nodes, so nothing from the index can be markup.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** A button whose failure is shown, and which cannot be pressed again meanwhile. */
export function button(tag, label, action, properties = {}) {
  const node = element(tag, { type: "button", ...properties }, label);
  node.onclick = async () => {
    if (node.ariaBusy === "true") return;
    node.ariaBusy = "true";
    try {
      await action(node);
    } catch (error) {
      say(error.message, node.closest("dialog")?.querySelector(".notice"));
    }
    node.ariaBusy = "false";
  };
  return node;
}

export function say(text, place) {
  Object.assign(place ?? $("#message"), { textContent: text, hidden: !text });
}

export function table(headings, rows) {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const head = element("thead", {}, row("th", headings));
  const body = element("tbody", {}, rows.map((cells) => row("td", cells)));
  return element("div.scroll", { tabIndex: 0 }, element("table", {}, head, body));
}

export const empty = (title, ...advice) =>
  element("div.empty", {}, element("h2", {}, title), advice.map((part) => element("p", {}, part)));

export const notes = (texts) => element("ul.notes", {}, texts.map((text) => element("li", {}, text)));

/** Resolves to the text, or to null if the user cancels. */
export function askFor(label, value = "", type = "text") {
  const dialog = $("#prompt");
  const input = Object.assign(dialog.querySelector("input"), { value, type });
  dialog.querySelector("span").textContent = label;
  dialog.returnValue = "";
  dialog.showModal();
  input.select();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? input.value : null);
  });
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
