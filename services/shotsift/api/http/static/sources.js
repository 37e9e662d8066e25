// The sources view: what was asked for, how far it has got, and what is allowed.

import { call } from "./api.js";
import { button, confirmed, element, empty, formDialog, notes, say } from "./dom.js";
import { count, counted, moment } from "./format.js";
import { guideButton } from "./guide.js";
import { onStatus } from "./health.js";
import { askForSource } from "./sources_form.js";

const KINDS = { FILES: "Files", WATCHED_FOLDER: "Watched folder", FEED: "Live channel" };
const STATES = { WAITING: "waiting for a segmenter", DONE: "done", FAILED: "failed", STOPPING: "stopping", STOPPED: "stopped" };
const ROWS_SHOWN = 50;

const isOpen = (intake) => ["WAITING", "RUNNING"].includes(intake.state);
const nameOf = (intake) => (intake.kind === "FEED" ? intake.channel : intake.source);

/** Erases a target's shots, once the user has agreed to their number. */
async function erase(target, name) {
  const request = { ...target, action: "ERASE" };
  const { shots, sources } = await call("RemoveSource", { ...request, dry_run: true });
  const question = `Remove ${counted(shots, "shot")} in ${counted(sources, "source")} of ${name} from the index? This cannot be undone. Video files stay where they are.`;
  if (!(await confirmed(question, `Remove ${counted(shots, "shot")}`))) return false;
  const gone = await call("RemoveSource", { ...request, max_shots: shots });
  say(`Removed ${counted(gone.shots, "shot")} of ${name}.`);
}

function askWhatToErase() {
  const input = element("input", { required: true, spellcheck: false });
  const accept = () => {
    const name = input.value.trim();
    return erase(name.startsWith("/") ? { path: name } : { channel: name }, name);
  };
  return formDialog([element("h2", {}, "Remove shots"), element("label", {}, "Channel, or path on the server", input)], { yes: "Count shots", accept });
}

function actions(intake, allowsRemoval, act) {
  const { id } = intake;
  if (!id) return [element("span.faint", {}, "Set by the operator")];
  const stop = async () => {
    const question = `Stop reading ${nameOf(intake)}? Its shots stay. What airs from now on is missed, and starting again needs its address.`;
    if (intake.kind !== "FEED" || (await confirmed(question, "Stop"))) await call("RemoveSource", { id, action: "STOP" });
  };
  if (isOpen(intake)) return [act("Stop", stop)];
  if (intake.state === "STOPPING") return [];
  return [
    act("Add again…", (allowed) => askForSource(allowed, intake)),
    allowsRemoval && act("Remove shots…", () => erase({ id }, nameOf(intake))),
    act("Dismiss", () => call("RemoveSource", { id, action: "FORGET" }), { title: "Take it off this list. Its shots stay" }),
  ];
}

function summary(intake) {
  const isRunning = intake.state === "RUNNING";
  const isPartly = intake.state === "FAILED" && Number(intake.shots) > 0;
  const state = isRunning ? intake.activity || "starting" : isPartly ? "partly failed" : STATES[intake.state];
  const isBad = intake.state === "FAILED" || state === "trying again";
  const facts = [
    KINDS[intake.kind],
    intake.kind === "FEED" ? intake.source : intake.channel && `channel ${intake.channel}`,
    intake.aired_at && `aired ${moment(intake.aired_at)}`,
    intake.name_pattern,
    intake.files > 0 && counted(intake.files, "file"),
    (intake.id || intake.kind === "FEED") && counted(intake.shots, "shot"),
  ];
  const earlier = intake.failures - intake.problems.length;
  const problems = [...intake.problems, ...(earlier > 0 ? [`${count(earlier)} more are in the segmenter's log.`] : [])];
  return [
    element("h3", {}, nameOf(intake)),
    element("p", {}, element(isBad ? "b.bad" : isRunning || intake.state === "DONE" ? "b.good" : "b", {}, state), element("span.faint", {}, ` · ${facts.filter(Boolean).join(" · ")}`)),
    isRunning && intake.kind === "FILES" && element("progress", { value: intake.progress, ariaLabel: "Read so far" }),
    problems.length > 0 && element("div.problems", {}, notes(problems)),
    intake.notes.length > 0 && notes(intake.notes),
  ].filter(Boolean);
}

function allowance({ allowed_folders, allowed_hosts, allows_removal }) {
  const entry = (name, values, flag) => [element("dt.faint", {}, name), element("dd", {}, values.join(", ") || `None. The operator can set ${flag}.`)];
  const removal = allows_removal ? ["Of shots from these folders and hosts"] : [];
  return [...entry("Folders", allowed_folders, "--allow-folders"), ...entry("Hosts", allowed_hosts, "--allow-hosts"), ...entry("Removal", removal, "--allow-removal")];
}

export async function sourcesView(signal) {
  let [found, shown, asked] = [null, ROWS_SHOWN, 0];
  const rows = new Map();
  const [list, allowed, vacancy] = [element("ul.intakes"), element("dl.allowance"), element("div")];
  const act = (label, action, properties, tag = "button") => button(tag, label, async () => (await action(found), refresh()), properties);
  const add = act("Add a source…", askForSource, {}, "button.primary");
  const remove = act("Remove by channel or path…", askWhatToErase);
  const more = act("Show more", () => (shown += ROWS_SHOWN));

  /** Changes only what is new, so that the focus, a selection and a click in progress all last. */
  function fill(node, state, make) {
    if (node.dataset.state !== (state = JSON.stringify(state))) node.replaceChildren(...make().filter(Boolean));
    node.dataset.state = state;
  }

  function draw() {
    const isLive = (intake) => intake.kind !== "FILES" && isOpen(intake);
    const intakes = found.intakes.filter((intake, at) => at < shown || isLive(intake));
    const keys = intakes.map((intake) => intake.id || ` ${nameOf(intake)}`);
    for (const [key, row] of rows) if (!keys.includes(key)) row.remove(), rows.delete(key);
    intakes.forEach((intake, at) => {
      const row = rows.get(keys[at]) ?? element("li", {}, element("div"), element("div.row"));
      rows.set(keys[at], row);
      if (list.children[at] !== row) list.insertBefore(row, list.children[at] ?? null);
      fill(row.firstChild, intake, () => summary(intake));
      fill(row.lastChild, [isOpen(intake) || intake.state, found.allows_removal], () => actions(intake, found.allows_removal, act));
    });
    add.disabled = !(found.allowed_folders.length || found.allowed_hosts.length);
    remove.hidden = !found.allows_removal;
    more.hidden = intakes.length === found.intakes.length;
    const advice = add.disabled ? "Nothing can be added here until the operator allows a folder or a host." : "Add a file, a folder or a live channel.";
    fill(vacancy, [keys.length, advice], () => (keys.length ? [] : [empty("Nothing has been asked for", advice)]));
    fill(allowed, { ...found, intakes: null }, () => allowance(found));
  }

  async function refresh() {
    const turn = ++asked;
    const answer = await call("ListIntake", {}, signal);
    if (turn === asked || !found) (found = answer), draw();
  }

  await refresh();
  // The page's banner tells of a server that does not answer.
  onStatus(() => refresh().catch(() => {}), signal);
  return [element("div", { ariaLive: "off" }, element("div.row", {}, add, guideButton(), remove), list, vacancy, more, element("h2", {}, "What the operator allows"), allowed)];
}
