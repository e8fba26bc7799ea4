"""From a table with a row for each outcome to the fields of `mdp`."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.causes import TYPED_SLACK
from phistar.solvers.inputs.description import REWARD_FIELDS
from phistar.solvers.inputs.files.cell_text import Column, flags_of, numbers_of
from phistar.solvers.inputs.files.tables import LINE, read_table
from phistar.solvers.inputs.frames import NamedColumns
from phistar.solvers.inputs.names import (
    COLUMNS,
    Names,
    find_roles,
    how_to_name,
    listing,
    unused_notes,
)
from phistar.solvers.inputs.readers.labels import read_notes
from phistar.solvers.inputs.values import flat_items, is_null, is_number, unboxed
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.numerics.arrays import Floats

_NEEDED = ("state", "action", "next_state")
_MISSING = {"", "-", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "NULL", "null"}
_IS_LOG = "a log of episodes and not a model. Give it to `phistar assess`, or phistar.assess"


def file_fields(
    data: bytes, suffix: str, given: Mapping[str, Any], names: Names, limits: Limits
) -> dict[str, Any]:
    most = limits.transitions
    table = read_table(data, suffix, as_text=True, named=names.values(), most_rows=most)
    find_roles(table.column_names, COLUMNS, names)  # refuses a name that is there twice
    columns = {name: table[i].to_pylist for i, name in enumerate(table.column_names)}
    return table_fields(columns, given, names, columns.pop(LINE, list)())


def table_fields(
    table: NamedColumns, given: Mapping[str, Any], names: Names, lines: Sequence[int] = ()
) -> dict[str, Any]:
    """`lines` are the rows' places in a file of text."""
    given = {name: value for name, value in given.items() if not is_null(value)}
    roles = find_roles(table, COLUMNS, names)
    if "episode" in roles:
        raise InputError(f"The table has the column {quote(roles['episode'])}, so it is {_IS_LOG}.")
    if lacking := [role for role in _NEEDED if role not in roles]:
        raise InputError(
            f"The table needs a header with the columns {', '.join(_NEEDED)} and probability, but "
            f"none of {listing(table)} is named like {lacking[0]}. {how_to_name(lacking[0])}"
        )
    columns = {role: Column.of(name, table[name](), lines) for role, name in roles.items()}
    columns, terminal = _outcome_rows(columns)
    fields, keys = _places(columns, terminal, given)
    notes = [*read_notes(given.get("notes")), *unused_notes(table, roles)]
    if "initial" not in given and isinstance(fields["states"], list):
        notes.append(f"Episodes start in {quote(fields['states'][0])}. initial changes that.")
    weights = numbers_of(columns["probability"], "") if "probability" in columns else None
    fields["sparse_transitions"] = np.column_stack([*keys, _probabilities(keys, weights)])
    if "reward" in columns and not given.keys() & REWARD_FIELDS:
        # A probability has no thousands, so its comma is a decimal one.
        commas = {role for role, column in columns.items() if "," in "".join(column.cells)}
        doubtful = "." if "probability" in commas else ".," if "reward" in commas else ""
        fields["outcome_rewards"] = numbers_of(columns["reward"], doubtful)
    return {**given, **fields, "notes": notes}


def _outcome_rows(columns: dict[str, Column]) -> tuple[dict[str, Column], list[str]]:
    """Without empty rows, comments and repeats of the header; and the states of the rows with no
    action, which are terminal."""
    if len({len(column.cells) for column in columns.values()}) > 1:
        raise InputError("The table's columns differ in length.")
    state, action, following = (columns[role] for role in _NEEDED)
    remarks = (column.test(lambda cell: cell[:1] in "#") for column in columns.values())
    filled = np.sum([~column.among({""}) for column in columns.values()], axis=0)
    skipped = reduce(np.logical_and, remarks, filled <= 1)
    skipped |= state.among({state.name}) & action.among({action.name})
    acting = state.among(set(state.where(~action.among(_MISSING)).cells))
    # Beside another action of its state, a word such as NA or None is the name of one.
    idle = action.among(_MISSING - set(action.where(acting).cells) | {""}) & ~skipped
    leads_on = ~following.among(_MISSING) & (following.cells != state.cells)
    wrong = acting | leads_on | ~state.among(set(following.cells) - _MISSING)
    if "reward" in columns:
        wrong |= columns["reward"].test(lambda cell: cell.strip("0.,") not in _MISSING)
    action.require(
        ~(idle & wrong),
        "but must name one action. Only a terminal state that some row enters has none, and its "
        "own row has no reward and leads nowhere else.",
    )
    if (idle | skipped).all():
        raise InputError("The table has a header, but no rows.")
    kept = {role: column.where(~idle & ~skipped) for role, column in columns.items()}
    return kept, list(state.where(idle).cells)


