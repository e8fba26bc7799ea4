"""Rewards given as arrays, as the mean reward of each row of a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.axes import axes_of, axis_lengths
from phistar.solvers.inputs.frames import aligned
from phistar.solvers.inputs.values import Tensor, read_array, require, wrong_shape
from phistar.solvers.inputs.words import brackets, quote
from phistar.solvers.mdp.rewards import row_means
from phistar.solvers.mdp.table import ENDS, Table
from phistar.solvers.numerics.arrays import Bools, Floats, Ints

LARGEST_REWARD = 1e300  # so that sums over any horizon are finite
REWARD_AXES = {"stage_state_action": "hsa", "state_action_next": "sat"}
_SIZE_RULE = (
    f"must be finite, and at most {LARGEST_REWARD:g} in size. To forbid an action, mark it in "
    "`available`."
)


def is_reward(values: Floats) -> Bools:
    return np.asarray(np.abs(values) <= LARGEST_REWARD)


def check_rewards(values: Floats, name: str, axis: str = "") -> None:
    require(is_reward(values), values, name, _SIZE_RULE, axis)


def with_rewards(
    table: Table, tensor: Tensor, order: str, reward_axes: str | None, idle: Bools, masked: bool
) -> Table:
    """`order` is that of an array with an s' axis. `masked` says that `available` was given."""
    axes = _choose_axes(tensor.shape, table, order, reward_axes)
    index = reward_index(table, axes)
    ignored = idle[index["s"]]

    def read(stage: int | None = None) -> Floats:
        place = [np.broadcast_to(index.get(axis, stage or 0), ignored.shape) for axis in axes]
        values = _lookup(tensor, place)
        values[ignored] = 0
        if not (good := is_reward(values)).all():
            i = np.argmin(good)
            where = brackets(axis[i] for axis in place)
            raise InputError(f"rewards{where} is {quote(values[i])}, but {_SIZE_RULE}")
        return values

    if "t" in axes and (index["t"] == ENDS).any():
        raise InputError(
            "rewards that depend on s' need a next state for every transition, the last stage's "
            "too. Give those (terminal_states can end episodes), or give rewards as [s][a]."
        )
    each_stage = "h" in axes and table.stage is None
    values = np.array([read(stage) for stage in range(table.horizon)]) if each_stage else read()
    table = with_values(table, values, axes)
    if table.complete and not idle.any():
        return table
    held, values = tensor.nonzeros()
    held_by = dict(zip(axes, held, strict=True))
    table = with_unpaid_warning(table, held_by["s"], idle)
    if "a" not in axes:
        return table
    # Beside a mask, a penalty says the same as the mask.
    meant = np.isfinite(values) & ~idle[held_by["s"]] & ((values > 0) | (not masked))
    pairs = np.zeros((table.states, table.actions), np.bool_)
    pairs[table.state, table.action] = True
    stray = meant & ~pairs[held_by["s"], held_by["a"]]
    return with_stray_warning(table, {axis: held_by[axis][stray] for axis in "sa"})


def reward_index(table: Table, axes: str) -> dict[str, Ints]:
    """The table's indices by axis: of its outcomes if `axes` has s', and otherwise of its rows."""
    index = {"s": table.state, "a": table.action}
    if table.stage is not None:
        index["h"] = table.stage
    if "t" not in axes:
        return index
    following = table.arrivals()
    return {axis: table.by_outcome(index[axis]) for axis in index} | {"t": following}


def with_values(table: Table, values: Floats, axes: str) -> Table:
    """The rewards that were found at `reward_index`, in place of the table's own."""
    if "t" in axes:
        return with_outcome_means(table._replace(outcome_reward=values))
    return table._replace(reward=values, outcome_reward=None)


def with_outcome_means(table: Table) -> Table:
    if (values := table.outcome_reward) is None:
        return table
    means = row_means(table, values)
    varies = (table.by_outcome(means) != values).any()
    return table._replace(reward=means, outcome_reward=values if varies else None)


