// The programme guide's dialog: upload an XMLTV file, and map or remove its channels.

import { call } from "./api.js";
import { button, confirmed, element, formDialog, notes, say } from "./dom.js";
import { count, counted, moment } from "./format.js";

// A request takes 32 MiB, and base64 adds a third.
const MOST_BYTES = 23 * 2 ** 20;
const MOST_SHOWN = 100;

async function packed(file) {
  if (!file.size) throw new Error(`${file.name} is empty.`);
  const isGzip = new Uint8Array(await file.slice(0, 2).arrayBuffer()).join() === "31,139";
  const blob = isGzip ? file : await new Response(file.stream().pipeThrough(new CompressionStream("gzip"))).blob();
  if (blob.size > MOST_BYTES) throw new Error(`${file.name} is over 23 MiB when gzipped. Split it, or use shotsift guide.`);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.lastIndexOf(",") + 1));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

function uploader(changed) {
  const file = element("input", { type: "file", accept: ".xml,.gz,.xmltv" });
  const language = element("input", { size: 9, placeholder: "The first" });
  const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zone = element("select", {}, element("option", { value: "" }, "UTC"), here !== "UTC" && element("option", {}, here));
  async function upload() {
    if (!file.files.length) throw new Error("Choose an XMLTV file first.");
    const request = { content: await packed(file.files[0]), language: language.value, time_zone: zone.value };
    const answer = await call("ImportGuide", request);
    file.value = "";
    await changed(`Took ${counted(answer.programmes, "programme")}.`, answer.notes);
  }
  const labelled = Object.entries({ "XMLTV file": file, "Language, such as de": language, "Times without an offset": zone });
  return element("div.upload", {}, labelled.map((parts) => element("label", {}, parts)), button("button.primary", "Upload", upload));
}

function entry(channel, changed) {
  const name = channel.display_names[0] ?? channel.id;
  async function map() {
    const input = element("input", { required: !channel.channels.length, value: channel.channels[0] ?? "" });
    const mappings = () => (input.value ? [{ guide_channel: channel.id, channel: input.value }] : channel.channels.map((own) => ({ channel: own })));
    const accept = () => call("ImportGuide", { mappings: mappings() });
    const question = `Which of your channels is ${name}?${input.required ? "" : " Leave it empty to end a mapping."}`;
    if (await formDialog(element("label", {}, question, input), { yes: "Map", accept })) await changed("");
  }
  async function remove() {
    if (!(await confirmed(`Remove the ${counted(channel.programmes, "programme")} of ${name}, for everyone?`, "Remove"))) return;
    await call("RemoveGuide", { channels: [channel.id] });
    await changed(`Removed ${name}.`);
  }
  const period = channel.since ? `, ${moment(channel.since)} to ${moment(channel.until)}` : "";
  const about = element("div.faint", {}, `${channel.id}: ${counted(channel.programmes, "programme")}${period}`);
  const use = channel.channels.length ? element("span.good", {}, `gives titles to ${channel.channels.join(", ")}`) : element("span.faint", {}, "is not in use");
  return element(
    "li",
    {},
    element("div.grow", {}, element("b", {}, name), " ", use, about),
    button("button", "Map", map, { ariaLabel: `Map ${name}` }),
    button("button", "Remove", remove, { ariaLabel: `Remove ${name}` }),
  );
}

async function showGuide() {
  const failure = element("p.notice.failure", { hidden: true, role: "alert" });
  const outcome = element("div", { role: "status" });
  const filter = element("input", { type: "search", placeholder: "Find a channel", ariaLabel: "Find a channel", oninput: () => draw() });
  const list = element("div");
  let channels = [];

  function draw() {
    const wanted = filter.value.toLowerCase();
    const some = channels.filter((c) => [c.id, ...c.display_names, ...c.channels].join("\n").toLowerCase().includes(wanted));
    filter.hidden = channels.length <= 10 && !wanted;
    const shown = element("ul.listed", {}, some.slice(0, MOST_SHOWN).map((channel) => entry(channel, changed)));
    const rest = some.length > MOST_SHOWN ? `And ${count(some.length - MOST_SHOWN)} more.` : "";
    list.replaceChildren(shown, element("p.faint", {}, channels.length ? rest : "There is no guide yet."));
  }

  async function changed(text, said = []) {
    const stored = await call("ListGuide", {});
    channels = stored.channels.toSorted((a, b) => !a.channels.length - !b.channels.length);
    say("", failure);
    outcome.replaceChildren(text, notes([...new Set([...said, ...stored.notes])]));
    draw();
  }

  await changed("");
  const close = element("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const about = element("p.faint", {}, "An XMLTV guide gives shots their programme's title. A later guide replaces what it overlaps.");
  const head = element("div.row", {}, element("h2.grow", {}, "Programme guide"), close);
  const dialog = element("dialog.guide", { ariaLabel: "Programme guide", onclose: () => dialog.remove() }, head, about, uploader(changed), failure, outcome, filter, list);
  document.body.append(dialog);
  dialog.showModal();
}

export const guideButton = () => button("button", "Programme guide", showGuide);
