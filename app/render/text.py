"""Plain text for terminals, in which users' words cannot act as control codes."""

import codecs
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

SPELT = "phistar.spelt"  # the name of an encoding's error handler
_NARROWEST = 30
_SIGNS = {"−": "-", "≤": "<=", "≥": ">=", "∞": "inf", "√": "sqrt", "→": "->"}


def _spelt(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    name = unicodedata.name(letter, "").replace("LAMDA", "LAMBDA")
    greek = name.split()[-1].title() if name.startswith("GREEK") else ""
    spelling = _SIGNS.get(letter) or (greek.lower() if letter.islower() else greek)
    return spelling or ascii(letter)[1:-1], error.start + 1


codecs.register_error(SPELT, _spelt)


def printable(text: str) -> str:
    """What standard output's encoding lacks is spelt out, as epsilon for ε."""
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, SPELT).decode(encoding)


def terminal_width() -> int:
    return shutil.get_terminal_size((100, 24)).columns


def paragraph(text: str, start: str = "", indent: int = 2) -> str:
    """`text` after `start`, wrapped to the terminal, with later lines indented."""
    width = max(terminal_width(), indent + _NARROWEST)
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
