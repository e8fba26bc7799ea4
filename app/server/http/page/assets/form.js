// The request: built from a catalogue entry and its fields, or pasted, or read from a file.

import { byId, element, hint } from "./dom.js";

const LARGEST_EDITABLE_FILE = 200_000; // bytes; a text area is slow beyond this
const OPTIONS = ["target", "epsilon", "delta", "time_limit", "exhaustive"];
const form = byId("request-form");
let entries = new Map();
let largeFile = null;

export function showCatalog(catalog) {
  entries = new Map(catalog.map((entry) => [entry.name, entry]));
  byId("entry").replaceChildren(...catalog.map(({ name }) => new Option(name)));
  showEntry();
}

// Text goes to the server as it was written, so that the server's messages point into it.
export async function requestText() {
  if (form.elements.origin.value === "own")
    return largeFile ? largeFile.text() : byId("request").value;
  const entry = entries.get(byId("entry").value);
  const parameters = Object.entries(entry.parameter_help).map(([name, { kind }]) => [
    name,
    read(byId(`parameter-${name}`), kind),
  ]);
  return JSON.stringify({
    mdp: {
      catalog: entry.name,
      parameters: Object.fromEntries(parameters),
      horizon: read(byId("horizon")),
    },
    ...Object.fromEntries(OPTIONS.map((name) => [name, read(byId(name))])),
  });
}

// An empty field is left out. What is no number is sent as text, for the server to refuse by name.
function read(input, kind) {
  if (input.type === "checkbox") return input.checked;
  const text = input.value.trim();
  const number = (word) => (Number.isFinite(Number(word)) ? Number(word) : word);
  if (!text) return undefined;
  if (kind === "map") return text;
  return kind === "numbers"
    ? text
        .split(/[\s,[\]]+/)
        .filter(Boolean)
        .map(number)
    : number(text);
}

function showEntry() {
  const entry = entries.get(byId("entry").value);
  byId("entry-description").textContent = entry.description;
  byId("entry-source").textContent = entry.source;
  byId("parameters").replaceChildren(
    ...Object.entries(entry.parameter_help).map(([name, help]) =>
      field(name, help, entry.parameters[name]),
    ),
  );
  byId("horizon").value = "";
}

function field(name, { kind, description, choices }, value) {
  const id = `parameter-${name}`;
  const input = Object.assign(control(kind, choices, value), { id });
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
  if (kind === "map")
    return element("textarea", { value: value ?? "", rows: 4, spellcheck: false });
  return element("input", { value: value ?? "" });
}

function showOrigin(origin) {
  form.elements.origin.value = origin;
  byId("catalog-fields").hidden = origin !== "catalog";
  byId("own-fields").hidden = origin !== "own";
}

function useText(text, name = "") {
  largeFile = null;
  byId("request").value = text;
  byId("file-name").textContent = name;
  showOrigin("own");
}

async function useFile(file) {
  if (file.size <= LARGEST_EDITABLE_FILE) {
    useText(await file.text(), file.name);
  } else {
    useText("", `${file.name} is too large to show, and will be sent as it is.`);
    largeFile = file;
  }
  byId("run").focus();
}

function open(file) {
  byId("error").textContent = "";
  useFile(file).catch(() => (byId("error").textContent = `${file.name} cannot be read as a file.`));
}

byId("entry").addEventListener("change", showEntry);
form.querySelector(".switch").addEventListener("change", (event) => showOrigin(event.target.value));
showOrigin(form.elements.origin.value); // a browser may restore the choice on reload

byId("request").addEventListener("input", () => {
  largeFile = null;
  byId("file-name").textContent = "";
});
byId("choose-file").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => {
  if (target.files.length) open(target.files[0]);
  target.value = ""; // so that the same file can be opened again
});

document.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text/plain");
  if (event.target.matches?.("input:not([type=radio]), textarea") || !text.trim().startsWith("{"))
    return;
  useText(text);
  byId("run").focus();
});
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dropping"));
document.addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  open(event.dataTransfer.files[0]);
});
