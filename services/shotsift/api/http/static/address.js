// The page's state is its address, so that a search can be shared and Back works.

export const state = () => new URLSearchParams(location.search);

// A search goes with the user from view to view. Every other parameter is its own view's.
const SEARCH = ["q", "channel", "since", "until", "title", "sort", "within", "repeats", "look", "by", "right", "wrong", "picture", "as"];

/** An empty value removes its parameter, and an array gives it several times. */
export function addressWith(changes) {
  const now = state();
  const isLeaving = "view" in changes && changes.view !== (now.get("view") ?? "");
  const next = new URLSearchParams([...now].filter(([name]) => !isLeaving || SEARCH.includes(name)));
  for (const [name, values] of Object.entries({ page: "", ...changes })) {
    next.delete(name);
    for (const value of [values].flat()) if (value) next.append(name, value);
  }
  return `?${next}`;
}

export function go(changes) {
  const address = addressWith(changes);
  if (address !== (location.search || "?")) history.pushState(null, "", address);
  dispatchEvent(new Event("popstate"));
}

/** The part of a SearchRequest that says which shots count. */
export function matching(now = state()) {
  return {
    query: now.get("q") ?? "",
    channels: now.getAll("channel"),
    titles: now.getAll("title"),
    since: now.get("since"),
    until: now.get("until"),
  };
}