def _places(
    columns: Mapping[str, Column], terminal: list[str], given: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Floats]]:
    """The fields that count or name states and actions, and the index columns of sparse rows."""
    state, action, following = (columns[role] for role in _NEEDED)
    ends = np.zeros(len(state.cells), np.bool_)
    if "terminated" in columns:
        ends = flags_of(columns["terminated"])
    # Such a word is a state if it is listed, or is both entered and left.
    listed = map(
        str, flat_items(given.get("states", [])) + flat_items(given.get("terminal_states", []))
    )
    no_state = (_MISSING | {"*"}) - {*listed, *(set(state.cells) & set(following.cells))} | {""}
    state.require(~state.among(no_state), "but must be one state. For any state, give each a row.")
    action.require(~action.among({"*"}), "but must be one action. For any action, give each a row.")
    following.require(~following.among(no_state) | ends, "but must be one state, or -1 to end.")
    endings = dict.fromkeys(no_state | {"-1", "-1.0"} - set(state.cells), ENDS)
    states = [cell for cell in (*state.cells, *following.cells, *terminal) if cell not in endings]
    labels = {"states": _as_numbers(states), "actions": _as_numbers(action.cells)}
    numbers = {
        field: sorted(map(int, found.values()))
        for field, found in labels.items()
        if all(isinstance(label, int) for label in found.values())
    }
    lowest = min((found[0] for found in numbers.values()), default=0)
    base = unboxed(given.get("index_base", int(lowest == 1)))
    if base not in (0, 1):
        raise InputError(f"index_base is {quote(base)}, but must be 0 or 1.")
    fields: dict[str, Any] = {"index_base": (base := int(base))}
    index: dict[str, Any] = dict(labels)
    for field, found in labels.items():
        least, declared = numbers.get(field, [-1])[0], given.keys() & {field, "index_base"}
        if least == base or (declared and least >= 0):
            fields[field] = given.get(field, numbers[field][-1] + 1 - base)
            continue
        fields[field], index[field] = _named(field, found, given.get(field), base)
        if field == "states" and any(isinstance(label, int) for label in found.values()):
            fields |= _as_names(given, len(fields[field]))
    if terminal and "terminal_states" not in given:
        fields["terminal_states"] = sorted({index["states"][cell] for cell in terminal})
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


def _probabilities(keys: list[Floats], given: Floats | None) -> Floats:
    """Refuses a log, or many models in one table, which `normalize` would turn into one model."""
    action = np.unique(np.column_stack(keys[:-1]), axis=0, return_inverse=True)[1].ravel()
    weights = np.ones(action.size) if given is None else given
    sums = np.bincount(action, weights)
    if (excess := sums[action] > 1 + TYPED_SLACK).any() and given is None:
        raise InputError(
            "An action has several rows, but no column is named like a probability. "
            f"{how_to_name('probability')} Or the table is {_IS_LOG}."
        )
    outcomes = np.column_stack([action, keys[-1]])[excess]
    if weights.max() > 1 or len(np.unique(outcomes, axis=0)) == len(outcomes):
        return weights
    alike = np.abs(sums - round(sums[0])).max() <= TYPED_SLACK * sums[0]
    held = f"{round(sums[0])} models. Keep one" if alike else f"several models, or is {_IS_LOG}"
    raise InputError(
        f"Outcomes repeat, and an action's probabilities sum to {sums.max():.6g}, so the table "
        f"holds {held}."
    )


def _as_numbers(cells: Iterable[str]) -> dict[str, int | str]:
    """Each cell as a whole number, if it is one."""
    labels: dict[str, int | str] = {cell: cell for cell in cells}
    for cell in labels:
        with suppress(ValueError):
            if "_" not in cell and (number := float(cell)).is_integer() and abs(number) < 2**53:
                labels[cell] = int(number)
    return labels


def _named(
    field: str, labels: Mapping[str, int | str], listed: Any, base: int
) -> tuple[list[str], dict[str, int]]:
    """The names, and each cell's index. Numbers are names too: they come first, in their order."""
    if isinstance(listed, Collection) and not isinstance(listed, str | Set):
        names = list(map(str, listed))
    else:
        numbers = sorted({label for label in labels.values() if isinstance(label, int)})
        names = [*map(str, numbers), *(word for word in labels.values() if isinstance(word, str))]
        _check_spelling(field, names)
    index = {name: i for i, name in enumerate(names, base)}
    name_of = {cell: cell if cell in index else str(label) for cell, label in labels.items()}
    if stray := [cell for cell, name in name_of.items() if name not in index]:
        raise InputError(f"The table has {listing(stray)}, which {field} does not list.")
    return names, {cell: index[name] for cell, name in name_of.items()}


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


def _as_names(given: Mapping[str, Any], states: int) -> dict[str, Any]:
    """Where the table's numbers are names, so are the caller's, unless there is one a state."""
    return {
        field: [quote(item) if is_number(type(item), False) else item for item in items]
        for field in given.keys() & {"initial", "terminal_states"}
        if len(items := flat_items(given[field])) != states or np.isscalar(given[field])
    }
