"""Every shape of rewards, as the mean reward of each row of a table."""

from dataclasses import replace
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.readers.dynamics import read_keys
from phistar.solvers.inputs.values import Tensor, read_array, require, wrong_shape
from phistar.solvers.inputs.words import brackets, quote
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.table import ENDS, Table, run_starts
from phistar.solvers.numerics.arrays import Bools, Floats, Ints

LARGEST_REWARD = 1e300  # so that sums over any horizon are finite
REWARD_AXES = ("stage_state_action", "state_action_next")
_SIZE_RULE = (
    f"must be finite, and at most {LARGEST_REWARD:g} in size. To forbid an action, mark it in "
    "`available`."
)


def is_reward(values: Floats) -> Bools:
    return np.asarray(np.abs(values) <= LARGEST_REWARD)


def with_rewards(
    table: Table, tensor: Tensor, action_first: bool, reward_axes: str | None, terminal: Bools
) -> tuple[Table, Ints]:
    """Also returns the terminal states that hold a reward, which is never paid."""
    axes = _choose_axes(tensor.shape, table, action_first, reward_axes)
    by_outcome = axes.endswith("t")
    if by_outcome and (table.next_state == ENDS).any():
        raise InputError(
            "rewards that depend on s' need a next state for every transition, the last stage's "
            "too. Give those (terminal_states can end episodes), or give rewards as [s][a]."
        )
    index = {"s": table.state, "a": table.action}
    if table.stage is not None:
        index["h"] = table.stage
    if by_outcome:
        index = {axis: table.by_outcome(index[axis]) for axis in index} | {"t": table.next_state}
    ignored = terminal[index["s"]]

    def read(stage: int | None = None) -> Floats:
        place = [np.broadcast_to(index.get(axis, stage or 0), ignored.shape) for axis in axes]
        values = _lookup(tensor, place)
        values[ignored] = 0
        if not (good := is_reward(values)).all():
            i = np.argmin(good)
            where = brackets(axis[i] for axis in place)
            raise InputError(f"rewards{where} is {quote(values[i])}, but {_SIZE_RULE}")
        return row_means(table.first_outcome, table.probability, values) if by_outcome else values

    each_stage = "h" in axes and table.stage is None
    reward = np.array([read(stage) for stage in range(table.horizon)]) if each_stage else read()
    unpaid = _states_with_rewards(tensor, axes) if terminal.any() else np.empty(0, np.int64)
    return replace(table, reward=reward), unpaid[terminal[unpaid]]


def with_sparse_rewards(
    table: Table, value: Any, terminal: Bools, limits: Limits
) -> tuple[Table, Ints]:
    """As `with_rewards`, from rows [s, a, r] or [h, s, a, r]. The rest is 0."""
    name = "sparse_rewards"
    array = read_array(value, name)
    if array.ndim != 2 or array.shape[1] not in (3, 4):
        raise InputError(f"{name} must be a list of rows [s, a, r] or [h, s, a, r].")
    keys = read_keys(array[:, :-1], name, (table.horizon, table.states, table.actions))
    if len(keys) == 3 and keys[0].max() < table.horizon - 1:
        raise InputError(
            f"{name} ends at stage {keys[0].max()}, but horizon is {table.horizon}. If the later "
            f"stages pay nothing, say so with the row [{table.horizon - 1}, 0, 0, 0]."
        )
    values = array[:, -1]
    require(is_reward(values), values, name, _SIZE_RULE, f"[{len(keys)}]")
    shape = (table.horizon, table.states, table.actions)[-len(keys) :]
    cell = np.ravel_multi_index(keys, shape)
    order = np.argsort(cell, kind="stable")
    cell, starts = cell[order], run_starts(cell[order])
    if starts.size <= cell.size:
        first = starts[np.argmax(np.diff(starts))]
        raise InputError(
            f"{name}[{order[first]}] and {name}[{order[first + 1]}] reward the same action. "
            "Keep one of them."
        )
    wanted = table.state * table.actions + table.action
    if len(keys) == 3:
        if table.stage is None and table.horizon * wanted.size > limits.transitions:
            raise LimitError(
                f"Rewards for {wanted.size:,} pairs at {table.horizon:,} stages pass the limit of "
                f"{limits.transitions:,} stored numbers. Lower the horizon."
            )
        stage = np.arange(table.horizon)[:, None] if table.stage is None else table.stage
        wanted = stage * (table.states * table.actions) + wanted
    found = np.minimum(np.searchsorted(cell, wanted), cell.size - 1)
    reward = np.where(cell[found] == wanted, values[order][found], 0.0)
    return replace(table, reward=reward), np.unique(keys[-2][terminal[keys[-2]] & (values != 0)])


def row_means(first_outcome: Ints, weights: Floats, values: Floats) -> Floats:
    """Weighted means by row, exact where a row's values are equal, and 0 without weight."""
    sizes = np.diff(first_outcome)
    filled = np.flatnonzero(sizes)
    first = first_outcome[filled]
    base = values[first]
    means = np.zeros(sizes.size)
    with np.errstate(all="ignore"):  # a sum of weights that is 0 or overflows is refused later
        total = np.add.reduceat(weights, first)
        share = weights / np.repeat(total, sizes[filled])
        shift = np.add.reduceat(share * (values - np.repeat(base, sizes[filled])), first)
    means[filled] = np.where(np.isfinite(shift), base + shift, 0)
    return means


def _choose_axes(
    shape: tuple[int, ...], table: Table, action_first: bool, reward_axes: str | None
) -> str:
    length = {"h": table.horizon, "s": table.states, "a": table.actions, "t": table.states}
    following = "ast" if action_first else "sat"
    readings = dict(zip(REWARD_AXES, ["hsa", following], strict=True))
    allowed = ["s", "sa", "hsa", following, "h" + following]
    if reward_axes and len(shape) == 3:
        allowed = [readings[reward_axes]]
    forms = {axes: tuple(length[axis] for axis in axes) for axes in allowed}
    matches = [axes for axes in forms if forms[axes] == shape]
    if not matches:
        raise wrong_shape("rewards", shape, **forms)
    if len(matches) > 1:
        raise InputError(
            f"rewards has shape {brackets(shape)}, which has two readings. Set reward_axes to "
            f'"{REWARD_AXES[0]}" if they depend on the stage, or to "{REWARD_AXES[1]}" if they '
            "depend on the next state."
        )
    return matches[0]


def _lookup(tensor: Tensor, place: list[Ints]) -> Floats:
    if not place[-1].size:
        return np.empty(0)
    row = np.ravel_multi_index(place[:-1], tensor.shape[:-1]) if place[1:] else 0
    return np.asarray(tensor.matrix[row, place[-1]])


def _states_with_rewards(tensor: Tensor, axes: str) -> Ints:
    if axes == "s":
        return np.flatnonzero(tensor.matrix)
    rows = np.flatnonzero((tensor.matrix != 0).sum(axis=1))
    return np.unique(np.unravel_index(rows, tensor.shape[:-1])[axes.index("s")])
