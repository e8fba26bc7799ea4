"""From a CSV table, with a row for each outcome, to the fields of `mdp`."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.description import REWARD_FIELDS
from phistar.solvers.inputs.files.names import (
    Names,
    find_roles,
    how_to_name,
    listing,
    plain,
    unused_notes,
)
from phistar.solvers.inputs.readers.labels import read_notes
from phistar.solvers.inputs.values import is_index
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.numerics.arrays import Floats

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


@dataclass(frozen=True)
class _Column:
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


def csv_fields(
    data: bytes, given: Mapping[str, Any], names: Names, limits: Limits
) -> dict[str, Any]:
    if data.count(b"\n") > limits.transitions + _MOST_TITLE_ROWS:
        raise LimitError(
            f"The table has more than {limits.transitions:,} rows, which is the limit."
        )
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("The table is not UTF-8 text. Save it as CSV UTF-8.") from None
    header, rows = _find_header(text, names)
    roles = find_roles(header, _USUAL, names)
    columns = _columns(header, rows, roles)
    notes = [*read_notes(given.get("notes")), *unused_notes(header, roles)]
    fields, keys = _places(columns, given)
    if "initial" not in given and isinstance(fields["states"], list):
        notes.append(f"Episodes start in {quote(fields['states'][0])}. initial changes that.")

    numeric = [columns[role] for role in ("probability", "reward") if role in columns]
    commas = any("," in "".join(column.cells) for column in numeric)
    # A probability has no thousands, so its comma is a decimal one.
    certain = "probability" in columns and "," in "".join(columns["probability"].cells)
    doubtful = "." * commas + "," * (not certain)
    if "probability" in columns:
        probability = _numbers(columns["probability"], "")
    elif len(np.unique(np.column_stack(keys[:-1]), axis=0)) == len(keys[0]):
        probability = np.ones(len(keys[0]))
    else:
        raise InputError(
            f"An action has several rows, but none of {listing(header)} is named like a "
            f"probability. {how_to_name('probability')}"
        )
    fields["sparse_transitions"] = np.column_stack([*keys, probability])
    if "reward" in columns and not given.keys() & REWARD_FIELDS:
        fields["outcome_rewards"] = _numbers(columns["reward"], doubtful)
    return {**given, **fields, "notes": notes}


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """With their line numbers, and without empty rows and comments."""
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
) -> dict[str, _Column]:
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
        role: _Column(name, kept[header.index(name) :: width], lines)
        for role, name in roles.items()
    }


def _places(
    columns: Mapping[str, _Column], given: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Floats]]:
    """The fields that count or name states and actions, and the index columns of sparse rows."""
    state, action, following = (columns[role] for role in _NEEDED)
    ends = (
        _flags(columns["terminated"])
        if "terminated" in columns
        else np.zeros(len(state.cells), np.bool_)
    )
    for column, excused in (state, False), (action, False), (following, ends):
        if (
            "" in column.cells
            and (blank := (np.array(column.cells) == "") & ~np.bool_(excused)).any()
        ):
            raise InputError(
                f"In line {column.lines[np.argmax(blank)]}, {quote(column.name)} is empty."
            )
    leaving = dict.fromkeys(state.cells)
    endings = {cell: ENDS for cell in ("", "-1", "-1.0") if cell not in leaving}
    labels = {
        "states": [
            cell for cell in leaving | dict.fromkeys(following.cells) if cell not in endings
        ],
        "actions": list(dict.fromkeys(action.cells)),
    }
    numbers = {field: _whole_numbers(cells) for field, cells in labels.items()}
    lowest = [min(found) for found in numbers.values() if found]
    base = given.get("index_base", int(bool(lowest) and min(lowest) == 1))
    if base not in (0, 1):
        raise InputError(f"index_base is {quote(base)}, but must be 0 or 1.")
    fields: dict[str, Any] = {"index_base": base}
    index = {}
    for field, cells in labels.items():
        found = numbers[field]
        if (
            found
            and min(found) >= 0
            and (min(found) == base or given.keys() & {field, "index_base"})
        ):
            index[field] = dict(zip(cells, found, strict=True))
            fields[field] = given.get(field, max(found) + 1 - base)
            continue
        # Numbers that are no indices, such as 10, 20 and 30, are names in their own order.
        label = dict(zip(cells, map(str, found) if found else cells, strict=True))
        ordered = [str(number) for number in sorted(set(found))] if found else cells
        fields[field] = (
            list(given[field]) if isinstance(given.get(field), list | tuple) else ordered
        )
        number = {name: i for i, name in enumerate(fields[field], base)}
        if stray := [cell for cell in cells if label[cell] not in number]:
            raise InputError(f"The table has {listing(stray)}, which {field} does not list.")
        index[field] = {cell: number[label[cell]] for cell in cells}
        if field == "states" and found:
            fields |= _as_names(given)
    keys = [
        state.by_value(index["states"]),
        action.by_value(index["actions"]),
        np.where(ends, ENDS, following.by_value(index["states"] | endings)),
    ]
    if "stage" in columns:
        stage = _numbers(columns["stage"], "")
        keys.insert(0, stage - min(stage.min(), 1) + base)
        fields["horizon"] = given.get("horizon", keys[0].max() + 1 - base)
    return fields, keys


def _whole_numbers(cells: list[str]) -> list[int]:
    """Empty unless all of them are."""
    with suppress(ValueError):
        numbers = np.array(cells, np.float64)
        if "_" not in "".join(cells) and is_index(np.abs(numbers), 2**53).all():
            return list(map(int, numbers))
    return []


def _as_names(given: Mapping[str, Any]) -> dict[str, Any]:
    """Where the table's numbers are names, so are the caller's."""
    names: dict[str, Any] = {}
    if isinstance(given.get("initial"), int):
        names["initial"] = str(given["initial"])
    if (
        "terminal_states" in given
        and (terminal := np.atleast_1d(given["terminal_states"])).dtype.kind == "i"
    ):
        names["terminal_states"] = terminal.astype(str).tolist()
    return names


def _flags(column: _Column) -> Any:
    for cell in dict.fromkeys(column.cells):
        if cell.lower() not in _FLAGS:
            raise column.refuse(cell, "but must be true or false.")
    return column.by_value({cell: _FLAGS[cell.lower()] for cell in set(column.cells)}) == 1


def _numbers(column: _Column, doubtful: str) -> Floats:
    """Also as 0,5, 1/2 and 50%. `doubtful` lists the marks that may separate thousands."""
    values = {}
    for cell in dict.fromkeys(column.cells):
        grouped = _THOUSANDS.fullmatch(cell)
        if grouped and grouped[1] in doubtful:
            raise column.refuse(
                cell,
                "which has two readings. Write it with no thousands mark, and a decimal point.",
            )
        try:
            values[cell] = _number(cell.replace(",", ".").replace("−", "-"))
        except (ValueError, ZeroDivisionError, OverflowError):
            values[cell] = np.nan
        if not abs(values[cell]) < np.inf:
            raise column.refuse(cell, "but must be a finite number, such as 0.25.")
    return column.by_value(values)


def _number(text: str) -> float:
    if text.endswith("%"):
        return float(text[:-1].rstrip() + "e-2")
    return float(Fraction(text)) if "/" in text else float(text)
