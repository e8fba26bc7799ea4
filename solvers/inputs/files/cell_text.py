"""The cells of a table, and the numbers in them, as people and spreadsheets write."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import compress

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.words import quote
from phistar.solvers.numerics.arrays import Bools, Floats

_FLAGS = dict.fromkeys(["1", "1.0", "true", "t", "yes"], True) | dict.fromkeys(
    ["0", "0.0", "false", "f", "no", ""], False
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
# As 10 000, 1,000,000 or 1.500,5: a space, a mark that repeats, or one that the other follows.
_CLEARLY_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?:(\s)|([.,])(?=\d{3}[.,]))\d{3}(?:(?:\1|\2)\d{3})*(?:(?!\2)[.,]\d+)?"
)


@dataclass(frozen=True)
class Column:
    name: str
    cells: Sequence[str]
    places: Sequence[int]
    unit: str  # what `places` count: the lines of a file, or rows

    def refuse(self, row: int, why: str) -> InputError:
        found = quote(self.cells[row]) if self.cells[row] else "empty"
        return InputError(
            f"In {self.unit} {self.places[row]}, {quote(self.name)} is {found}, {why}"
        )

    def where(self, keep: Bools) -> "Column":
        cells, places = (list(compress(items, keep)) for items in (self.cells, self.places))
        return Column(self.name, cells, places, self.unit)

    def among(self, values: Container[str]) -> Bools:
        return np.fromiter(map(values.__contains__, self.cells), np.bool_, len(self.cells))

    def by_value(self, values: Mapping[str, float]) -> Floats:
        return np.fromiter(map(values.__getitem__, self.cells), np.float64, len(self.cells))


def flags_of(column: Column) -> Bools:
    for cell in dict.fromkeys(column.cells):
        if cell.lower() not in _FLAGS:
            raise column.refuse(column.cells.index(cell), "but must be true or false.")
    return column.among({cell for cell in set(column.cells) if _FLAGS[cell.lower()]})


def numbers_of(column: Column, doubtful: str) -> Floats:
    """Also as 0,5, 1/2, 50% and 10 000. `doubtful` lists the marks that may separate thousands."""
    values = {}
    for cell in dict.fromkeys(column.cells):
        grouped = _THOUSANDS.fullmatch(cell)
        if grouped and grouped[1] in doubtful:
            raise column.refuse(
                column.cells.index(cell),
                "which has two readings. Write it with no thousands mark, and a decimal point.",
            )
        try:
            values[cell] = _number(cell.replace("−", "-"))
        except (ValueError, ZeroDivisionError, OverflowError):
            values[cell] = np.nan
        if not abs(values[cell]) < np.inf:
            raise column.refuse(
                column.cells.index(cell), "but must be a finite number, such as 0.25."
            )
    return column.by_value(values)


def _number(text: str) -> float:
    if grouped := _CLEARLY_GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[2], "")
    text = text.replace(",", ".")
    if text.endswith("%"):
        return float(text[:-1].rstrip() + "e-2")
    return float(Fraction(text)) if "/" in text else float(text)
