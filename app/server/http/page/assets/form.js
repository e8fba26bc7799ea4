// The request: built from a catalogue entry and its fields, or given as text.

import { byId, element, hint } from "./dom.js";
import { read } from "./fields.js";
import { recall, remember } from "./memory.js";

const LARGEST_EDITABLE_FILE = 200_000; // bytes; a text area is slow beyond this
const OPTIONS = ["target", "epsilon", "delta", "time_limit", "exhaustive"];
const form = byId("request-form");
// What was typed, for every entry that was shown: its fields' values by their ids.
const draft = { origin: "catalog", entry: null, typed: {}, options: {}, ...recall("draft") };
let entries = new Map();
let largeFile = null;
let replaced = null; // the text that a file or a link took the place of

const entryFields = () => [...byId("parameters").querySelectorAll("[data-kind]"), byId("horizon")];
const property = (input) => (input.type === "checkbox" ? "checked" : "value");
const valuesOf = (inputs) => Object.fromEntries(inputs.map((i) => [i.id, i[property(i)]]));

function fill(values = {}) {
  for (const [id, value] of Object.entries(values))
    if (byId(id)) byId(id)[property(byId(id))] = Array.isArray(value) ? listed(id, value) : value;
}

const listed = (id, values) => values.join(byId(id).dataset.kind === "map" ? "\n" : ", ");

function keepDraft() {
  draft.options = valuesOf(OPTIONS.map(byId));
  if (entries.size) draft.typed[draft.entry] = valuesOf(entryFields());
  remember("draft", draft);
  remember("text", byId("request").value);
  showHorizon();
}

export function showCatalog(catalog) {
  entries = new Map(catalog.map((entry) => [entry.name, entry]));
  byId("entry").replaceChildren(...catalog.map(({ name }) => new Option(name)));
  showEntry(entries.has(draft.entry) ? draft.entry : catalog[0].name);
}

// Text goes to the server as it was written, so that the server's messages point into it.
export async function requestText() {
  if (draft.origin === "own") return largeFile ? readAgain(largeFile) : byId("request").value;
  const names = Object.keys(entries.get(draft.entry).parameter_help);
  return JSON.stringify({
    mdp: {
      catalog: draft.entry,
      parameters: Object.fromEntries(names.map((name) => [name, read(byId(`parameter-${name}`))])),
      horizon: read(byId("horizon")),
    },
    ...Object.fromEntries(OPTIONS.map((name) => [name, read(byId(name))])),
  });
}

// Browsers refuse to read a file that has changed since it was chosen.
const readAgain = (file) =>
  file.text().catch(() => {
    throw new Error(`${file.name} has changed or moved since it was opened. Open it again.`);
  });

function showEntry(name) {
  const entry = entries.get(name);
  byId("entry").value = draft.entry = name;
  byId("entry-description").textContent = entry.description;
  byId("entry-source").textContent = entry.source;
  byId("parameters").replaceChildren(
    ...Object.entries(entry.parameter_help).map(([name, help]) =>
      field(name, help, entry.parameters[name]),
    ),
  );
  fill({ horizon: "", ...draft.typed[name] });
  keepDraft();
}

// The default horizon is known here only for the default parameters.
function showHorizon() {
  const changed = entryFields().some((i) => i.dataset.usual && i.dataset.usual !== usual(i));
  byId("horizon").placeholder = (!changed && entries.get(draft.entry)?.horizon) || "automatic";
}

const usual = (input) => JSON.stringify(input[property(input)] || input.placeholder || "");

function field(name, { kind, description, choices }, value) {
  const id = `parameter-${name}`;
  const input = Object.assign(control(kind, choices, value), { id });
  Object.assign(input.dataset, { kind, usual: usual(input) });
  input.setAttribute("aria-describedby", `${id}-hint`);
  return element(
    "div",
    { className: ["map", "numbers", "choice"].includes(kind) ? "wide" : "" },
    element("label", { htmlFor: id }, name),
    input,
    Object.assign(hint(description), { id: `${id}-hint` }),
  );
}

function control(kind, choices, value) {
  if (kind === "boolean") return element("input", { type: "checkbox", checked: value });
  if (kind === "choice")
    return element(
      "select",
      {},
      choices.map((c) => new Option(c, c, c === value, c === value)),
    );
  const shown = { value: value ?? "", placeholder: value ?? "" };
  if (kind === "map")
    return element("textarea", { ...shown, rows: 6, wrap: "off", spellcheck: false });
  return element("input", shown);
}

function showOrigin(origin) {
  form.elements.origin.value = draft.origin = origin;
  byId("catalog-fields").hidden = origin !== "catalog";
  byId("own-fields").hidden = origin !== "own";
}

export function useText(text, name = "", file = null) {
  const typed = byId("request").value;
  if (typed.trim() && typed !== text) replaced = typed;
  byId("undo").hidden = replaced === null;
  largeFile = file;
  byId("request").value = text;
  byId("file-name").textContent = name;
  showOrigin("own");
  keepDraft();
  byId("run").focus();
}

// A link's request goes into the catalogue's fields, if they can hold exactly that request.
export async function useLinked(text) {
  const before = structuredClone(draft);
  try {
    const { mdp, ...options } = JSON.parse(text);
    const parameters = Object.entries(mdp.parameters).map(([name, v]) => [`parameter-${name}`, v]);
    delete draft.typed[mdp.catalog];
    showOrigin("catalog");
    showEntry(mdp.catalog);
    fill(Object.fromEntries(entryFields().map(({ id }) => [id, ""])));
    fill(Object.fromEntries([...parameters, ...OPTIONS.map((id) => [id, options[id] ?? ""])]));
    fill({ horizon: mdp.horizon ?? "" });
    if ((await requestText()) === text) return keepDraft();
  } catch {
    // It is no request of the catalogue's form.
  }
  Object.assign(draft, before);
  fill(before.options);
  showEntry(before.entry);
  useText(text);
}

// What is no request leaves the form as it was.
export async function useFile(file) {
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read as a file.`);
  });
  const refusal = (why) =>
    new Error(
      `${file.name} is not a JSON request: ${why}. The page reads JSON only; the command ` +
        "phistar analyze also reads .npz, .mat and .csv.",
    );
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw refusal("it is not UTF-8 text");
  }
  if (!text.trimStart().startsWith("{")) throw refusal("it does not begin with {");
  if (file.size <= LARGEST_EDITABLE_FILE) useText(text, file.name);
  else useText("", `${file.name} is too large to show, and will be sent as it is.`, file);
}

showOrigin(draft.origin);
fill({ ...draft.options, request: recall("text") ?? "" });

form.addEventListener("input", ({ target }) => {
  if (target.id === "entry") return showEntry(target.value);
  if (target.name === "origin") showOrigin(target.value);
  if (target.id === "request") {
    largeFile = null;
    byId("file-name").textContent = "";
  }
  target.removeAttribute("aria-invalid");
  keepDraft();
});
byId("undo").addEventListener("click", () => useText(replaced));
