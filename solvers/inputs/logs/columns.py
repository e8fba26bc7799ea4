"""A log's columns, from a file, a data frame, arrays or a Minari data set."""

import base64
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.files.tables import read_table
from phistar.solvers.inputs.names import Names, find_roles, how_to_name, listing
from phistar.solvers.numerics.arrays import Floats

MOST_STEPS = 20_000_000
_USUAL = {
    "episode": "episodeid ep trajectory trajectoryid traj",
    "step": "t timestep stepid stage h",
    "state": "s states obs observation observations",
    "action": "a actions act",
    "reward": "r rewards rew",
    "next_state": "sprime snext nextstates nextobs nextobservation nextobservations",
    "terminated": "terminal terminals terminations isterminal",
    "truncated": "truncations timeout timeouts",
    "done": "dones",
    "is_last": "",
    "batch": "",
}

LogColumns = dict[str, Any]  # from roles to Arrow arrays of one length


def read_columns(log: Any, names: Names | None = None) -> LogColumns:
    """One row for each step. `names` says which column is which, where the names are unusual."""
    if isinstance(log, Mapping) and log.keys() == {"name", "base64"}:
        log = read_log_file(_decoded(log["base64"]), names, str(log["name"]))
    elif isinstance(log, str | Path):
        log = read_log_file(log, names)
    elif hasattr(log, "iterate_episodes"):
        fields = "observations", "actions", "rewards", "terminations", "truncations"
        log = [{name: getattr(one, name) for name in fields} for one in log.iterate_episodes()]
    if isinstance(log, list) and log and all(isinstance(row, Mapping) for row in log):
        log = {name: [row.get(name) for row in log] for name in log[0]}
    found = log if isinstance(log, Mapping) else getattr(log, "columns", None)
    found = log.column_names if isinstance(log, pa.Table) else found
    found = getattr(getattr(log, "dtype", None), "names", found)
    if found is None:
        raise InputError("log must be a file, a DataFrame, a dict of columns or a Minari data set.")
    found = [name for name in found if isinstance(name, str)]
    roles = find_roles(found, _USUAL, names or {})
    for role in ("state", "action"):
        if role not in roles:
            raise InputError(f"The log has no {role} among {listing(found)}. {how_to_name(role)}")
    columns = {role: _array(log[name], name) for role, name in roles.items()}
    if len(sizes := {len(column) for column in columns.values()}) > 1:
        listed = ", ".join(f"{roles[role]} {len(column):,}" for role, column in columns.items())
        raise InputError(f"The log's columns must have one length, but have these: {listed}.")
    if sizes != {0} and _is_nested(columns["action"]):
        columns = _flattened(columns)
    if nested := [role for role, column in columns.items() if pa.types.is_nested(column.type)]:
        raise InputError(f"Each {nested[0]} in the log must be one number or name, not several.")
    if (steps := len(columns["state"])) > MOST_STEPS:
        raise LimitError(f"The log has {steps:,} steps, but the limit is {MOST_STEPS:,}.")
    if not steps:
        raise InputError("The log has no steps.")
    return columns


def read_log_file(source: str | Path | bytes, names: Names | None, name: str = "") -> LogColumns:
    """By the file's own names."""
    named = {*_USUAL, *(names or {}).values()}
    table = read_table(source, name, named=named, most_rows=MOST_STEPS)
    pa.default_memory_pool().release_unused()  # parsing takes twice the table's memory
    if len(set(headings := [*filter(None, table.column_names)])) < len(headings):
        raise InputError(f"Two of the log's columns have the same name: {listing(headings)}.")
    return dict(zip(table.column_names, table.columns, strict=True))


def mapped(column: Any, meaning: Callable[[Any], int]) -> Any:
    """The meaning of each entry, which is asked once for each distinct one. Missing is None."""
    distinct = pc.unique(column)
    meanings = np.fromiter(map(meaning, distinct.to_pylist()), np.int32, len(distinct))
    return meanings[np.asarray(pc.index_in(column, distinct))]


def numbers(column: Any) -> Floats:
    """NaN where an entry is no number."""
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        text = pc.utf8_trim_whitespace(column)
        valid = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
        column = pc.if_else(valid, text, None)
    with suppress(pa.ArrowException):
        return np.asarray(column.cast(pa.float64(), safe=False))
    return np.full(len(column), np.nan)


def _decoded(text: Any) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except (ValueError, TypeError):
        raise InputError("log.base64 must be the file's bytes in base64.") from None


def _array(values: Any, name: str) -> Any:
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__len__"):
        raise InputError(f"The log's {listing([name])} must be a list, with an entry a step.")
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        if getattr(values, "ndim", 1) > 1:
            values = np.asarray(values)
            values = values[:, 0] if values.shape[1:] == (1,) else list(values)
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):  # such as numbers beside names
            values = pa.array([None if value is None else str(value) for value in values])
    if pa.types.is_null(values.type):
        return values.cast(pa.int8())
    return values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values


def _is_nested(column: Any) -> bool:
    return hasattr(column.type, "value_field")


def _flattened(columns: LogColumns) -> LogColumns:
    """From a list for each episode, whose states may end with the one after its last action."""

    def sizes(role: str) -> Any:
        return np.asarray(pc.list_value_length(columns[role]).fill_null(0))

    steps = sizes("action")
    episode = np.arange(steps.size).repeat(steps)
    step = np.arange(episode.size) - (steps.cumsum() - steps)[episode]
    flat = {"episode": pa.array(episode)}
    for role, column in columns.items():
        if not _is_nested(column):
            if role not in ("episode", "batch"):
                raise InputError(f"Like action, {role} must have a list for each episode.")
            flat[role] = column.take(episode)
            continue
        size, entries = sizes(role), pc.list_flatten(column)
        one_more = role == "state" and size[0] == steps[0] + 1
        if (wrong := np.flatnonzero(size != steps + one_more)).size:
            raise InputError(
                f"Episode {wrong[0]} has {steps[wrong[0]]} actions, but {size[wrong[0]]} of {role}."
            )
        place = (size.cumsum() - size)[episode] + step
        flat[role] = entries.take(place)
        if one_more:
            flat["next_state"] = entries.take(place + 1)
    return flat
