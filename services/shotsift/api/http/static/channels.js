// A picker for any number of channels.

import { button, element, menu } from "./dom.js";
import { onStatus } from "./health.js";

/** The names of all channels in a GetStatusResponse, whether of files or live. */
export const channelNames = (status) =>
  [...new Set([...Object.keys(status.shots_by_channel), ...status.channels.map(({ name }) => name)])].filter(Boolean);

/** Gives an element whose `chosen` is the list of names, which is empty for all. It can be set too. */
export function channelPicker(chosen = [], onChange = () => {}) {
  const label = element("span");
  const list = element("div.choices");
  const node = menu(label, button("button", "All channels", () => choose([])), list);
  const boxes = new Map();
  node.firstChild.ariaLabel = "Channels";

  function choose(names) {
    node.chosen = names;
    onChange(names);
  }

  // Boxes are only ever added, so that the one in use keeps the focus.
  function offer(names) {
    for (const name of names.filter((name) => !boxes.has(name))) {
      const box = element("input", { type: "checkbox", value: name });
      box.onchange = () => choose(box.checked ? [...chosen, name] : chosen.filter((other) => other !== name));
      boxes.set(name, box);
      const next = [...list.children].find((row) => row.textContent.localeCompare(name) > 0);
      list.insertBefore(element("label", {}, box, name), next ?? null);
    }
  }

  Object.defineProperty(node, "chosen", {
    get: () => chosen,
    set(names) {
      offer((chosen = names));
      boxes.forEach((box, name) => (box.checked = chosen.includes(name)));
      label.textContent = chosen.length > 2 ? `${chosen.length} channels` : chosen.join(", ") || "All channels";
    },
  });
  node.chosen = chosen;
  let listening = null;
  node.addEventListener("toggle", () => {
    listening?.abort();
    if (node.open) onStatus((status) => offer(channelNames(status)), (listening = new AbortController()).signal);
  });
  return node;
}
