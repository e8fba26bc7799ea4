"""The named columns of a CSV table, and the numbers in them, as people and spreadsheets write."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.files.names import (
    Names,
    find_roles,
    how_to_name,
    listing,
    plain,
    unused_notes,
)
from phistar.solvers.inputs.words import quote
from phistar.solvers.numerics.arrays import Bools, Floats

_USUAL = {
    "state": "s from source src fromstate statefrom idstatefrom currentstate sourcestate obs",
    "action": "a act idaction",
    "next_state": "sprime sp ns snext nexts s2 next to target dst destination successor tostate "
    "stateto idstateto stateprime statenext newstate targetstate nextobs",
    "probability": "p pr prob proba transitionprobability transitionprob",
    "reward": "r rew rewards payoff",
    "stage": "h t step time timestep period",
    "terminated": "done terminal isterminal isdone ends",
}
_NEEDED = ("state", "action", "next_state")
_DELIMITERS = ",;\t| "
_MOST_TITLE_ROWS = 30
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
    lines: Sequence[int]

    def refuse(self, cell: str, why: str) -> InputError:
        line = self.lines[self.cells.index(cell)]
        return InputError(f"In line {line}, {quote(self.name)} is {quote(cell)}, {why}")

    def by_value(self, values: Mapping[str, float]) -> Floats:
        return np.fromiter(map(values.__getitem__, self.cells), np.float64, len(self.cells))


def has_header(data: bytes, names: Names) -> bool:
    with suppress(InputError):
        return bool(_find_header(data[: 2**16].decode("utf-8-sig", "replace"), names))
    return False


def read_columns(data: bytes, names: Names) -> tuple[dict[str, Column], list[str]]:
    """By role, and notes on the other columns."""
    try:
        text = unicodedata.normalize("NFC", data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("The table is not UTF-8 text. Save it as CSV UTF-8.") from None
    header, rows = _find_header(text, names)
    roles = find_roles(header, _USUAL, names)
    return _columns(header, rows, roles), unused_notes(header, roles)


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """With their line numbers, and without empty rows."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} is not valid CSV: {error}.") from None


def _find_header(text: str, names: Names) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The first row that names the needed columns, under any delimiter, and the rows after it."""

    def missing(row: list[str]) -> list[str]:
        found = set(map(plain, row))
        return [
            role
            for role in _NEEDED
            if names.get(role) not in row and not found & {plain(role), *_USUAL[role].split()}
        ]

    tried = [
        (len(missing(row)), -len(row) * (place == 0), place, delimiter, row)
        for delimiter in _DELIMITERS
        for place, (_, row) in enumerate(islice(_rows(text[: 2**16], delimiter), _MOST_TITLE_ROWS))
    ]
    if not tried:
        raise InputError("The table is empty.")
    lacking, _, place, delimiter, header = min(
        tried, key=lambda each: (each[0], each[0] and each[1])
    )
    if lacking:
        role = missing(header)[0]
        raise InputError(
            f"The table needs a header with the columns {', '.join(_NEEDED)} and probability, but "
            f"none of {listing(header)} is named like {role}. {how_to_name(role)}"
        )
    return header, islice(_rows(text, delimiter), place + 1, None)


def _columns(
    header: list[str], rows: Iterator[tuple[int, list[str]]], roles: Mapping[str, str]
) -> dict[str, Column]:
    width, lines, kept = len(header), [], []
    for line, row in rows:
        if row == header or (row[0].startswith("#") and not any(row[2:])):
            continue
        if any(row[width:]):
            raise InputError(
                f"Line {line} has more cells than the header's {width}. Put a name or a number "
                "with a comma in quotes."
            )
        lines.append(line)
        kept += row if len(row) == width else (row + [""] * width)[:width]
    if not lines:
        raise InputError("The table has a header, but no rows.")
    return {
        role: Column(name, kept[header.index(name) :: width], lines) for role, name in roles.items()
    }


def flags_of(column: Column) -> Bools:
    for cell in dict.fromkeys(column.cells):
        if cell.lower() not in _FLAGS:
            raise column.refuse(cell, "but must be true or false.")
    flags = {cell: _FLAGS[cell.lower()] for cell in set(column.cells)}
    return column.by_value(flags).astype(np.bool_)


def numbers_of(column: Column, doubtful: str) -> Floats:
    """Also as 0,5, 1/2, 50% and 10 000. `doubtful` lists the marks that may separate thousands."""
    values = {}
    for cell in dict.fromkeys(column.cells):
        grouped = _THOUSANDS.fullmatch(cell)
        if grouped and grouped[1] in doubtful:
            raise column.refuse(
                cell,
                "which has two readings. Write it with no thousands mark, and a decimal point.",
            )
        try:
            values[cell] = _number(cell.replace("−", "-"))
        except (ValueError, ZeroDivisionError, OverflowError):
            values[cell] = np.nan
        if not abs(values[cell]) < np.inf:
            raise column.refuse(cell, "but must be a finite number, such as 0.25.")
    return column.by_value(values)


def _number(text: str) -> float:
    if grouped := _CLEARLY_GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[2], "")
    text = text.replace(",", ".")
    if text.endswith("%"):
        return float(text[:-1].rstrip() + "e-2")
    return float(Fraction(text)) if "/" in text else float(text)