def with_terminal_rewards(table: Table, value: Any) -> Table:
    value = aligned(value, "terminal_rewards", axes_of(table), "s")
    rewards = np.array(read_array(value, "terminal_rewards"), ndmin=1)
    if rewards.shape != (table.states,):
        raise wrong_shape("terminal_rewards", rewards.shape, s=(table.states,))
    check_rewards(rewards, "terminal_rewards")
    if table.stage is not None:
        index = reward_index(table, "sat")
        if (last := index["t"][index["h"] == table.horizon - 1]).size and (last == ENDS).all():
            raise InputError(
                "terminal_rewards need the states that the last decision leads to. Give the "
                "transitions of the last stage too."
            )
    if table.entered is not None:
        ending = table.entered[(table.next_state == ENDS) & (table.entered != ENDS)]
        if (paying := ending[rewards[ending] != 0]).size:
            table = table.with_warning(
                f"{table.name_state(paying[0])} has a terminal reward, which an episode that ends "
                "there early does not earn. To pay for arriving, reward the step that enters it."
            )
    reward = np.zeros(table.state.size) if table.reward is None else table.reward
    return table._replace(reward=reward, terminal_reward=rewards)


def with_unpaid_warning(table: Table, paying: Ints, idle: Bools) -> Table:
    """`paying` lists the states that hold a reward."""
    unpaid = np.unique(paying[idle[paying]])
    if unpaid.size == 0:
        return table
    others = f" So do {unpaid.size - 1:,} more terminal states." if unpaid.size > 1 else ""
    return table.with_warning(
        f"Terminal {table.name_state(unpaid[0])} holds a reward that is never paid, as nothing "
        f"acts there.{others} Reward the step that enters it, or set terminal_step to true to "
        "act there once."
    )


def with_stray_warning(table: Table, stray: dict[str, Ints]) -> Table:
    """`stray` holds, by axis, the places of rewards that the dynamics do not have."""
    if (count := stray["s"].size) == 0:
        return table
    names: dict[str, Callable[[int], str]] = {
        "h": table.name_stage,
        "s": table.name_state,
        "a": table.name_action,
        "t": lambda state: "the end" if state == ENDS else f"next {table.name_state(state)}",
    }
    place = ", ".join(names[axis](index[0]) for axis, index in stray.items())
    cause = "that transition cannot happen" if "t" in stray else "the action is not available"
    others = f" The same holds for {count - 1:,} more." if count > 1 else ""
    return table.with_warning(f"The reward of {place} is never paid, as {cause} there.{others}")


def two_readings(found: str) -> InputError:
    by_stage, by_next = REWARD_AXES
    return InputError(
        f'{found}, which has two readings. Set reward_axes to "{by_stage}" if they depend on the '
        f'stage, or to "{by_next}" if they depend on the next state.'
    )


def reward_forms(order: str, reward_axes: str | None) -> list[str]:
    """The axes that an array of rewards may have."""
    three = [order if "t" in REWARD_AXES[reward_axes] else "hsa"] if reward_axes else ["hsa", order]
    return ["s", "sa", *three, "h" + order]


def _choose_axes(shape: tuple[int, ...], table: Table, order: str, reward_axes: str | None) -> str:
    length = axis_lengths(table)
    forms = {
        axes: tuple(map(length.__getitem__, axes)) for axes in reward_forms(order, reward_axes)
    }
    matches = [axes for axes in forms if forms[axes] == shape]
    if not matches:
        raise wrong_shape("rewards", shape, **forms)
    if len(matches) > 1:
        raise two_readings(f"rewards has shape {brackets(shape)}")
    return matches[0]


def _lookup(tensor: Tensor, place: list[Ints]) -> Floats:
    if not place[-1].size:
        return np.empty(0)
    row = np.ravel_multi_index(place[:-1], tensor.shape[:-1]) if place[1:] else 0
    return np.asarray(tensor.matrix[row, place[-1]])
