// Numbers and formulas, set as in print.

import { element } from "./dom.js";

const DIGITS = 7;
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

export const UP = 1;
export const DOWN = -1;

// Rounding UP or DOWN keeps a bound true.
export function number(value, rounding = 0, digits = DIGITS) {
  if (value === null) return "?";
  const [decimal, exponent] = Math.abs(value)
    .toExponential(rounding ? undefined : digits - 1)
    .split("e");
  const figures = decimal.replace(".", "").padEnd(digits, "0");
  const awayFromZero = figures.length > digits && rounding * value > 0;
  const mantissa =
    (Math.sign(value) * (Number(figures.slice(0, digits)) + awayFromZero)) / 10 ** (digits - 1);
  const power = Number(exponent);
  const inFull = power >= -4 && power < DIGITS;
  const text = Number(`${mantissa}e${inFull ? power : 0}`).toLocaleString("en", {
    maximumSignificantDigits: digits,
  });
  const scale = inFull
    ? []
    : ["\u202f×\u202f10", element("sup", {}, String(power).replace("-", "−"))];
  return element("span", { className: "number" }, text.replace("-", "−"), scale);
}

export const bracket = ({ lower, upper }, digits) => [
  "[",
  number(lower, DOWN, digits),
  ", ",
  number(upper, UP, digits),
  "]",
];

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
