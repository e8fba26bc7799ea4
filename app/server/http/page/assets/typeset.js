// Numbers and formulas, set as in print.

import { element } from "./dom.js";

const RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹";
const LOWERED = "₀₁₂₃₄₅₆₇₈₉";
const SCRIPT = `[_^](?:\\{[^}]*\\}|[A-Za-z]+|.\\*?)|[${RAISED}]+|[${LOWERED}]+|\\*`;
const TOKEN = new RegExp(
  `(?<name>(?!max|min|sup)[a-z]{3,}(?:_[a-z]+)+)|(?<scripts>(?:${SCRIPT})+)|[a-z]{2,}|.\\p{M}*`,
  "gu",
);
const VARIABLE = /^[A-Za-zα-ωℓ]$/u;

// Few fonts lift a combining mark clear of a capital.
const ACCENTS = { "\u0303": "~", "\u0304": "–" };

// The server has rounded it, to text such as 1.6e+07 or [1, 2]. This only sets it.
export function number(text) {
  const parts = text.split(/(-?[\d.]+)(?:e([+-]\d+))?/);
  const figures = (digits) =>
    digits.replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ",")).replace("-", "−");
  return parts.map((part, i) => {
    if (i % 3 !== 1) return i % 3 ? "" : part;
    const power = parts[i + 1] && element("sup", {}, figures(String(Number(parts[i + 1]))));
    return element(
      "span",
      { className: "number" },
      figures(part),
      power && ["\u202f×\u202f10", power],
    );
  });
}

export const prose = (text) =>
  text.split("`").map((part, i) => (i % 2 ? element("code", {}, part) : part));

// From the plain text in which quantities are declared, such as Σ_{s,a} p_h^π(s,a)².
export function formula(text) {
  // Each definition gets a line, and a line breaks after an operator other than a slash.
  const spaced = text
    .replaceAll("·", "\u202f·\u2009")
    .replaceAll("/", "/\u2060")
    .replace(/ (?=[-+=≤≥−/] )/g, "\u00a0");
  const lines = spaced.split(/(?<=,) (?=with |[A-Z]\(\w\)\s=)| (?=and [A-Z])/);
  return element(
    "span",
    { className: "math" },
    lines.map((line, i) => [i > 0 && element("br"), symbols(line)]),
  );
}

function symbols(text) {
  return [...text.matchAll(TOKEN)].map(({ 0: token, groups }) => {
    if (groups.name) return element("code", {}, token);
    if (groups.scripts) return scripts(token.match(new RegExp(SCRIPT, "gu")).map(script));
    if (token[1] in ACCENTS) return accented(token[0], ACCENTS[token[1]]);
    return VARIABLE.test(token) ? element("var", {}, token) : token;
  });
}

const accented = (letter, accent) =>
  element("span", { className: "accented" }, letter, element("span", {}, accent));

const scripts = (parts) =>
  parts.length === 1 ? parts : element("span", { className: "stacked" }, parts);

function script(text) {
  if (text === "*") return element("sup", {}, "⋆");
  for (const [tag, digits] of [
    ["sup", RAISED],
    ["sub", LOWERED],
  ]) {
    if (digits.includes(text[0]))
      return element(
        tag,
        {},
        [...text].map((digit) => digits.indexOf(digit)),
      );
  }
  return element(text[0] === "^" ? "sup" : "sub", {}, symbols(text.slice(1).replace(/[{}]/g, "")));
}
