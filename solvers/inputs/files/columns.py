"""From a table with a row for each outcome to the fields of `mdp`."""

import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.causes import TYPED_SLACK
from phistar.solvers.inputs.description import REWARD_FIELDS
from phistar.solvers.inputs.files.cell_text import Column, flags_of, numbers_of
from phistar.solvers.inputs.files.tables import LINE, read_table
from phistar.solvers.inputs.frames import Columns
from phistar.solvers.inputs.names import (
    COLUMNS,
    Names,
    find_roles,
    how_to_name,
    listing,
    unused_notes,
)
from phistar.solvers.inputs.readers.labels import read_notes
from phistar.solvers.inputs.values import is_null, is_number, unboxed
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.numerics.arrays import Bools, Floats

_NEEDED = ("state", "action", "next_state")
_MISSING = {"", "NA", "NaN", "nan", "<NA>", "None", "NULL", "null", "N/A", "n/a", "#N/A", "-"}
_ANY = {"*", "NA"}  # as the R package pomdp and Cassandra's format write "every state"
_IS_LOG = "a log of episodes and not a model. Give it to `phistar assess`, or phistar.assess"


def file_fields(
    data: bytes, suffix: str, given: Mapping[str, Any], names: Names, limits: Limits
) -> dict[str, Any]:
    table = read_table(
        data, suffix, as_text=True, named=list(names.values()), most_rows=limits.transitions
    )
    header = [name for name in table.column_names if name != LINE]
    find_roles(header, COLUMNS, names)  # refuses a name that is there twice
    lines = table[LINE].to_pylist() if LINE in table.column_names else None
    columns = {name: partial(lambda name: table[name].to_pylist(), name) for name in header}
    return table_fields(columns, given, names, lines)


