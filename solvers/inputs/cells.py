"""Reading a user's `[s][a]` or `[h][s][a]` array against an MDP."""

from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.axes import axes_of
from phistar.solvers.inputs.dust import find_dust
from phistar.solvers.inputs.frames import aligned
from phistar.solvers.inputs.values import as_indices, read_array, require, wrong_shape
from phistar.solvers.mdp.by_triple import on_live_triples
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.table import DUST, ROW_SUM_SLACK
from phistar.solvers.numerics.arrays import Floats


def cell_array(mdp: MDP, value: Any, name: str) -> Floats:
    """Unchecked, and in the MDP's order. Only a target must have an entry for every label."""
    axes = axes_of(mdp.table)
    return read_array(aligned(value, name, axes, "sa", "hsa", zeros=name != "target"), name)


def read_cells(mdp: MDP, value: Any, name: str) -> Floats:
    """A non-negative `[s][a]` or `[h][s][a]` array, which may be a view of `value`."""
    array = cell_array(mdp, value, name)
    pairs = (mdp.states, mdp.actions)
    if array.shape not in (pairs, (mdp.horizon, *pairs)):
        raise wrong_shape(name, array.shape, sa=pairs, hsa=(mdp.horizon, *pairs))
    require(np.isfinite(array) & (array >= 0), array, name, "must be finite and at least 0.")
    return array


def check_counts(mdp: MDP, counts: Floats, *, strict: bool = True) -> list[str]:
    """A warning on visits that cannot have been made. If `strict`, refuses steps counted from 1."""
    if strict and counts.ndim == 3 and counts.any() and not counts[0].any():
        raise InputError(
            f"collected has no visit at {mdp.table.name_stage(0)}, where every episode begins. If "
            "your steps are numbered from 1, put step 1 first in the array."
        )
    stray = counts.copy()
    live = mdp.triple_stage, mdp.triple_state, mdp.triple_action
    stray[live[-counts.ndim :]] = 0
    if not stray.any():
        return []
    first = zip("hsa"[-counts.ndim :], np.argwhere(stray)[0].tolist(), strict=True)
    place = ", ".join(axes_of(mdp.table)[axis].name(index) for axis, index in first)
    return [
        f"{stray.sum():,.15g} of the {counts.sum():,.15g} visits in collected were left out, as no "
        f"episode can make them; one is to {place}. Check that they count the state in which an "
        "action was taken, and not the next one."
    ]


def policy_of_actions(mdp: MDP, value: Any, name: str) -> Floats:
    """Probabilities, if `value` holds an action for each `[s]` or `[h][s]`; otherwise itself."""
    array = cell_array(mdp, value, name)
    if array.shape not in {(mdp.states,), (mdp.horizon, mdp.states)} - {(mdp.states, mdp.actions)}:
        return array
    actions = as_indices(array, name, mdp.actions, mdp.table.index_base)
    return np.asarray(actions[..., None] == np.arange(mdp.actions), np.float64)


def read_policy(mdp: MDP, value: Any, name: str) -> Floats:
    """By live triple. Only the rows of live states must be distributions."""
    array = np.atleast_1d(cell_array(mdp, value, name))
    rows = np.arange(0, array.size + 1, array.shape[-1])
    dust = find_dust(rows, array.ravel()).reshape(array.shape)
    # What is tiny in double precision may be meant, as in a softmax policy.
    array = read_cells(mdp, np.where(dust & ((array < 0) | (array > DUST)), 0.0, array), name)
    policy = on_live_triples(mdp, array)
    first = mdp.network.first_triple[:-1]
    place = (mdp.node_stage, mdp.node_state)[3 - array.ndim :]

    def name_node(node: np.intp) -> str:
        stage = f" at {mdp.table.name_stage(place[0][node])}" if array.ndim == 3 else ""
        return mdp.table.name_state(place[-1][node]) + stage

    played = np.count_nonzero(array > DUST, axis=-1)[place]
    stray = played > np.add.reduceat(policy > DUST, first, dtype=np.int64)
    if stray.any():
        node = np.argmax(stray)
        actions = np.flatnonzero(array[tuple(axis[node] for axis in place)] > DUST)
        action = np.setdiff1d(actions, mdp.triple_action[mdp.triple_node == node])[0]
        raise InputError(
            f"{name} plays {mdp.table.name_action(action)} in {name_node(node)}, where it is not "
            f"available at {mdp.table.name_stage(mdp.node_stage[node])}. "
            "Give it probability 0."
        )
    with np.errstate(over="ignore"):
        total = np.add.reduceat(policy, first)
    wrong = np.abs(total - 1) > ROW_SUM_SLACK
    if wrong.any():
        node = np.argmax(wrong)
        raise InputError(
            f"{name} sums to {total[node]:.9g}, not 1, in {name_node(node)}. Give each reachable "
            "state a distribution over its actions."
        )
    return np.asarray(policy / total[mdp.triple_node])
