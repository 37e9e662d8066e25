// Turns an address into a SearchRequest, and fetches its page of hits.

import { matching } from "./address.js";
import { call } from "./api.js";

const PAGE_HITS = 24;
// By a page's address. With its cursor, shots that arrive meanwhile push no hit onto it again.
const cursors = new Map();
let prepared = null;

export const isSequence = (query) => /\b(then|followed\s+by)\b/i.test(query);
export const pageOf = (now) => Math.max(1, parseInt(now.get("page")) || 1);

function addressOf(now, page) {
  const address = new URLSearchParams(now);
  address.set("page", page);
  address.sort();
  return String(address);
}

function withinSeconds(now) {
  const text = now.get("within")?.trim();
  if (!text || !isSequence(now.get("q"))) return null;
  const seconds = Number(text.replace(",", "."));
  if (seconds > 0 && isFinite(seconds)) return seconds;
  throw new Error(`“Seconds between steps” must be a number over 0, not “${text}”.`);
}

export const searchRequest = (now, examples) => ({
  ...matching(now),
  examples,
  order: now.get("sort") && `ORDER_${now.get("sort").toUpperCase()}`,
  within_seconds: withinSeconds(now),
  second_look: now.get("look"),
  group_repeats: !now.has("repeats"),
  offset: (pageOf(now) - 1) * PAGE_HITS,
  limit: PAGE_HITS,
});

export async function fetchHits(now, request, signal) {
  const address = addressOf(now, pageOf(now));
  const ready = prepared?.address === address && prepared.answer;
  prepared = null;
  const cursor = cursors.get(address);
  // A cursor that has gone out of date, as when a concept is trained, must not fail twice.
  const forget = (error) => (error.status === 400 && cursors.delete(address), Promise.reject(error));
  const answer = ready || (await call("Search", cursor ? { ...request, offset: 0, cursor } : request, signal).catch(forget));
  cursors.set(addressOf(now, pageOf(now) + 1), answer.next_cursor);
  return answer;
}

/** Fetches the hits of an address that the page is about to go to. */
export async function prepare(next, examples) {
  prepared = { address: addressOf(next, 1), answer: await fetchHits(next, searchRequest(next, examples)) };
}
