// Tables from the server's cells: a plain one, and that of the quantities with their formulas.

import { element, hint } from "./dom.js";
import { formula, number, prose } from "./typeset.js";

const content = (cell) => (cell.number ? number(cell.text) : cell.label || cell.text);
const heads = (cells) =>
  element(
    "thead",
    {},
    element(
      "tr",
      {},
      cells.map((cell) => element("th", { scope: "col" }, cell)),
    ),
  );

function frame(table, className, head, row, below, again) {
  const bodies = table.sections.map(({ title, rows }) => {
    const heading = element(
      "th",
      { className: "unit", colSpan: head.length, scope: "rowgroup" },
      title,
    );
    return element("tbody", {}, title && element("tr", {}, heading), rows.map(row));
  });
  const { folded } = table;
  return element(
    "div",
    {},
    element(
      "div",
      { className: "scrolling" },
      element("table", { className }, heads(head), bodies),
    ),
    below.map((sentence) => hint(sentence)),
    folded && element("details", {}, element("summary", {}, folded.heading), again(folded)),
  );
}

export function plainTable(table) {
  const mark = (shown) => shown.mark && element("sup", {}, " ", shown.mark);
  const head = table.head.map((shown) =>
    shown.symbol
      ? [formula(shown.symbol), mark(shown), hint(shown.text)]
      : [shown.label || shown.text, mark(shown)],
  );
  const cell = (shown) =>
    element("td", { className: shown.bold ? "bold" : "" }, content(shown), mark(shown));
  const row = (cells) => element("tr", {}, cells.map(cell));
  return frame(table, "rows", head, row, table.below, plainTable);
}

// Caveats stand in their rows, so it needs no footnotes.
export function quantityTable(table, about) {
  const row = ([name, value, status]) => {
    const result = element(
      "td",
      { className: "value" },
      content(value),
      status.text && hint(status.text),
    );
    if (!Object.hasOwn(about, name.text))
      return element(
        "tr",
        { className: "term" },
        element("td"),
        element("td", {}, name.label),
        result,
      );
    const { meaning, formula: definition, explanation, details } = about[name.text];
    const node = element(
      "tr",
      {},
      element(
        "th",
        { scope: "row" },
        element("code", {}, name.text),
        hint(prose(meaning)),
        element(
          "details",
          {},
          element("summary", {}, "Details"),
          details.map(([label, fact]) => hint(element("b", {}, label, ": "), fact)),
        ),
      ),
      element(
        "td",
        {},
        formula(definition),
        value.notes.map((note) => hint(note)),
        explanation.map((sentence) => element("p", { className: "explanation" }, sentence)),
      ),
      result,
    );
    node.dataset.quantity = name.text;
    return node;
  };
  const again = (folded) => quantityTable(folded, about);
  return frame(table, "quantities", ["Quantity", "Formula", "Value"], row, [], again);
}

// Each card leads to its quantity's row in `table`, which has the definition and the reasons.
export const cards = (list, table) =>
  list.map(({ name, label, symbol, value, words, detail, task }) => {
    const onclick = () => {
      const row = table.querySelector(`[data-quantity=${name}]`);
      for (const details of [row.closest("details"), row.querySelector("details")])
        details?.setAttribute("open", "");
      row.querySelector("summary").focus();
      row.scrollIntoView({ block: "center" });
    };
    const why = element(
      "button",
      { className: "quiet", ariaLabel: `Why: ${label}`, onclick },
      "Why?",
    );
    return element(
      "div",
      { className: "card" },
      element("dt", {}, label, symbol && [", ", formula(symbol)], " ", why),
      element("dd", {}, number(value), hint(words), task && hint(prose(task)), hint(detail)),
    );
  });
