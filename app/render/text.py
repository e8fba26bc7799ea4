"""Plain text for terminals, in which users' words cannot act as control codes."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

_NARROWEST = 30


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def paragraph(text: str, start: str = "", indent: int = 2) -> str:
    """`text` after `start`, wrapped to the terminal, with later lines indented."""
    width = max(shutil.get_terminal_size((100, 24)).columns, indent + _NARROWEST)
    return (
        textwrap.fill(
            printable(text),
            width,
            initial_indent=start,
            subsequent_indent=" " * indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
        or start.rstrip()
    )


def table_lines(rows: Iterable[Sequence[object]]) -> list[str]:
    """One string for each row, in aligned columns. Only the last column wraps."""
    cells = [[printable("" if cell is None else str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    return [
        paragraph(row[-1], "".join(map(str.ljust, row[:-1], widths)), sum(widths[:-1]))
        for row in cells
    ]
