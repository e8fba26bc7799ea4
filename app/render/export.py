"""Rows as CSV, LaTeX and HTML tables. In each, text stays text.

A row maps column names to numbers, text, booleans or None. Rows may have different columns.
"""

import csv
import html
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Any

from phistar.solvers.numerics.digits import show

Rows = Sequence[Mapping[str, Any]]

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"${character}$" for character in "<>|"},
    # After the \\ that ends a row, these would be read as its options.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "−": "$-$",
    "∞": r"$\infty$",
}


def to_csv(rows: Rows) -> str:
    """Numbers keep all their digits."""
    columns, text = _columns(rows), io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_csv_cell, columns))
    writer.writerows([_csv_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def to_latex(rows: Rows) -> str:
    """A `tabular` that needs no package."""
    columns = _columns(rows)
    alignment = "".join("r" if _is_numeric(rows, column) else "l" for column in columns)
    body = [[_latex_cell(row.get(column), column) for column in columns] for row in rows]
    head, *lines = (" & ".join(cells) + r" \\" for cells in [map(_latex_text, columns), *body])
    rule, begin, end = r"\hline", rf"\begin{{tabular}}{{{alignment}}}", r"\end{tabular}"
    return "\n".join([begin, rule, head, rule, *lines, rule, end, ""])


def to_html(rows: Rows) -> str:
    columns = _columns(rows)
    sides = ["right" if _is_numeric(rows, column) else "left" for column in columns]

    def line(tag: str, cells: Sequence[str]) -> str:
        inner = "".join(
            f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{inner}</tr>\n"

    body = "".join(line("td", [_plain(row.get(key), key) for key in columns]) for row in rows)
    # The classes keep a notebook from typesetting what stands between dollar signs.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">\n'
        f"<thead>{line('th', columns)}</thead>\n<tbody>\n{body}</tbody>\n</table>"
    )


def _columns(rows: Rows) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_numeric(rows: Rows, column: str) -> bool:
    return any(_is_number(row.get(column)) for row in rows)


def _plain(value: Any, column: str) -> str:
    """Columns that hold the ends of brackets are rounded outwards, so that they stay true."""
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if column.endswith(("lower", "upper")):
        return show(value, ROUND_FLOOR if column.endswith("lower") else ROUND_CEILING)
    return show(value)


def _csv_cell(value: Any) -> Any:
    # A spreadsheet would run text that starts like a formula.
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def _latex_cell(value: Any, column: str) -> str:
    text = _plain(value, column)
    if not _is_number(value):
        return _latex_text(text)
    mantissa, _, exponent = text.replace("inf", r"\infty").partition("e")
    return rf"${mantissa} \times 10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$"


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character) or _latex_letter(character) for character in text)


def _latex_letter(character: str) -> str:
    """pdfLaTeX reads no Greek in text, and a blank line would end the table."""
    if not character.isprintable():
        return " "
    name = unicodedata.name(character, "").replace("LAMDA", "LAMBDA")
    if small := re.fullmatch(r"GREEK SMALL LETTER (?!OMICRON)(\w+)", name):
        return f"$\\{small[1].lower()}$"
    if character in "ΓΔΘΛΞΠΣΦΨΩ":
        return f"$\\{name.split()[-1].title()}$"
    return character
