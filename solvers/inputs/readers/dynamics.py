"""The array forms of the dynamics, each as a table of all its rows. Probabilities are unchecked."""

from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.reading import Reading
from phistar.solvers.inputs.values import (
    Tensor,
    as_indices,
    read_array,
    read_tensor,
    wrong_shape,
)
from phistar.solvers.inputs.words import brackets
from phistar.solvers.mdp.table import ENDS, Table, run_starts
from phistar.solvers.numerics.arrays import Floats, Ints

_LAYOUTS = {
    False: ("state_first", "[s][a][s'] or [h][s][a][s']"),
    True: ("action_first", "[a][s][s'] or [h][a][s][s']"),
}


def read_dense(value: Any, reading: Reading) -> Table:
    horizon, action_first = reading.horizon, reading.layout == "action_first"
    tensor = read_tensor(value, "transitions")
    states, actions = _dense_sizes(tensor.shape, horizon, action_first)
    pairs = states * actions
    matrix, layers = tensor.matrix, tensor.matrix.shape[0] // pairs
    staged = len(tensor.shape) == 4
    if staged and layers == horizon and _layers_repeat(tensor, pairs):
        matrix, layers, staged = matrix[:pairs], 1, False
    if action_first:
        matrix = matrix[np.arange(layers * pairs).reshape(-1, actions, states).mT.ravel()]
    first_outcome, next_state, probability = _nonzeros(matrix)
    if staged and layers < horizon:  # nothing follows the last decision
        first_outcome = np.append(first_outcome, first_outcome[-1] + 1 + np.arange(pairs))
        next_state = np.append(next_state, np.full(pairs, ENDS))
        probability = np.append(probability, np.ones(pairs))
    stage, state, action = np.indices((horizon if staged else 1, states, actions)).reshape(3, -1)
    rows = stage if staged else None, state, action
    return bare_table(horizon, states, actions, rows, first_outcome, next_state, probability)


def read_sparse(value: Any, reading: Reading) -> Table:
    name, horizon, limits = "sparse_transitions", reading.horizon, reading.limits
    array = read_array(value, name)
    if array.ndim != 2 or array.shape[1] not in (4, 5):
        raise InputError(
            f"{name} has shape {brackets(array.shape) or '[]'}, but must be a list of rows "
            "[s, a, s', p] or [h, s, a, s', p]."
        )
    keys = read_keys(array[:, :-2], name, (horizon, limits.states, limits.actions))
    column = array.shape[1] - 2
    next_state = as_indices(array[:, column], name, limits.states, lowest=ENDS, axis=f"[{column}]")
    order = np.lexsort(keys[::-1])
    keys = [key[order] for key in keys]
    first_outcome = run_starts(*keys)
    *stage, state, action = (key[first_outcome[:-1]] for key in keys)
    states, actions = int(max(state.max(), next_state.max())) + 1, int(action.max()) + 1
    rows = stage[0] if stage else None, state, action
    outcomes = first_outcome, next_state[order], array[order, -1]
    return bare_table(horizon, states, actions, rows, *outcomes)


def read_keys(columns: Floats, name: str, counts: tuple[int, int, int]) -> list[Ints]:
    """The (s, a) or (h, s, a) columns of sparse rows."""
    return [
        as_indices(columns[:, i], name, count, axis=f"[{i}]")
        for i, count in enumerate(counts[-columns.shape[1] :])
    ]


def read_next_state(value: Any, reading: Reading) -> Table:
    horizon = reading.horizon
    array = read_array(value, "next_state")
    if array.ndim != 2:
        raise wrong_shape("next_state", array.shape, sa=())
    states, actions = array.shape
    next_state = as_indices(array, "next_state", states, lowest=ENDS).ravel()
    state, action = np.indices(array.shape).reshape(2, -1)
    outcomes = np.arange(array.size + 1), next_state, np.ones(array.size)
    return bare_table(horizon, states, actions, (None, state, action), *outcomes)


def bare_table(
    horizon: int,
    states: int,
    actions: int,
    rows: tuple[Ints | None, Ints, Ints],
    first_outcome: Ints,
    next_state: Ints,
    probability: Floats,
) -> Table:
    """Dynamics alone: no rewards, and a start in state 0."""
    start = np.zeros(1, np.int64), np.ones(1)
    outcomes = first_outcome, next_state, probability
    return Table(horizon, states, actions, *rows, *outcomes, None, *start)


def _dense_sizes(shape: tuple[int, ...], horizon: int, action_first: bool) -> tuple[int, int]:
    layout, axes = _LAYOUTS[action_first]
    found = f"transitions has shape {brackets(shape) or '[]'}"
    if len(shape) not in (3, 4):
        advice = (
            " Rows [s, a, s', p] go in sparse_transitions." if shape[1:] in ((4,), (5,)) else ""
        )
        raise InputError(f"{found}, but must be {axes}.{advice}")
    states, actions = (shape[-2], shape[-3]) if action_first else (shape[-3], shape[-2])
    if states != shape[-1]:
        other, other_axes = _LAYOUTS[not action_first]
        advice = f' If it is {other_axes}, set layout to "{other}".' if actions == shape[-1] else ""
        raise InputError(
            f'{found}, but layout "{layout}" reads {axes}, with as many s\' as s.{advice}'
        )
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
    nonzero = matrix != 0
    first = np.append(0, np.cumsum(np.count_nonzero(nonzero, axis=1)))
    column = np.broadcast_to(np.arange(matrix.shape[1]), matrix.shape)
    return first, column[nonzero], matrix[nonzero]
