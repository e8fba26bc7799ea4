"""Rewards given as rows of indices and a value. Whatever is not listed is 0."""

import math
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.axes import axes_of, axis_lengths
from phistar.solvers.inputs.frames import NamedColumns, named_columns
from phistar.solvers.inputs.names import AXIS_OF, COLUMNS, find_roles, listing
from phistar.solvers.inputs.readers.rewards import (
    REWARD_AXES,
    check_rewards,
    reward_index,
    two_readings,
    with_stray_warning,
    with_unpaid_warning,
    with_values,
)
from phistar.solvers.inputs.values import read_array, read_keys
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.table import Table, run_starts
from phistar.solvers.numerics.arrays import Bools, Floats, Ints

_NAME = "sparse_rewards"


def with_sparse_rewards(
    table: Table, value: Any, reward_axes: str | None, idle: Bools, limits: Limits
) -> Table:
    if columns := named_columns(value):
        value, reward_axes = _from_columns(table, columns)
    array = read_array(value, _NAME)
    if array.ndim != 2 or array.shape[1] not in (3, 4, 5):
        raise InputError(
            f"{_NAME} must be a list of rows [s, a, r], [h, s, a, r], [s, a, s', r] or "
            "[h, s, a, s', r]."
        )
    values = array[:, -1]
    check_rewards(values, _NAME, f"[{array.shape[1] - 1}]")
    axes = {3: "sa", 5: "hsat"}.get(array.shape[1]) or _four_columns(table, array, reward_axes)
    keys = _keys(table, array, axes)
    index = reward_index(table, axes)
    if "h" in axes:
        _check_last_stage(table, keys["h"], len(axes))
        if table.stage is None:
            if table.horizon * index["s"].size > limits.transitions:
                raise LimitError(
                    f"{index['s'].size:,} rewards at each of {table.horizon:,} stages pass the "
                    f"limit of {limits.transitions:,} stored numbers. Lower the horizon."
                )
            index["h"] = np.arange(table.horizon)[:, None]

    cell, wanted = _cells(table, keys, axes), _cells(table, index, axes)
    order = np.argsort(cell, kind="stable")
    cell, starts = cell[order], run_starts(cell[order])
    if starts.size <= cell.size:
        first = starts[np.argmax(np.diff(starts))]
        raise InputError(
            f"{_NAME}[{order[first]}] and {_NAME}[{order[first + 1]}] reward the same "
            f"{'transition' if 't' in axes else 'action'}. Keep one of them."
        )
    nearest = np.minimum(np.searchsorted(cell, wanted), cell.size - 1)
    listed, row = cell[nearest] == wanted, order[nearest]
    table = with_values(table, np.where(listed, values[row], 0.0), axes)
    table = with_unpaid_warning(table, keys["s"][values != 0], idle)
    stray = (values != 0) & ~idle[keys["s"]]
    stray[row[listed]] = False
    return with_stray_warning(table, {axis: keys[axis][stray] for axis in axes})


def _from_columns(table: Table, columns: NamedColumns) -> tuple[Floats, str]:
    """Rows of numbers, and how to read them if they have four columns."""
    roles, axes = find_roles(columns, COLUMNS, {}), axes_of(table)
    if not roles.keys() >= {"state", "action", "reward"}:
        raise InputError(f"{_NAME} has {listing(columns)}, but needs state, action and reward.")
    keys = [
        axes[axis].indices(columns[roles[role]](), _NAME) + table.index_base
        for role, axis in AXIS_OF.items()
        if role in roles
    ]
    rows = read_array([*keys, columns[roles["reward"]]()], f"{_NAME}' columns").T
    return rows, "stage_state_action" if "stage" in roles else "state_action_next"


def _four_columns(table: Table, array: Floats, reward_axes: str | None) -> str:
    """By next state if the indices are in range for that, and some row is a transition."""
    if reward_axes:
        return REWARD_AXES[reward_axes]
    try:
        by_next = _cells(table, _keys(table, array, "sat"), "sat")
    except InputError:
        return "hsa"
    transitions = _cells(table, reward_index(table, "sat"), "sat")
    if not np.isin(by_next[array[:, -1] != 0], transitions).any():
        return "hsa"
    try:
        _keys(table, array, "hsa")
    except InputError:
        return "sat"
    raise two_readings(f"{_NAME} has rows of four columns")


def _keys(table: Table, array: Floats, axes: str) -> dict[str, Ints]:
    return read_keys(array, _NAME, axes, axis_lengths(table), table.index_base)


def _cells(table: Table, index: dict[str, Ints], axes: str) -> Ints:
    """One number for each place. An axis has room for the end of the episode, −1."""
    shape = [axis_lengths(table)[axis] + 1 for axis in axes]
    if math.prod(shape) >= 2**63:
        raise LimitError(f"The MDP is too large for {_NAME} of this form. Give outcome_rewards.")
    return np.ravel_multi_index([index[axis] + 1 for axis in axes], shape)


def _check_last_stage(table: Table, stage: Ints, columns: int) -> None:
    if stage.max() < table.horizon - 1:
        base = table.index_base
        row = [table.horizon - 1 + base, *[base] * (columns - 1), 0]
        raise InputError(
            f"{_NAME} ends at {table.name_stage(stage.max())}, but horizon is {table.horizon}. If "
            f"the later stages pay nothing, say so with the row {row}."
        )
