// The table of quantities, and the plain table of a sweep's points or a simulation's runs.

import { element, hint } from "./dom.js";
import { DOWN, UP, bracket, formula, number, prose } from "./typeset.js";

const MOST_ROWS = 200;
const OPEN_DIGITS = 4;
const ROUNDING = { lower_bound: DOWN, worst_case_lower_bound: DOWN, upper_bound: UP };
const words = (name) => name.replaceAll("_", " ");
const head = (names) =>
  element(
    "thead",
    {},
    element(
      "tr",
      {},
      names.map((name) => element("th", { scope: "col" }, name)),
    ),
  );

export function valueOf(quantity, digits) {
  if (quantity.status === "infinite") return "∞";
  if (quantity.status === "not_applicable") return "—";
  return quantity.value === null
    ? bracket(quantity, digits)
    : number(quantity.value, ROUNDING[quantity.kind], digits);
}

// Grouped by unit, so that no rate stands beside a count of episodes.
export function quantityTable(quantities, declarations) {
  const groups = new Map();
  for (const [name, quantity] of Object.entries(quantities)) {
    const unit = quantity.status === "not_applicable" ? "not applicable here" : quantity.unit;
    groups.set(unit, [...(groups.get(unit) ?? []), quantityRow(quantity, declarations.get(name))]);
  }
  const bodies = [...groups].map(([unit, rows]) => {
    const heading = element("th", { className: "unit", colSpan: 3, scope: "rowgroup" }, unit);
    return element("tbody", {}, element("tr", {}, heading), rows);
  });
  return element(
    "table",
    { className: "quantities" },
    head(["Quantity", "Formula", "Value"]),
    bodies,
  );
}

function quantityRow(quantity, declared) {
  const { status, kind, reason, witness } = quantity;
  const name = element("code", {}, declared.name);
  const why = reason && hint(prose(reason), witness && ` See ${place(witness)}.`);
  const value = valueOf(quantity, status === "bounded" ? OPEN_DIGITS : undefined);
  const row = element(
    "tr",
    {},
    element(
      "th",
      { scope: "row" },
      name,
      hint(prose(declared.meaning)),
      details(quantity, declared),
    ),
    element("td", {}, formula(declared.formula), why),
    element(
      "td",
      { className: "value" },
      value,
      hint(words(status), kind in ROUNDING && `, ${words(kind)}`),
    ),
  );
  row.dataset.quantity = declared.name;
  return row;
}

function details(quantity, { assumptions, source }) {
  const parts = Object.entries({ ...quantity.terms, lower_order: quantity.lower_order }).filter(
    ([, term]) => term,
  );
  const bottlenecks = quantity.bottlenecks?.map(
    (triple) => `${place(triple)} (${Math.round(100 * triple.share)}%)`,
  );
  const facts = [
    ["Bracket", quantity.status === "optimal" && bracket(quantity, 9)],
    ...parts.map(([name, term]) => [name, valueOf(term)]),
    ["Bottlenecks", bottlenecks?.join("; ")],
    ["Note", quantity.note],
    ["Assumes", assumptions],
    ["Source", source],
  ].filter(([, fact]) => fact);
  return element(
    "details",
    {},
    element("summary", {}, "Details"),
    facts.map(([label, fact]) => hint(element("b", {}, label, ": "), fact)),
  );
}

const place = ({ stage, state, action, state_name, action_name }) =>
  `stage ${stage}, state ${state_name ?? state}, action ${action_name ?? action}`;

export function rowTable(rows) {
  const shown = rows.slice(0, MOST_ROWS);
  const columns = [...new Set(shown.flatMap(Object.keys))];
  const cell = (value, column) => {
    if (typeof value !== "number") return String(value ?? "");
    return number(value, column.endsWith("upper") - column.endsWith("lower"));
  };
  const body = shown.map((row) =>
    element(
      "tr",
      {},
      columns.map((column) => element("td", {}, cell(row[column], column))),
    ),
  );
  const rest =
    rows.length > MOST_ROWS &&
    element(
      "caption",
      { className: "hint" },
      `The first ${MOST_ROWS} rows. Downloads have all ${rows.length}.`,
    );
  return element("table", { className: "rows" }, rest, head(columns), element("tbody", {}, body));
}
