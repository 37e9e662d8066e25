// Keeps picks and points in the browser, and redraws what shows them, in every tab.

const drawings = new WeakMap();
const redraw = () => document.querySelectorAll("[data-kept]").forEach((node) => drawings.get(node)?.());

/** Calls `draw` now, and whenever a kept value changes while the node is on the page. */
export function following(node, draw) {
  node.dataset.kept = "";
  drawings.set(node, draw);
  draw();
  return node;
}

/** A value that outlasts a reload. Servers behind one proxy differ by their paths. */
export function kept(name, initial) {
  const key = `shotsift ${location.pathname} ${name}`;
  const read = () => JSON.parse(localStorage.getItem(key)) ?? initial;
  let value = read();
  addEventListener("storage", () => ((value = read()), redraw()));
  return {
    get: () => value,
    set(next) {
      localStorage.setItem(key, JSON.stringify(next));
      value = next;
      redraw();
    },
  };
}
