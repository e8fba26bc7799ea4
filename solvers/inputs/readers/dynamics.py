"""The array forms of the dynamics, each as a table of all its rows. Probabilities are unchecked."""

import math
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.readers.rewards import check_rewards
from phistar.solvers.inputs.reading import LAYOUTS, Reading
from phistar.solvers.inputs.values import (
    Tensor,
    as_indices,
    read_array,
    read_keys,
    read_tensor,
    wrong_shape,
)
from phistar.solvers.inputs.words import axis_names, brackets
from phistar.solvers.mdp.table import ENDS, Table, run_starts
from phistar.solvers.numerics.arrays import Floats, Ints


def read_dense(value: Any, reading: Reading) -> Table:
    horizon, tensor = reading.horizon, read_tensor(value, "transitions")
    states, actions = _dense_sizes(tensor.shape, horizon, reading.layout)
    tensor = state_first(tensor, reading.layout)
    pairs = states * actions
    matrix, layers = tensor.matrix, tensor.matrix.shape[0] // pairs
    staged = len(tensor.shape) == 4
    if staged and layers == horizon and _layers_repeat(tensor, pairs):
        matrix, layers, staged = matrix[:pairs], 1, False
    first_outcome, next_state, probability = _nonzeros(matrix)
    if staged and layers < horizon:  # nothing follows the last decision
        first_outcome = np.append(first_outcome, first_outcome[-1] + 1 + np.arange(pairs))
        next_state = np.append(next_state, np.full(pairs, ENDS))
        probability = np.append(probability, np.ones(pairs))
    rows = [*np.indices((horizon,) * staged + (states, actions)).reshape(2 + staged, -1)]
    return Table.of((horizon, states, actions), rows, (first_outcome, next_state, probability))


def read_sparse(value: Any, reading: Reading) -> Table:
    name, horizon, limits = "sparse_transitions", reading.horizon, reading.limits
    array = read_array(value, name)
    if array.ndim != 2 or array.shape[1] not in (4, 5):
        raise InputError(
            f"{name} has shape {brackets(array.shape) or '[]'}, but must be a list of rows "
            "[s, a, s', p] or [h, s, a, s', p]."
        )
    counts = {"h": horizon, "s": limits.states, "a": limits.actions, "t": limits.states}
    axes = "hsat"[5 - array.shape[1] :]
    *keys, next_state = read_keys(array, name, axes, counts, reading.index_base).values()
    order = _sorting(keys)
    keys = [key[order] for key in keys]
    first_outcome = run_starts(*keys)
    *stage, state, action = rows = [key.take(first_outcome[:-1]) for key in keys]
    states, actions = int(max(state.max(), next_state.max())) + 1, int(action.max()) + 1
    outcomes = first_outcome, next_state[order], np.array(array[order, -1])
    table = Table.of((horizon, states, actions), rows, outcomes)
    if reading.companion is None:
        return table
    rewards = read_array(reading.companion, "outcome_rewards")
    shapes = {"i": array.shape[:1]} | ({} if stage else {"hi": (horizon, len(array))})
    if rewards.shape not in shapes.values():
        raise wrong_shape("outcome_rewards", rewards.shape, **shapes)
    check_rewards(rewards, "outcome_rewards")
    return table._replace(outcome_reward=np.array(rewards[..., order]))


def _sorting(keys: list[Ints]) -> Ints | slice:
    """The stable order of the rows, which most writers have kept already."""
    rises = keys[-1][1:] >= keys[-1][:-1]
    for key in keys[-2::-1]:
        # Where the later keys rise, this one may stay the same.
        rises = key[1:] + rises > key[:-1]
    return slice(None) if rises.all() else np.lexsort(keys[::-1])


def read_next_state(value: Any, reading: Reading) -> Table:
    horizon = reading.horizon
    array = read_array(value, "next_state")
    if array.ndim != 2:
        raise wrong_shape("next_state", array.shape, sa=())
    states, actions = array.shape
    next_state = as_indices(array, "next_state", states, reading.index_base, ends=True).ravel()
    outcomes = np.arange(array.size + 1), next_state, np.ones(array.size)
    return Table.of((horizon, states, actions), [*np.indices(array.shape).reshape(2, -1)], outcomes)


def fitting_layouts(shape: tuple[int, ...]) -> list[str]:
    """Those that give an array of this shape as many s' as s."""
    return [
        layout
        for layout, axes in LAYOUTS.items()
        if shape[axes.index("s") - 3] == shape[axes.index("t") - 3]
    ]


def state_first(tensor: Tensor, layout: str) -> Tensor:
    """With its last three axes as `[s][a][s']`. A sparse one stays sparse."""
    if layout == "state_first":
        return tensor
    stages = len(tensor.shape) - 3
    order = [*range(stages), *(stages + LAYOUTS[layout].index(axis) for axis in "sat")]
    shape = tuple(tensor.shape[axis] for axis in order)
    if isinstance(tensor.matrix, np.ndarray):
        return Tensor(shape, tensor.dense().transpose(order).reshape(-1, shape[-1]))
    index, values = tensor.nonzeros()
    *leading, column = (index[axis] for axis in order)
    row = np.ravel_multi_index(leading, shape[:-1])
    size = math.prod(shape[:-1]), shape[-1]
    return Tensor(shape, type(tensor.matrix)((values, (row, column)), size))


def _dense_sizes(shape: tuple[int, ...], horizon: int, layout: str) -> tuple[int, int]:
    axes = LAYOUTS[layout]
    found = f"transitions has shape {brackets(shape) or '[]'}"
    if len(shape) not in (3, 4):
        rows = " Rows [s, a, s', p] go in sparse_transitions." * (shape[1:] in ((4,), (5,)))
        table = " A table of next states, [s][a], goes in next_state." * (len(shape) == 2)
        raise InputError(
            f"{found}, but must be {axis_names(axes)} or {axis_names('h' + axes)}.{rows}{table}"
        )
    if layout not in (fitting := fitting_layouts(shape)):
        advice = "".join(
            f' If it is {axis_names(LAYOUTS[other])}, set layout to "{other}".' for other in fitting
        )
        raise InputError(
            f'{found}, but layout "{layout}" reads {axis_names(axes)}, with as many s\' as s.'
            + advice
        )
    states, actions = (shape[axes.index(axis) - 3] for axis in "sa")
    if len(shape) == 4 and shape[0] not in (horizon, horizon - 1):
        raise InputError(
            f"transitions has {shape[0]} stages, but horizon is {horizon}. Give one layer for "
            "each stage (the last may be left out), or a single one without the stage axis."
        )
    return states, actions


def _layers_repeat(tensor: Tensor, pairs: int) -> bool:
    """Whether a stationary kernel was written out for every stage."""
    matrix = tensor.matrix
    later = range(pairs, matrix.shape[0], pairs)
    return not any((matrix[row : row + pairs] != matrix[:pairs]).sum() for row in later)


def _nonzeros(matrix: Any) -> tuple[Ints, Ints, Floats]:
    if not isinstance(matrix, np.ndarray):
        return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data
    [place] = (matrix != 0).ravel().nonzero()
    first = place.searchsorted(np.arange(0, matrix.size + 1, matrix.shape[1]))
    return first, place % matrix.shape[1], matrix.take(place)
