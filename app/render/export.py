"""A table as plain text, CSV and HTML. In each, a user's text stays text."""

import csv
import html
import io
from collections.abc import Iterator, Mapping
from typing import Any

from phistar.app.render.table import Cell, Report, Row, mark
from phistar.app.render.text import paragraph, table_lines, terminal_width


def to_csv(table: Report) -> str:
    """Numbers keep all their digits."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_cell, row) for row in [table.head, *table.rows])
    return text.getvalue()


def to_text(table: Report) -> str:
    marks = table.marks()

    def words(row: Row) -> list[str]:
        return [f"{cell.text} {mark(cell.notes, marks)}".rstrip() for cell in row]

    cells = [words(row) for row in [table.head, *table.rows]]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    indent = "  " * table.is_grouped
    parts = [[*map(paragraph, filter(None, [table.heading, *table.alerts]))]]
    for block in table.blocks(widths, terminal_width()):
        lines = (indent + line for line in table_lines([row[c] for c in block] for row in cells))
        parts.append([next(lines)])
        for section in table.sections:
            parts[-1] += [paragraph(f"{section.title}:")] * bool(section.title)
            parts[-1] += [next(lines) for _ in section.rows]
    parts.append([*map(paragraph, [*footnotes(table, marks), *table.caveats, *table.remarks])])
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def to_html(table: Report) -> str:
    # The classes keep a notebook from typesetting what stands between dollar signs.
    inner = _paragraphs(table.heading, *table.alerts) + _html_table(table)
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{inner}</div>'


def footnotes(table: Report, marks: Mapping[str, str]) -> Iterator[str]:
    yield from (f"{mark([note], marks)} {note}" for note in marks)
    for unit, heads in table.units().items():
        yield f"{unit}: {', '.join(head.text for head in heads)}."


def _csv_cell(cell: Cell) -> Any:
    # A spreadsheet would run text that starts like a formula.
    is_formula = isinstance(cell.value, str) and cell.text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell.value}" if is_formula else cell.value


def _paragraphs(*sentences: str) -> str:
    return "".join(f"<p>{html.escape(words)}</p>\n" for words in sentences if words)


def _html_table(table: Report) -> str:
    marks = table.marks()
    sides = ["right" if table.is_numeric(column) else "left" for column in range(len(table.head))]

    def line(tag: str, row: Row) -> str:
        inner = "".join(
            f'<{tag} style="text-align: {side}{"; font-weight: bold" * cell.is_bold}">'
            + html.escape(cell.text)
            + f"<sup>{mark(cell.notes, marks)}</sup>" * bool(cell.notes)
            + f"</{tag}>"
            for side, cell in zip(sides, row, strict=True)
        )
        return f"<tr>{inner}</tr>\n"

    text = "<table>\n" + f"<thead>{line('th', table.head)}</thead>\n" * table.has_head
    for section in table.sections:
        title = html.escape(section.title)
        title = (
            title and f'<tr><th colspan="{len(sides)}" style="text-align: left">{title}</th></tr>'
        )
        text += f"<tbody>{title}\n{''.join(line('td', row) for row in section.rows)}</tbody>\n"
    text += f"</table>\n{_paragraphs(*footnotes(table, marks), *table.caveats, *table.remarks)}"
    if folded := table.folded:
        summary = f"<summary>{html.escape(folded.heading)}</summary>"
        text += f"<details>{summary}\n{_html_table(folded)}</details>\n"
    return text
