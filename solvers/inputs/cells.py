"""Reading a user's `[s][a]` or `[h][s][a]` array against an MDP."""

from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.dust import find_dust
from phistar.solvers.inputs.values import read_array, require, wrong_shape
from phistar.solvers.mdp.by_triple import on_live_triples
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.table import DUST, ROW_SUM_SLACK
from phistar.solvers.numerics.arrays import Floats


def read_cells(mdp: MDP, value: Any, name: str) -> Floats:
    """A non-negative `[s][a]` or `[h][s][a]` array, which may be a view of `value`."""
    array = read_array(value, name)
    pairs = (mdp.states, mdp.actions)
    if array.shape not in (pairs, (mdp.horizon, *pairs)):
        raise wrong_shape(name, array.shape, sa=pairs, hsa=(mdp.horizon, *pairs))
    require(np.isfinite(array) & (array >= 0), array, name, "must be finite and at least 0.")
    return array


def read_policy(mdp: MDP, value: Any, name: str) -> Floats:
    """By live triple. Only the rows of live states must be distributions."""
    array = np.atleast_1d(read_array(value, name))
    dust = find_dust(np.arange(0, array.size + 1, array.shape[-1]), array.ravel()).reshape(
        array.shape
    )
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
