"""The cells of a table, and the numbers in them, as people and spreadsheets write."""

import re
import unicodedata
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.words import quote
from phistar.solvers.numerics.arrays import Bools, Floats, Ints

FLAGS = dict.fromkeys(["1", "1.0", "true", "t", "yes"], True)
FLAGS |= dict.fromkeys(["0", "0.0", "false", "f", "no", "none", ""], False)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
# As 10 000, 1,000,000 or 1.500,5: a space, a mark that repeats, or one that the other follows.
_CLEARLY_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?:(\s)|([.,])(?=\d{3}[.,]))\d{3}(?:(?:\1|\2)\d{3})*(?:(?!\2)[.,]\d+)?"
)


class Column(NamedTuple):
    name: str
    cells: NDArray[np.object_]  # of str
    places: Ints
    unit: str  # what `places` count: the lines of a file, or rows

    @classmethod
    def of(cls, name: str, values: list[Any], lines: Sequence[int]) -> Self:
        texts = ("" if value is None else str(value).strip().strip('"') for value in values)
        cells = np.array([unicodedata.normalize("NFC", text) for text in texts], object)
        places = np.array(lines or range(1, len(values) + 1))
        return cls(name, cells, places, "line" if lines else "row")

    def where(self, keep: Bools) -> Self:
        return self._replace(cells=self.cells[keep], places=self.places[keep])

    def test(self, holds: Callable[[str], bool]) -> Bools:
        return np.fromiter(map(holds, self.cells), np.bool_, len(self.cells))

    def among(self, values: Container[str]) -> Bools:
        return self.test(values.__contains__)

    def by_value(self, values: Mapping[str, float]) -> Floats:
        return np.fromiter(map(values.__getitem__, self.cells), np.float64, len(self.cells))

    def require(self, good: Bools, rule: str) -> None:
        """Refuses the first cell that is not `good`."""
        if not good.all():
            cell, place = self.cells[good.argmin()], self.places[good.argmin()]
            found = quote(cell) if cell else "empty"
            raise InputError(f"In {self.unit} {place}, {quote(self.name)} is {found}, {rule}")


def flags_of(column: Column) -> Bools:
    column.require(column.test(lambda cell: cell.lower() in FLAGS), "but must be true or false.")
    return column.test(lambda cell: FLAGS[cell.lower()])


def numbers_of(column: Column, doubtful: str) -> Floats:
    """Also as 0,5, 1/2, 50% and 10 000. `doubtful` lists the marks that may separate thousands."""
    distinct = set(column.cells)
    grouped = filter(None, map(_THOUSANDS.fullmatch, distinct))
    column.require(
        ~column.among({match[0] for match in grouped if match[1] in doubtful}),
        "which has two readings. Write it with no thousands mark, and a decimal point.",
    )
    numbers = column.by_value({cell: _number(cell) for cell in distinct})
    column.require(np.isfinite(numbers), "but must be a finite number, such as 0.25.")
    return numbers


def _number(text: str) -> float:
    """NaN if it is none."""
    if grouped := _CLEARLY_GROUPED.fullmatch(text := text.replace("−", "-")):
        text = text.replace(grouped[1] or grouped[2], "")
    text = text.replace(",", ".")
    with suppress(ValueError, ZeroDivisionError, OverflowError):
        if text.endswith("%"):
            return float(text[:-1].rstrip() + "e-2")
        return float(Fraction(text)) if "/" in text else float(text)
    return np.nan
