// Trained concepts: saving one, and the view that lists and removes them.

import { go, state } from "./address.js";
import { call } from "./api.js";
import { button, confirmed, element, empty, formDialog, say, table } from "./dom.js";
import { count } from "./format.js";

const searchLink = (name) => element("a", { href: `?${new URLSearchParams({ q: `"${name.replaceAll('"', "")}"` })}` }, name);

/** Asks for a name, and trains the concept. Resolves to the name, or to null if the user cancels. */
export async function saveConcept(examples) {
  const input = element("input", { required: true, maxLength: 200 });
  const train = (replace) => call("TrainConcept", { name: input.value, examples, replace });
  async function accept() {
    try {
      await train(false);
    } catch (error) {
      if (error.status !== 409) throw error;
      const question = `${error.message.replace(/;[^;]*$/, "")}. Replace it? Everyone's searches and alerts for it will use yours.`;
      if (!(await confirmed(question, "Replace"))) return false;
      await train(true);
    }
  }
  const fields = [element("h2", {}, "Save as concept"), element("label", {}, "Name the new concept", input)];
  return (await formDialog(fields, { yes: "Save", accept })) ? input.value.trim() : null;
}

async function remove({ name, replaces }) {
  const outcome = replaces ? `Searches and alerts for it go back to “${replaces.name}” of the bank ${replaces.bank}.` : "Searches and alerts for it will go by its name alone.";
  if (!(await confirmed(`Remove the trained concept “${name}” for everyone? ${outcome} This cannot be undone.`, "Remove"))) return;
  await call("DeleteConcept", { name });
  go({});
  say(`Removed “${name}”.`);
}

const trainedRow = (concept) => [
  searchLink(concept.name),
  concept.replaces ? `${concept.replaces.name} (${concept.replaces.bank})` : "",
  count(concept.shots),
  button("button", "Remove", () => remove(concept), { ariaLabel: `Remove ${concept.name}` }),
];

const foundRow = ({ name, bank, synonyms, chosen }) => [searchLink(name), chosen && element("b.good", {}, "Used"), bank, synonyms.join(", ")];

function lookUp(word) {
  const input = element("input.grow", { type: "search", value: word, ariaLabel: "A word", placeholder: "A word, such as podium" });
  const form = element("form.row", {}, input, element("button", {}, "Look up"));
  form.onsubmit = (event) => (event.preventDefault(), go({ word: input.value.trim() }));
  return form;
}

export async function conceptsView(signal) {
  const word = state().get("word") ?? "";
  const find = async (request) => (await call("FindConcepts", request, signal)).concepts;
  const [trained, found] = await Promise.all([find({ trained: true }), word && find({ word })]);
  return [
    element("h2", {}, "Trained concepts"),
    trained.length
      ? element("div.wrapping", {}, table(["Name", "In place of", "Shots scored", ""], trained.map(trainedRow)))
      : element("p.faint", {}, "There are none. Mark a search's hits right and wrong, then press “Save as concept…”."),
    element("h2", {}, "What the banks have for a word"),
    lookUp(word),
    found && (found.length ? element("div.wrapping", {}, table(["Concept", "In a search", "Bank", "Synonyms"], found.map(foundRow))) : empty("No concept is near that word")),
  ];
}
