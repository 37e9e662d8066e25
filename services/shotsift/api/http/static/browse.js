// The Browse view: a channel's day or a file as a timeline.

import { go, state } from "./address.js";
import { call } from "./api.js";
import { chooser, listChannels } from "./browse_chooser.js";
import { channelControls, fileControls } from "./browse_controls.js";
import { NO_POSITION } from "./browse_link.js";
import { shotList } from "./browse_shots.js";
import { daySpan, fileSpan, overview } from "./browse_span.js";
import { button, element, empty, notes } from "./dom.js";
import { cutBar, exportBar } from "./export.js";
import { dayOf, recent } from "./format.js";
import { onStatus } from "./health.js";

const PAGE_SHOTS = 60;
// Shown before the shot that was asked for.
const LEAD_SHOTS = 3;
const SUMMARY_MILLISECONDS = 30_000;

/** Gives the page that the address names, and which of its shots was asked for. */
async function readPage(scope, signal) {
  const now = state();
  const read = (position) => call("GetTimeline", { ...scope, limit: PAGE_SHOTS, ...position }, signal);
  if (now.has("follow")) return read({ latest: true, summary: true });
  if (!now.has("at")) return read({ cursor: now.get("cursor"), summary: true });
  const page = await read({ [scope.channel ? "at" : "at_seconds"]: now.get("at"), summary: true });
  if (!page.previous_cursor) return { ...page, asked: 0 };
  const lead = await read({ cursor: page.previous_cursor, limit: page.shots.length ? LEAD_SHOTS : PAGE_SHOTS });
  const shots = [...lead.shots, ...page.shots];
  return { ...page, shots, previous_cursor: lead.previous_cursor, asked: Math.min(lead.shots.length, shots.length - 1) };
}

function turn(label, cursor, day) {
  const action = () => (go({ ...NO_POSITION, day, cursor }), scrollTo(0, 0));
  return element("div.row.pages", {}, button("button", label, action));
}

// An export must hold what was on the screen when it was chosen.
const isExporting = () => document.querySelector("#view .export[open]");

/** Asks for the whole last page each time, since shots and their text can arrive out of order. */
function follow({ scope, day, draw, outage, paused }, signal) {
  let [isAsking, summarized] = [false, Date.now()];
  onStatus(async ({ channels }) => {
    const own = channels.find(({ name }) => name.toLowerCase() === scope.channel.toLowerCase());
    outage.hidden = !own?.down;
    outage.textContent = own?.down ? `${own.name} is down${own.down_since ? ` since ${recent(own.down_since)}` : ""}: ${own.ongoing_gap?.reason ?? own.state}` : "";
    paused.hidden = !isExporting();
    if (isAsking || isExporting() || document.hidden) return;
    const summary = Date.now() - summarized > SUMMARY_MILLISECONDS;
    isAsking = true;
    // The banner tells of a server that is down. The page may reach into the next day.
    const page = await call("GetTimeline", { ...scope, until: null, limit: PAGE_SHOTS, latest: true }, signal).catch(() => null);
    const whole = summary && (await call("GetTimeline", { ...scope, limit: 1, summary }, signal).catch(() => null));
    isAsking = false;
    if (!page || signal.aborted || isExporting()) return;
    if (whole) summarized = Date.now();
    const isNextDay = page.shots.length && dayOf(page.shots.at(-1).shot.aired_at) > day;
    if (isNextDay && !document.querySelector("dialog[open]")) go({});
    else draw(page.shots, whole?.summary);
  }, signal);
}

async function channelScope(channel, signal) {
  const now = state();
  const listing = { listing: "LISTING_DAYS", channel, limit: 1000, time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone };
  const [channels, { days }] = await Promise.all([listChannels(signal), call("ListSources", listing, signal)]);
  if (now.has("at") && isNaN(Date.parse(now.get("at")))) throw new Error("The address does not have a time like 2026-03-04T18:30:00Z.");
  const asked = now.get("day") ?? (now.has("at") && dayOf(now.get("at")));
  const day = (!now.has("follow") && asked) || days[0]?.day;
  const span = day && daySpan(day);
  return { day, span, scope: { channel, since: span?.since, until: span?.until }, controls: channelControls({ channel, channels, day, days, span }) };
}

export async function browseView(signal) {
  const now = state();
  if (!now.has("on") && !now.has("file")) return chooser(signal);
  const own = now.has("on") ? await channelScope(now.get("on"), signal) : { scope: { source_id: now.get("file") } };
  const { scope, day } = own;
  const page = await readPage(scope, signal);
  const source = page.shots[0]?.shot.source ?? "";
  const span = own.span || fileSpan(scope.channel ? { seconds: 0, gap_seconds: 0 } : page.summary);
  const filters = { channel: scope.channel, since: scope.since, until: scope.until };
  const search = scope.channel ? { channels: [scope.channel], since: scope.since, until: scope.until } : { folders: [source] };
  const isFollowing = now.has("follow") && Boolean(own.span);

  const { list, show } = shotList(filters, isFollowing);
  list.classList.toggle("dense", now.has("dense"));
  const [glance, exports] = [element("div"), element("div")];
  let summary = page.summary;
  function draw(entries, latest) {
    const hits = entries.map(({ shot }) => shot);
    summary = latest || summary;
    show(entries);
    if (!glance.querySelector("[open], :focus")) glance.replaceChildren(...overview(span, summary, hits, filters));
    exports.replaceChildren(exportBar({ hits, search }));
  }
  draw(page.shots);
  const outage = element("p.notice.failure", { hidden: true });
  const paused = element("p.notice", { hidden: true }, "Following is paused while Export is open.");
  if (isFollowing) follow({ scope, day, draw, outage, paused }, signal);
  const asked = list.querySelectorAll(".shot")[page.asked];
  asked?.classList.add("asked");
  requestAnimationFrame(() => asked?.querySelector(".thumb").focus());
  const earlier = page.previous_cursor && turn("Earlier", page.previous_cursor, day);
  return [
    own.controls ?? fileControls(source, span),
    glance,
    notes(page.notes),
    outage,
    paused,
    exports,
    cutBar(),
    !isFollowing && earlier,
    page.shots.length ? list : empty("Nothing is indexed here", "Choose another day or time."),
    isFollowing ? earlier : page.more && turn("Later", page.next_cursor, day),
  ];
}
