// The pipeline view: channels, throughput, lag and gaps. Its link counts the channels that are down.

import { $, element, empty, table } from "./dom.js";
import { clock, count, counted, moment, recent } from "./format.js";
import { onOutage, onStatus } from "./health.js";

const RATE_SAMPLES = 15;
const GAPS_SHOWN = 20;
const STAGES = { speech: "Transcribes sound", "screen-text": "Reads text on screen", indexer: "Stores shots and their text" };
const TEXTS = { captions: "Captions", speech: "Speech", screen: "Screen text" };

const section = (title, headings, rows, otherwise) => [
  element("h2", {}, title),
  rows.length ? table(headings, rows) : element("p.faint", {}, otherwise),
];
const downSince = (feed) => (feed.down_since ? `down since ${recent(feed.down_since)}` : "down");

function tiles(status, rate) {
  const tile = (name, value, tone = "") => element("div", {}, element("dt.faint", {}, name), element(`dd${tone}`, {}, value));
  const up = status.channels.filter((feed) => !feed.down).length;
  return element(
    "dl.tiles",
    {},
    tile("Shots", count(status.shots)),
    tile("Shots a minute", rate((then) => then.shots)),
    tile("Channels on air", `${up} of ${status.channels.length}`, up < status.channels.length ? ".bad" : ""),
    tile("Messages waiting", "lag" in status ? count(status.lag) : "unknown"),
  );
}

function channels(status, rate, isStale) {
  const live = new Map(status.channels.map((feed) => [feed.name, feed]));
  const feeds = status.channels.toSorted((a, b) => b.down - a.down).map(({ name }) => name);
  const names = [...new Set([...feeds, ...Object.keys(status.shots_by_channel).sort()])];
  if (!names.length) return empty("No channels yet", "Add one under Sources, or give shotsift serve a feed's address.");
  const state = (feed) => {
    if (isStale) return "unknown";
    return feed.down ? element("div", {}, element("b.bad", {}, downSince(feed)), element("div.faint", {}, feed.state)) : element("span.good", {}, feed.state);
  };
  const row = (name, feed = live.get(name)) => [
    name || "No channel",
    feed ? state(feed) : "files",
    count(status.shots_by_channel[name] ?? 0),
    rate((then) => then.shots_by_channel[name]),
    feed?.aired_until && moment(feed.aired_until),
    feed && clock(feed.gap_seconds + (feed.ongoing_gap?.seconds ?? 0)),
    feed && count(feed.shed_shots),
  ];
  return section("Channels", ["Channel", "State", "Shots", "A minute", "Indexed until", "In gaps", "Shots shed"], names.map((name) => row(name)));
}

function gaps(status, isStale) {
  const rows = status.channels
    .flatMap(({ name, gaps, ongoing_gap }) => gaps.concat(ongoing_gap ?? []).map((gap) => ({ ...gap, name })))
    .sort((a, b) => b.ongoing - a.ongoing || new Date(b.start) - new Date(a.start))
    .slice(0, GAPS_SHOWN)
    .map((gap) => [gap.name, moment(gap.start), gap.ongoing ? element("b.bad", {}, `${clock(gap.seconds)} so far`) : clock(gap.seconds), gap.reason]);
  // A channel that was never on air has no time from which its gap could count.
  const unstarted = status.channels.filter((feed) => feed.down && !feed.ongoing_gap);
  rows.unshift(...unstarted.map((feed) => [feed.name, "its start", element("b.bad", {}, "until now"), feed.state]));
  return section("Latest gaps", ["Channel", "From", "Lasting", "Because"], rows, isStale ? "Unknown until the server answers." : "No channel has a gap.");
}

function describe(history, staleSince) {
  const [first, last] = [history[0], history.at(-1)];
  const { status } = last;
  const rate = (shots) => {
    if (staleSince || last.time - first.time < 1000) return "…";
    const added = Math.max(0, (shots(status) ?? 0) - (shots(first.status) ?? 0));
    return ((added * 60_000) / (last.time - first.time)).toFixed(0);
  };
  const stageRow = ({ name, lag }) => [name, count(lag), name.startsWith("extractor") ? "Scores pictures" : STAGES[name]];
  const textRow = ([kind, label]) => {
    const shots = (then) => then.shots_by_text[kind] ?? 0;
    return [label, count(shots(status)), `${Math.floor((100 * shots(status)) / status.shots)}%`, rate(shots)];
  };
  const warning = (text) => element("p.notice.failure", {}, text);
  return [
    staleSince && element("p.notice", {}, `These figures are from before ${recent(staleSince)}.`),
    tiles(status, rate),
    !("lag" in status) && warning("Kafka does not answer. Check the brokers and SHOTSIFT_KAFKA."),
    status.damaged_files && warning(`The index has ${counted(status.damaged_files, "damaged file")}. Run shotsift verify --repair.`),
    channels(status, rate, staleSince),
    gaps(status, staleSince),
    section("Lag", ["Stage", "Messages waiting", "Job"], status.groups.map(stageRow), "No stage reports here."),
    section("Text", ["Kind", "Shots", "Of all", "A minute"], Number(status.shots) ? Object.entries(TEXTS).map(textRow) : [], "No shot is stored yet."),
  ];
}

export async function pipelineView(signal) {
  const view = element("div.pipeline", {}, element("p.faint", {}, "Waiting for the server…"));
  let history = [];
  let staleSince = null;
  function draw() {
    if (!history.length) return;
    const tables = () => [...view.querySelectorAll(".scroll")];
    const before = tables().map((node) => [node.scrollLeft, node === document.activeElement]);
    view.classList.toggle("stale", Boolean(staleSince));
    view.replaceChildren(...describe(history, staleSince).flat().filter(Boolean));
    tables().forEach((node, at) => {
      node.scrollLeft = before[at]?.[0] ?? 0;
      if (before[at]?.[1]) node.focus({ preventScroll: true });
    });
  }
  onStatus((status) => {
    history = [...history, { status, time: performance.now() }].slice(-RATE_SAMPLES);
    draw();
  }, signal);
  onOutage((since) => {
    staleSince = since;
    draw();
  }, signal);
  return [view];
}

onStatus(({ channels }) => {
  const down = channels.filter((feed) => feed.down);
  const title = down.map((feed) => `${feed.name} is ${downSince(feed)}`).join("\n");
  Object.assign($("#channels-down"), { textContent: `${down.length} down`, hidden: !down.length, title });
});
