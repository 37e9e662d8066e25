// The form that asks for a file, a folder or a live channel.

import { call } from "./api.js";
import { element, formDialog, say } from "./dom.js";
import { localTime } from "./format.js";

const KINDS = { FILES: "A file or a folder", WATCHED_FOLDER: "A folder to watch", FEED: "A live channel" };
const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** `earlier` is a request whose values the form starts with. */
export function askForSource({ allowed_folders: folders, allowed_hosts: hosts }, earlier = {}) {
  const kinds = Object.keys(KINDS).filter((name) => (name === "FEED" ? hosts : folders).length);
  const kind = element("select", {}, kinds.map((value) => element("option", { value, selected: value === earlier.kind }, KINDS[value])));
  const fields = [];
  /** Gives a function that reads the field. A hidden one reads as empty. */
  function field(label, shownFor, properties, hint) {
    const input = element("input", { spellcheck: false, autocomplete: "off", ...properties });
    fields.push({ input, shownFor, nodes: [element("label", {}, label, input), hint && element("p.hint.faint", {}, hint)].filter(Boolean) });
    return () => (input.disabled ? "" : input.value.trim());
  }
  const onDisk = ["FILES", "WATCHED_FOLDER"];
  const firstPath = earlier.kind === "FEED" ? "" : (earlier.source ?? (folders.length === 1 ? folders[0].replace(/\/?$/, "/") : ""));
  const path = field("Path on the server", onDisk, { required: true, value: firstPath }, `In ${folders.join(", ")}`);
  const address = field("Address", ["FEED"], { required: true, placeholder: "https://host/live.m3u8" }, `On ${hosts.join(", ")}`);
  const channel = field("Channel", kinds, { value: earlier.channel ?? "" });
  const firstTime = localTime(earlier.aired_at).slice(0, 19);
  const time = field("Air time", ["FILES"], { type: "datetime-local", step: 1, value: firstTime }, `Of one file's first frame, in ${ZONE} time`);
  const pattern = field("Name pattern", onDisk, { placeholder: "{channel}_%Y%m%d_%H%M%S", value: earlier.name_pattern ?? "" }, "Reads the channel and air time from each file's path");
  const zone = field("Time zone of the names", onDisk, { placeholder: "The server's", value: earlier.name_zone ?? "" });
  const programme = field("Programmes of a multiplex", kinds, { placeholder: "Numbers, names or all", value: earlier.programme ?? "" });

  kind.onchange = () => {
    for (const { input, shownFor, nodes } of fields) {
      input.disabled = !shownFor.includes(kind.value);
      for (const node of nodes) node.hidden = input.disabled;
    }
  };
  kind.onchange();

  async function accept() {
    if (kind.value !== "FEED" && !path().startsWith("/")) throw new Error("Give the whole path, from its first /.");
    const request = { channel: channel(), name_pattern: pattern(), name_zone: zone(), programme: programme(), watch: kind.value === "WATCHED_FOLDER" };
    Object.assign(request, kind.value === "FEED" ? { address: address() } : { path: path() });
    // The field cannot tell the two autumn hours apart, so an unchanged time is kept as it was.
    if (time()) request.aired_at = +new Date(time()) === +new Date(firstTime) ? earlier.aired_at : new Date(time()).toISOString();
    const { was_under_way } = await call("AddSource", request);
    say(was_under_way ? "That is already under way." : "");
  }
  const nodes = [element("h2", {}, "Add a source"), element("label", {}, "Kind", kind), ...fields.flatMap((each) => each.nodes)];
  return formDialog(nodes, { yes: "Add", accept });
}
