"""From a CSV table, with a row for each outcome, to the fields of `mdp`."""

import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.description import REWARD_FIELDS
from phistar.solvers.inputs.files.csv_text import Column, flags_of, numbers_of, read_columns
from phistar.solvers.inputs.files.names import (
    Names,
    how_to_name,
    listing,
)
from phistar.solvers.inputs.readers.labels import read_notes
from phistar.solvers.inputs.values import is_index, is_number
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.numerics.arrays import Bools, Floats


def csv_fields(
    data: bytes, given: Mapping[str, Any], names: Names, limits: Limits
) -> dict[str, Any]:
    if data.count(b"\n") > limits.transitions:
        raise LimitError(
            f"The table has more than {limits.transitions:,} lines, which is the limit."
        )
    columns, unused = read_columns(data, names)
    notes = [*read_notes(given.get("notes")), *unused]
    fields, keys = _places(columns, given)
    if "initial" not in given and isinstance(fields["states"], list):
        notes.append(f"Episodes start in {quote(fields['states'][0])}. initial changes that.")

    numeric = [columns[role] for role in ("probability", "reward") if role in columns]
    commas = any("," in "".join(column.cells) for column in numeric)
    # A probability has no thousands, so its comma is a decimal one.
    certain = "probability" in columns and "," in "".join(columns["probability"].cells)
    doubtful = "." * commas + "," * (not certain)
    if "probability" in columns:
        probability = numbers_of(columns["probability"], "")
    elif len(np.unique(np.column_stack(keys[:-1]), axis=0)) == len(keys[0]):
        probability = np.ones(len(keys[0]))
    else:
        raise InputError(
            "An action has several rows, but no column is named like a probability. "
            + how_to_name("probability")
        )
    fields["sparse_transitions"] = np.column_stack([*keys, probability])
    if "reward" in columns and not given.keys() & REWARD_FIELDS:
        fields["outcome_rewards"] = numbers_of(columns["reward"], doubtful)
    return {**given, **fields, "notes": notes}


def _places(
    columns: Mapping[str, Column], given: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Floats]]:
    """The fields that count or name states and actions, and the index columns of sparse rows."""
    state, action, following = columns["state"], columns["action"], columns["next_state"]
    ends = np.zeros(len(state.cells), np.bool_)
    if "terminated" in columns:
        ends = flags_of(columns["terminated"])
    for column in state, action, following:
        _check_filled(column, ends & (column is following))
    leaving = dict.fromkeys(state.cells)
    endings = {cell: ENDS for cell in ("", "-1", "-1.0") if cell not in leaving}
    labels = {
        "states": [
            cell for cell in leaving | dict.fromkeys(following.cells) if cell not in endings
        ],
        "actions": list(dict.fromkeys(action.cells)),
    }
    numbers = {field: _whole_numbers(cells) for field, cells in labels.items()}
    lowest = min((min(found) for found in numbers.values() if found), default=0)
    base = given.get("index_base", int(lowest == 1))
    if base not in (0, 1):
        raise InputError(f"index_base is {quote(base)}, but must be 0 or 1.")
    fields: dict[str, Any] = {"index_base": (base := int(base))}
    index = {}
    for field, cells in labels.items():
        found, declared = numbers[field], given.keys() & {field, "index_base"}
        if found and (min(found) == base or (declared and min(found) >= 0)):
            index[field] = dict(zip(cells, found, strict=True))
            fields[field] = given.get(field, max(found) + 1 - base)
            continue
        fields[field], index[field] = _named(field, cells, found, given.get(field), base)
        if field == "states" and found:
            fields |= _as_names(given)
    keys = [
        state.by_value(index["states"]),
        action.by_value(index["actions"]),
        np.where(ends, ENDS, following.by_value(index["states"] | endings)),
    ]
    if "stage" in columns:
        stage = numbers_of(columns["stage"], "")
        keys.insert(0, stage - min(stage.min(), 1) + base)
        fields["horizon"] = given.get("horizon", float(keys[0].max() + 1 - base))
    return fields, keys


def _check_filled(column: Column, excused: Bools) -> None:
    if "" in column.cells and (blank := (np.array(column.cells) == "") & ~excused).any():
        line = column.lines[int(np.argmax(blank))]
        raise InputError(f"In line {line}, {quote(column.name)} is empty.")


def _named(
    field: str, cells: list[str], numbers: list[int], listed: Any, base: int
) -> tuple[list[str], dict[str, int]]:
    """The names in order, and each cell's index. Numbers such as 10, 20 and 30 are names too."""
    name_of = dict(zip(cells, map(str, numbers) if numbers else cells, strict=True))
    if isinstance(listed, list | tuple):
        names = list(map(str, listed))
    else:
        names = list(map(str, sorted(set(numbers)))) or cells
        _check_spelling(field, names)
    index = {name: i for i, name in enumerate(names, base)}
    if stray := [cell for cell in cells if name_of[cell] not in index]:
        raise InputError(f"The table has {listing(stray)}, which {field} does not list.")
    return names, {cell: index[name_of[cell]] for cell in cells}


def _check_spelling(field: str, names: list[str]) -> None:
    """A slip of the hand would make one more state or action."""
    seen: dict[str, str] = {}
    for name in names:
        folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")
        if seen.setdefault(folded, name) != name:
            raise InputError(
                f"The table has the {field} {quote(seen[folded])} and {quote(name)}. If they are "
                f"one, spell them alike. If not, list all the names in {field}."
            )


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
    if isinstance(given.get("initial"), Integral):
        names["initial"] = str(given["initial"])
    if "terminal_states" in given:
        terminal = given["terminal_states"]
        states = (
            terminal
            if isinstance(terminal, Collection) and not isinstance(terminal, str)
            else [terminal]
        )
        names["terminal_states"] = [
            str(state) if is_number(type(state), False) else state for state in states
        ]
    return names
