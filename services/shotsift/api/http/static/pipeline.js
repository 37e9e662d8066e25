// The pipeline view: channels, throughput, lag and gaps.

import { call } from "./api.js";
import { element, empty, say, table } from "./dom.js";
import { clock, count, moment } from "./format.js";

const REFRESH_MILLISECONDS = 2000;
const RATE_SAMPLES = 15;
const GAPS_SHOWN = 20;
const STAGES = { speech: "Transcribes sound", "screen-text": "Reads text on screen", indexer: "Stores shots and their text" };
const TEXTS = { captions: "Captions", speech: "Speech", screen: "Screen text" };
const HEALTHY = ["on air", "watching"];

function describe(history) {
  const [first, last] = [history[0], history.at(-1)];
  const { status } = last;
  const rate = (shots) => {
    if (first === last) return "…";
    const added = Math.max(0, (shots(status) ?? 0) - (shots(first.status) ?? 0));
    return ((added * 60_000) / (last.time - first.time)).toFixed(0);
  };
  const tile = (name, value) => element("div", {}, element("dt.faint", {}, name), element("dd", {}, value));
  const live = new Map(status.channels.map((channel) => [channel.name, channel]));
  const names = [...new Set([...live.keys(), ...Object.keys(status.shots_by_channel)])].sort();
  const channelRow = (name) => {
    const feed = live.get(name);
    return [
      name || "No channel",
      feed ? element(HEALTHY.includes(feed.state) ? "span.good" : "span.bad", {}, feed.state) : "files",
      count(status.shots_by_channel[name] ?? 0),
      rate((then) => then.shots_by_channel[name]),
      feed?.aired_until && moment(feed.aired_until),
      feed && clock(feed.gap_seconds),
      feed && count(feed.shed_shots),
    ];
  };
  const stageRow = ({ name, lag }) => [name, count(lag), name.startsWith("extractor") ? "Scores pictures" : STAGES[name]];
  const textRow = ([kind, label]) => {
    const shots = (then) => then.shots_by_text[kind] ?? 0;
    return [label, count(shots(status)), `${Math.floor((100 * shots(status)) / status.shots)}%`, rate(shots)];
  };
  const gaps = status.channels
    .flatMap((channel) => channel.gaps.map((gap) => ({ ...gap, name: channel.name })))
    .sort((a, b) => new Date(b.start) - new Date(a.start))
    .slice(0, GAPS_SHOWN);
  const section = (title, headings, rows, otherwise) => [
    element("h2", {}, title),
    rows.length ? table(headings, rows) : element("p.faint", {}, otherwise),
  ];
  return [
    element(
      "dl.tiles",
      {},
      tile("Shots", count(status.shots)),
      tile("Shots a minute", rate((then) => then.shots)),
      tile("Channels on air", `${status.channels.filter((channel) => HEALTHY.includes(channel.state)).length} of ${live.size}`),
      tile("Messages waiting", "lag" in status ? count(status.lag) : "unknown"),
    ),
    "lag" in status ? "" : element("p.notice", {}, "Kafka does not answer. Check the brokers and SHOTSIFT_KAFKA."),
    ...(names.length
      ? section("Channels", ["Channel", "State", "Shots", "A minute", "Indexed until", "In gaps", "Shots shed"], names.map(channelRow))
      : [empty("No channels yet", "Give shotsift serve a feed's address, or a --channel-list.")]),
    ...section("Lag", ["Stage", "Messages waiting", "Job"], status.groups.map(stageRow), "No stage reports here."),
    ...section("Text", ["Kind", "Shots", "Of all", "A minute"], Number(status.shots) ? Object.entries(TEXTS).map(textRow) : [], "No shot is stored yet."),
    ...section("Latest gaps", ["Channel", "From", "Lasting", "Because"], gaps.map((gap) => [gap.name, moment(gap.start), clock(gap.seconds), gap.reason]), "No channel has a gap."),
  ];
}

export async function pipelineView(signal) {
  const view = element("div", { ariaLive: "off" });
  let history = [];
  async function refresh() {
    const status = await call("GetStatus", { brief: true }, signal);
    history = [...history, { status, time: performance.now() }].slice(-RATE_SAMPLES);
    const tables = () => [...view.querySelectorAll(".scroll")];
    const before = tables().map((node) => [node.scrollLeft, node === document.activeElement]);
    view.replaceChildren(...describe(history));
    tables().forEach((node, at) => {
      node.scrollLeft = before[at]?.[0] ?? 0;
      if (before[at]?.[1]) node.focus({ preventScroll: true });
    });
    say("");
  }
  const timer = setInterval(() => refresh().catch((error) => signal.aborted || say(error.message)), REFRESH_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(timer));
  await refresh().catch((error) => signal.aborted || say(error.message));
  return [view];
}
