// The request: a catalogue entry, a text or a file, with the fields that were filled in.

import { call } from "./api.js";
import { byId } from "./dom.js";
import { field, fieldsIn, fill, readAll, typedIn } from "./fields.js";
import { recall, recallFile, remember, rememberFile } from "./memory.js";

const LARGEST_EDITABLE_FILE = 200_000; // bytes; a text area is slow beyond this
const form = byId("request-form");
let entries = new Map();
let controls = {}; // by origin
let groups = { parameters: [], mdp: [], options: [] }; // the inputs that are shown
// `typed` holds each group's values, for every entry and origin that was shown.
let draft = {
  origin: "catalog",
  entry: null,
  typed: {},
  text: "",
  fileName: "",
  ...recall("form"),
};
let file = recallFile(); // one that is not in the text area
let replaced = recall("replaced"); // the draft that a file or a link took the place of
let replacedFile = null;

// The options stay as the entry changes.
function keyOf(group) {
  const perEntry = draft.origin === "catalog" && group !== "options";
  return `${perEntry ? draft.entry : draft.origin} ${group}`;
}

function keep() {
  for (const [group, inputs] of Object.entries(groups))
    if (inputs.length) draft.typed[keyOf(group)] = typedIn(inputs);
  remember("form", draft) || remember("form", { ...draft, text: "", fileName: "The request" });
  // The default horizon is known here only for the default parameters.
  const entry = draft.origin === "catalog" && entries.get(draft.entry);
  const isUsual = (input) =>
    input.type === "checkbox"
      ? input.checked === input.defaultChecked
      : ["", input.placeholder, entry.parameters[input.name]].includes(input.value);
  if (entry)
    byId("horizon").placeholder = groups.parameters.every(isUsual) ? entry.horizon : "automatic";
}

function show() {
  const { origin, text, fileName } = draft;
  form.elements.origin.value = origin;
  for (const part of form.querySelectorAll("[data-origins]"))
    part.hidden = !part.dataset.origins.includes(origin);
  byId("request").value = text;
  const isLost = fileName && !file && !text;
  byId("file-name").textContent = isLost
    ? `${fileName} could not be kept across the reload. Open it again.`
    : fileName;
  byId("undo").hidden = !replaced;
  if (entries.size) showFields(origin === "catalog" ? entries.get(draft.entry) : null);
  keep();
  form.dispatchEvent(new Event("shown"));
}

function showFields(entry) {
  for (const id of ["parameters", "options", "more-options"]) byId(id).replaceChildren();
  const add = (place, prefix, control) =>
    fieldsIn(byId(place).appendChild(field(prefix, control)))[0];
  const addOption = (control) => add(control.folded ? "more-options" : "options", "", control);
  const { mdp = [], options } = controls[draft.origin];
  groups = {
    parameters: Object.entries(entry?.parameter_help ?? {}).map(([name, help]) =>
      add("parameters", "parameter-", { name, ...help, default: entry.parameters[name] }),
    ),
    mdp: mdp.map(addOption),
    options: options.map(addOption),
  };
  for (const [group, inputs] of Object.entries(groups))
    fill(inputs, draft.typed[keyOf(group)] ?? (group === "parameters" ? entry?.parameters : {}));
  if (!entry) return;
  byId("entry").value = entry.name;
  byId("entry-description").textContent = entry.description;
  byId("entry-source").textContent = entry.source;
}

export function showForm(catalog, described) {
  controls = described;
  entries = new Map(catalog.map((entry) => [entry.name, entry]));
  byId("entry").replaceChildren(...catalog.map(({ name }) => new Option(name)));
  if (!entries.has(draft.entry)) draft.entry = catalog[0].name;
  show();
}

export async function requestText() {
  const { origin, entry, text, fileName } = draft;
  const [mdp, options] = [readAll(groups.mdp), readAll(groups.options)];
  if (origin === "catalog") {
    const parameters = readAll(groups.parameters);
    return JSON.stringify({ mdp: { catalog: entry, parameters, ...mdp }, ...options });
  }
  const fields = JSON.stringify({ mdp, ...options });
  // A whole request goes to the server as it was written.
  if (origin === "own" && fields === '{"mdp":{}}' && text.includes('"mdp"')) return text;
  if (!file && (origin === "log" || !text.trim())) throw new Error("Open a file first.");
  const query = new URLSearchParams({ origin, name: file ? fileName : "text.json", fields });
  return (await call("POST", `v1/view/request?${query}`, file ?? text)).text();
}

// Every change that the user did not type goes through here, so that Undo can take it back.
function replace(changed, newFile = null) {
  [replaced, replacedFile, draft, file] = [draft, file, changed, newFile];
  remember("replaced", replaced);
  rememberFile(file);
  show();
}

// A request's own values must not give way to those that were typed for another.
function withRequest(text, fileName) {
  const origin = draft.origin === "log" && !text ? "log" : "own";
  const typed = { ...draft.typed, "own mdp": {}, "own options": {} };
  return { ...draft, origin, typed, text, fileName };
}

export function useText(text, fileName = "") {
  replace(withRequest(text, fileName));
  byId("run").focus();
}

export async function useFile(opened) {
  const bytes = await opened.arrayBuffer().catch(() => {
    throw new Error(`${opened.name} cannot be read as a file.`);
  });
  const text = bytes.byteLength <= LARGEST_EDITABLE_FILE ? new TextDecoder().decode(bytes) : "";
  if (text.trimStart().startsWith("{") && !text.includes("\ufffd"))
    return useText(text, opened.name);
  replace(withRequest("", opened.name), new Blob([bytes]));
  byId("run").focus();
  if (draft.origin === "own") await requestText(); // which says at once what is wrong or missing
}

// A link's request goes into the catalogue's fields, if they can hold exactly that request.
export async function useLinked(text) {
  useText(text);
  const asText = draft;
  try {
    const { mdp, ...options } = JSON.parse(text);
    const { catalog: entry, parameters, ...fields } = mdp;
    const given = { ...entries.get(entry).parameters, ...parameters };
    const typed = { [`${entry} parameters`]: given, [`${entry} mdp`]: fields };
    const all = { ...replaced.typed, ...typed, "catalog options": options };
    draft = { ...replaced, origin: "catalog", entry, typed: all };
    show();
    if ((await requestText()) === text) return;
  } catch {
    // It is no request of the catalogue's form.
  }
  draft = asText;
  show();
}

form.addEventListener("input", ({ target }) => {
  target.removeAttribute("aria-invalid");
  if (["entry", "origin"].includes(target.name)) {
    draft[target.name] = target.value;
    return show();
  }
  if (target.id === "request") {
    if (file) rememberFile((file = null));
    draft.text = target.value;
    draft.fileName = byId("file-name").textContent = "";
  }
  keep();
});
byId("undo").addEventListener("click", () => replace(replaced, replacedFile));
show();