def table_fields(
    table: Columns, given: Mapping[str, Any], names: Names, lines: Sequence[int] | None = None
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
    columns, terminal = _without_terminal_rows(_read_columns(table, roles, lines))
    fields, keys = _places(columns, terminal, given)
    notes = [*read_notes(given.get("notes")), *unused_notes(table, roles)]
    if "initial" not in given and isinstance(fields["states"], list):
        notes.append(f"Episodes start in {quote(fields['states'][0])}. initial changes that.")
    commas = {role for role, column in columns.items() if "," in "".join(column.cells)}
    weights = numbers_of(columns["probability"], "") if "probability" in columns else None
    fields["sparse_transitions"] = np.column_stack([*keys, _probabilities(keys, weights)])
    if "reward" in columns and not given.keys() & REWARD_FIELDS:
        # A probability has no thousands, so its comma is a decimal one.
        doubtful = "." * bool(commas & {"probability", "reward"}) + "," * (
            "probability" not in commas
        )
        fields["outcome_rewards"] = numbers_of(columns["reward"], doubtful)
    return {**given, **fields, "notes": notes}


def _read_columns(
    table: Columns, roles: Mapping[str, str], lines: Sequence[int] | None
) -> dict[str, Column]:
    """By role and as text, without empty rows, comments and repeats of the header."""
    columns = {}
    for role, name in roles.items():
        texts = ("" if cell is None else str(cell).strip().strip('"') for cell in table[name]())
        cells = [unicodedata.normalize("NFC", text) for text in texts]
        columns[role] = Column(
            name, cells, lines or range(1, len(cells) + 1), "line" if lines else "row"
        )
    if len({len(column.cells) for column in columns.values()}) > 1:
        raise InputError("The table's columns differ in length.")
    blank = [
        column.among({"", *(cell for cell in column.cells if cell.startswith("#"))})
        for column in columns.values()
    ]
    blank.append(columns["action"].among({""}))
    titles = [column.among({column.name}) for column in columns.values()]
    return _only(columns, ~np.all(blank, axis=0) & ~np.all(titles, axis=0))


def _only(columns: Mapping[str, Column], keep: Bools) -> dict[str, Column]:
    if not keep.any():
        raise InputError("The table has a header, but no rows.")
    return {role: column.where(keep) for role, column in columns.items()}


def _without_terminal_rows(columns: dict[str, Column]) -> tuple[dict[str, Column], list[str]]:
    """A row with no action says that its state is terminal. Also returns those states."""
    state, action, following = (columns[role] for role in _NEEDED)
    idle = action.among(_MISSING)
    # Beside another action of its state, a word such as NA or None is the name of one.
    idle &= action.among({""}) | ~state.among(set(state.where(~idle).cells))
    idle &= action.among({""}) | ~action.among(set(action.where(~idle).cells))
    acting, entered = set(state.where(~idle).cells), set(following.cells)
    rewards = columns["reward"].cells if "reward" in columns else [""] * idle.size
    for row in np.flatnonzero(idle).tolist():
        name, unpaid = state.cells[row], not rewards[row].strip("0.,") or rewards[row] in _MISSING
        if not (
            name in entered
            and name not in acting
            and following.cells[row] in {name, *_MISSING}
            and unpaid
        ):
            raise action.refuse(
                row,
                "but must name one action. Only a terminal state has none, and its row has no "
                "reward and leads nowhere else.",
            )
    return _only(columns, ~idle), list(dict.fromkeys(state.where(idle).cells))


def _places(
    columns: Mapping[str, Column], terminal: list[str], given: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Floats]]:
    """The fields that count or name states and actions, and the index columns of sparse rows."""
    state, action, following = (columns[role] for role in _NEEDED)
    ends = np.zeros(len(state.cells), np.bool_)
    if "terminated" in columns:
        ends = flags_of(columns["terminated"])
    leaving = dict.fromkeys(state.cells)
    known = {*leaving, *terminal, *map(str, _items(given.get("terminal_states")))}
    missing = _MISSING - known | {""}
    wildcards = _ANY - {*following.where(~ends).cells, *map(str, _items(given.get("states")))}
    for column, wrong, why in (
        (state, state.among({""}), "but must name a state."),
        (state, state.among(wildcards), "which cannot stand for any state. Give each its rows."),
        (action, action.among({"*"}), "which cannot stand for any action. Give each its rows."),
        (
            following,
            following.among(missing | {"*"} - known) & ~ends,
            "but must name a state, or be -1 for the end.",
        ),
    ):
        if wrong.any():
            raise column.refuse(int(wrong.argmax()), why)
    endings = dict.fromkeys(missing | {"-1", "-1.0"} - known, ENDS)
    states = leaving | dict.fromkeys([*following.cells, *terminal])
    labels = {
        "states": _as_numbers([cell for cell in states if cell not in endings]),
        "actions": _as_numbers(list(dict.fromkeys(action.cells))),
    }
    numbers = {
        field: [label for label in found.values() if isinstance(label, int)]
        for field, found in labels.items()
    }
    counted = [field for field in labels if len(numbers[field]) == len(labels[field])]
    lowest = min((min(numbers[field]) for field in counted), default=0)
    base = unboxed(given.get("index_base", int(lowest == 1)))
    if base not in (0, 1):
        raise InputError(f"index_base is {quote(base)}, but must be 0 or 1.")
    fields: dict[str, Any] = {"index_base": (base := int(base))}
    index: dict[str, Any] = {}
    for field, found in labels.items():
        least, declared = min(numbers[field], default=0), given.keys() & {field, "index_base"}
        if field in counted and (least == base or (declared and least >= 0)):
            index[field] = found
            fields[field] = given.get(field, max(numbers[field]) + 1 - base)
            continue
        fields[field], index[field] = _named(field, found, given.get(field), base)
        if field == "states" and numbers[field]:
            fields |= _as_names(given, len(fields[field]))
    if terminal and "terminal_states" not in given:
        marked = [index["states"][cell] for cell in terminal]
        count = len(fields["states"]) if np.ndim(fields["states"]) else int(fields["states"])
        fields["terminal_states"] = np.isin(np.arange(count) + base, marked)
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
    if np.abs(sums - (models := round(sums[0]))).max() <= TYPED_SLACK * models:
        raise InputError(
            f"Outcomes repeat, and each action's probabilities sum to {models}, so the table holds "
            f"{models} models. Keep the rows of one."
        )
    raise InputError(
        f"Outcomes repeat, and an action's probabilities sum to {sums.max():.6g}, so the table "
        f"holds several models, or is {_IS_LOG}."
    )


def _as_numbers(cells: list[str]) -> dict[str, int | str]:
    """Each cell as a whole number, if it is one."""
    labels: dict[str, int | str] = {cell: cell for cell in cells}
    for cell in cells:
        with suppress(ValueError):
            if "_" not in cell and (number := float(cell)).is_integer() and abs(number) < 2**53:
                labels[cell] = int(number)
    return labels


def _named(
    field: str, labels: Mapping[str, int | str], listed: Any, base: int
) -> tuple[list[str], dict[str, int]]:
    """The names, and each cell's index. Numbers are names too: they come first, in their order."""
    if np.ndim(listed):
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
    names = {}
    for field in given.keys() & {"initial", "terminal_states"}:
        if len(items := _items(given[field])) < states:
            names[field] = [quote(item) if is_number(type(item), False) else item for item in items]
    return names


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, set) else np.array(value, object).ravel().tolist()
