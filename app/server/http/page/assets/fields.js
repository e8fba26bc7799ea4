// Fields: making one from the server's description, filling it, reading it, and marking its fault.

import { element, hint } from "./dom.js";
import { prose } from "./typeset.js";

const SYMBOLS = { horizon: "H", epsilon: "ε", delta: "δ", sigma: "σ", discount: "γ" };

const fault = (input, message) => Object.assign(new Error(message), { input });

// Its label is its name in a request, by which the server's messages call it.
export function field(prefix, { name, description, suggestions = [], ...form }) {
  const id = prefix + name;
  const input = Object.assign(control(form), { id, name });
  input.dataset.kind = form.kind;
  input.setAttribute("aria-describedby", `${id}-hint`);
  if (suggestions.length) input.setAttribute("list", `${id}-list`);
  const isWide =
    ["map", "numbers", "choice", "words"].includes(form.kind) || description.length > 90;
  return element(
    "div",
    { className: isWide ? "wide" : "" },
    element(
      "label",
      { htmlFor: id },
      name,
      SYMBOLS[name] && [" ", element("var", {}, SYMBOLS[name])],
    ),
    input,
    element(
      "datalist",
      { id: `${id}-list` },
      suggestions.map((word) => new Option(word)),
    ),
    Object.assign(hint(prose(description)), { id: `${id}-hint` }),
  );
}

function control({ kind, choices, default: usual }) {
  if (kind === "boolean") return element("input", { type: "checkbox", defaultChecked: usual });
  if (kind === "choice")
    return element(
      "select",
      {},
      choices.map((c) => new Option(c, c, c === usual, c === usual)),
    );
  const placeholder = written(kind, usual);
  if (kind === "map")
    return element("textarea", { placeholder, rows: 6, wrap: "off", spellcheck: false });
  return element("input", { placeholder });
}

function written(kind, value) {
  if (Array.isArray(value) && kind !== "any") return value.join(kind === "map" ? "\n" : ", ");
  return value && typeof value === "object" ? JSON.stringify(value) : (value ?? "");
}

// A field that `values` does not name takes its default.
export function fill(inputs, values = {}) {
  for (const input of inputs) {
    const value = values[input.name];
    if (input.type === "checkbox") input.checked = value ?? input.defaultChecked;
    else input.value = written(input.dataset.kind, value);
  }
}

const byName = (inputs, get) => Object.fromEntries(inputs.map((input) => [input.name, get(input)]));

// As they were typed, for `fill`.
export const typedIn = (inputs) =>
  byName(inputs, (i) => (i.type === "checkbox" ? i.checked : i.value));

// As a request takes them.
export const readAll = (inputs) => byName(inputs, read);

// An empty field is left out, so that it takes the default that its placeholder shows.
export function read(input) {
  const { kind } = input.dataset;
  if (kind === "boolean") return input.checked === input.defaultChecked ? undefined : input.checked;
  const text = input.value.trim();
  if (!text) return undefined;
  if (kind === "map" || kind === "choice") return text;
  if (kind === "words") return text.split(/\s*,\s*/).filter(Boolean);
  if (kind !== "any") return readNumbers(input, text, kind === "numbers");
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function readNumbers(input, text, isList) {
  if (hasDecimalComma(text, isList)) {
    const list = isList ? ", and put a space after a comma between numbers" : "";
    throw fault(
      input,
      `${input.name} has a comma inside a number. Write 0.1 with a point and 1000 without a comma${list}.`,
    );
  }
  const words = isList ? text.split(/[\s,;[\]]+/).filter(Boolean) : [text];
  const numbers = words.map((word) => Number(word.replace("−", "-")));
  const bad = numbers.findIndex((number) => !Number.isFinite(number));
  if (bad >= 0) throw fault(input, `${input.name} has “${words[bad]}”, which is not a number.`);
  if (input.dataset.kind === "integer" && numbers[0] > Number.MAX_SAFE_INTEGER)
    throw fault(input, `${input.name} has more digits than this field can hold.`);
  return isList ? numbers : numbers[0];
}

// In a list, 0.1,0.5 and [0,1] are clear, but 0,1 may be one number or two.
function hasDecimalComma(text, isList) {
  if (!isList) return text.includes(",");
  if (/^\[\S*\]$/.test(text)) return false;
  return text.split(/[\s;]+/).some((word) => /\d,\d/.test(word) && !word.includes("."));
}

export const fieldsIn = (node) =>
  [...node.querySelectorAll("[data-kind]")].filter((input) => !input.closest("[hidden]"));

export function clearFault(form, box) {
  box.textContent = "";
  for (const input of form.querySelectorAll("[aria-invalid]"))
    input.removeAttribute("aria-invalid");
}

export function showFault(form, box, { message, input, status }) {
  clearFault(form, box);
  box.textContent = message;
  if (status === 413 || status === 422) input = fieldNamedIn(message, form);
  if (input) {
    input.closest("details")?.setAttribute("open", "");
    input.setAttribute("aria-invalid", "true");
    input.setAttribute("aria-errormessage", box.id);
    input.focus({ preventScroll: true });
    const [, line, column] = (message.match(/line (\d+),? column (\d+)/) ?? []).map(Number);
    if (line && input.id === "request") showPlace(input, line, column);
  }
  box.scrollIntoView({ block: "nearest" });
  input?.scrollIntoView({ block: "nearest" });
}

// Where JSON was typed, it is at fault unless the message begins with a field's name.
function fieldNamedIn(message, form) {
  const [fields, words] = [fieldsIn(form), message.match(/\w+/g)];
  const text = form.querySelector("#request:not([hidden] *, :placeholder-shown)");
  const named = words.map((word) => fields.find(({ name }) => name === word));
  return text ? (named[0] ?? text) : named.find(Boolean);
}

function showPlace(area, line, column) {
  const start = area.value.split("\n", line - 1).reduce((sum, { length }) => sum + length + 1, 0);
  area.setSelectionRange(start + column - 1, start + column);
  // Browsers do not scroll to a selection. A flat copy of the text up to there gives its height.
  const copy = element("textarea", { value: area.value.slice(0, start + column), rows: 1 });
  area.after(copy);
  area.scrollTop = copy.scrollHeight - area.clientHeight / 2;
  copy.remove();
}
