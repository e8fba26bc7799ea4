"""Counts and names of states and actions, and the fields that refer to states."""

import math
from collections import Counter
from collections.abc import Set
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.axes import axes_of
from phistar.solvers.inputs.dust import find_dust
from phistar.solvers.inputs.frames import aligned, is_frame
from phistar.solvers.inputs.values import (
    as_indices,
    is_index,
    read_array,
    read_count,
    require,
    unboxed,
)
from phistar.solvers.inputs.words import brackets, quote
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.table import ROW_SUM_SLACK, Table, rounding_advice
from phistar.solvers.numerics.arrays import Bools, Floats

LONGEST_NAME = 200
_MOST_NOTES, _LONGEST_NOTE = 50, 2000
_ROUNDING = 2.0**-51  # what dividing by the sum can leave, so that rescaling twice changes nothing


def with_labels(table: Table, states: Any, actions: Any, may_grow: bool, limits: Limits) -> Table:
    """`may_grow` says that the dynamics only show a least number of states and actions."""
    states, state_names = _read_labels(states, "states", table.states, may_grow, limits.states)
    actions, names = _read_labels(actions, "actions", table.actions, may_grow, limits.actions)
    table = table._replace(states=states, state_names=state_names or table.state_names)
    return table._replace(actions=actions, action_names=names or table.action_names)


def read_notes(value: Any) -> tuple[str, ...]:
    notes = [value] if isinstance(value, str) else _plain(value) or []
    short = isinstance(notes, list) and len(notes) <= _MOST_NOTES
    if not (short and all(isinstance(note, str) and len(note) <= _LONGEST_NOTE for note in notes)):
        raise InputError(
            f"notes must be at most {_MOST_NOTES} texts, of at most {_LONGEST_NOTE:,} characters."
        )
    return tuple(notes)


def read_terminal(table: Table, value: Any) -> Bools:
    """By state, from a list of states or from a flag for each."""
    name, terminal, listed = "terminal_states", np.zeros(table.states, np.bool_), _plain(value)
    if listed is None or listed == []:
        return terminal
    flags = isinstance(listed, list) and all(isinstance(item, bool | np.bool_) for item in listed)
    states = read_array(_numbered(table, listed, name), name, flags=flags)
    if states.ndim > 1:
        raise InputError(f"{name} must be one flat list of states, or a flag for each state.")
    if not flags and is_index(states, 2).all() and not states.all():
        # As a list of states, these would repeat one, or leave none that is not terminal.
        named = isinstance(listed, list) and any(isinstance(item, str) for item in listed)
        flags = not named and (states.size > 2 or states.shape == terminal.shape)
    if not flags:
        terminal[as_indices(states, name, table.states, table.index_base)] = True
        return terminal
    if is_frame(value):
        states = aligned(value, name, axes_of(table), "s", zeros=True)
    if states.shape != terminal.shape:
        raise InputError(
            f"{name} has {states.size:,} flags, but there are {table.states:,} states. Give one "
            "for each, or list the terminal states."
        )
    return states.astype(np.bool_)


def read_initial(
    table: Table, value: Any, zero_below: float | None, idle: Bools
) -> tuple[Floats, int]:
    """By state, and how many of its entries were dust."""
    single = unboxed(value := aligned(value, "initial", axes_of(table), "s", zeros=True))
    if isinstance(single, str):
        if single == "uniform" and single not in (table.state_names or ()):
            acting = np.bincount(table.state, minlength=table.states).astype(np.bool_) & ~idle
            mass = (acting if acting.any() else idle).astype(np.float64)
            return mass / max(mass.sum(), 1.0), 0
        value = _numbered(table, single, "initial")
    array = read_array(value, "initial")
    if not array.ndim or (array.shape == (1,) and (table.states > 1 or not array.any())):
        mass = np.zeros(table.states)
        mass[as_indices(array.reshape(()), "initial", table.states, table.index_base)] = 1
        return mass, 0
    if array.shape != (table.states,):
        raise InputError(
            f"initial has shape {brackets(array.shape)}, but must be one state, or a probability "
            f"for each of the {table.states:,} states."
        )
    is_dust = find_dust(np.array([0, array.size]), array, zero_below)
    good = np.isfinite(array) & ((array > 0) | is_dust)
    require(good, array, "initial", "must be a probability.")
    mass = np.where(is_dust, 0.0, array)
    dust = np.count_nonzero(array) - np.count_nonzero(mass)
    with np.errstate(over="ignore"):
        total = float(mass.sum())
    if not (0 < total < math.inf and (table.normalize or abs(total - 1) <= ROW_SUM_SLACK)):
        advice = ", or set normalize to true to rescale it" if 0 < total < math.inf else ""
        raise InputError(
            f"initial sums to {total:.9g}, not 1.{rounding_advice(mass)} Mend it{advice}."
        )
    total = math.fsum(mass[mass > 0])
    exact = abs(total - 1) <= _ROUNDING and np.count_nonzero(mass) > 1
    return mass if exact else mass / total, int(dust)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple | range | Set) else value


def _numbered(table: Table, value: Any, field: str) -> Any:
    """A state or a list of states, with numbers in place of names."""
    states = axes_of(table)["s"]
    numbers = [
        states.index(item, field) + states.base if isinstance(item, str) else item
        for item in (value if isinstance(value, list) else [value])
    ]
    return numbers if isinstance(value, list) else numbers[0]


def _read_labels(
    value: Any, field: str, found: int, may_grow: bool, limit: int
) -> tuple[int, tuple[str, ...] | None]:
    if value is None:
        return read_count(found, f"The number of {field}", limit), None
    if isinstance(value, Set):
        raise InputError(f"{field} is a set, which has no order. Give a list.")
    given = _plain(value if isinstance(unboxed(value), str) else unboxed(value))
    names = _read_names(given, field) if isinstance(given, list) else None
    count = read_count(given if names is None else len(names), f"The number of {field}", limit)
    if count < found or (count > found and not may_grow):
        hint = " If indices start at 1, set index_base to 1." * (may_grow and found == count + 1)
        raise InputError(
            f"{field} declares {count:,}, but the dynamics have {found:,} {field}. Make them "
            f"agree, or leave {field} out.{hint}"
        )
    return count, names


def _read_names(names: list[Any], field: str) -> tuple[str, ...]:
    for i, name in enumerate(names):
        if not (isinstance(name, str) and len(name) <= LONGEST_NAME):
            raise InputError(
                f"{field}[{i}] is {quote(name)}, but a name must be a string of at most "
                f"{LONGEST_NAME} characters. Or give {field} as a count."
            )
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        raise InputError(f"{field} has the name {quote(name)} twice. Make the names differ.")
    return tuple(map(str, names))
