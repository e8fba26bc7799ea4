"""Between users' `[s][a]` or `[h][s][a]` arrays and arrays by live triple."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import uniform_over
from phistar.solvers.mdp.rewards import counted_rewards
from phistar.solvers.numerics.arrays import Floats, Ints


def on_live_triples(mdp: MDP, array: Floats) -> Floats:
    if array.ndim == 3:
        cells, where = _live_cells(mdp, np.ascontiguousarray(array, np.float64))
        return cells.take(where).view(np.float64)
    return array[mdp.triple_state, mdp.triple_action]


def to_dense(mdp: MDP, by_triple: Floats) -> Floats:
    """`[h][s][a]`, and 0 where a triple is not live."""
    return _written(mdp, np.zeros((mdp.horizon, mdp.states, mdp.actions)), by_triple)


def nodes_to_dense(mdp: MDP, by_node: Floats) -> Floats:
    """`[h][s]`, and 0 where a state is not live."""
    dense = np.zeros((mdp.horizon, mdp.states))
    dense[mdp.node_stage, mdp.node_state] = by_node
    return dense


def dense_rewards(mdp: MDP, stages: int | None = None) -> Floats:
    """`mdp.rewards` as `[h][s][a]`, at every available triple, live or not. The rest is 0.

    `stages` keeps only the first ones of a stationary table.
    """
    table, stages = mdp.table, stages or mdp.horizon
    dense = np.zeros((stages, mdp.states, mdp.actions))
    if table.reward is not None:
        stage = np.arange(stages)[:, None] if table.stage is None else table.stage
        rewards = counted_rewards(table, stage, np.arange(table.state.size))
        dense[stage, table.state, table.action] = rewards
    return dense


def dense_policy(mdp: MDP, by_triple: Floats) -> Floats:
    """`[h][s][a]`, and uniform over the available actions where a state is not live."""
    dense = np.empty((mdp.horizon, mdp.states, mdp.actions))
    dense[:] = 1 / mdp.actions if mdp.table.complete else uniform_over(mdp.table.available())
    return _written(mdp, dense, by_triple)


def _written(mdp: MDP, dense: Floats, by_triple: Floats) -> Floats:
    assert by_triple.shape == (mdp.live_triples,)
    cells, where = _live_cells(mdp, dense)
    cells.put(where, np.ascontiguousarray(by_triple, np.float64).view(cells.dtype))
    return dense


def _live_cells(mdp: MDP, dense: Floats) -> tuple[NDArray[Any], Ints]:
    """A flat view, and the places in it of the triples, or of whole nodes if all are full."""
    assert dense.shape == (mdp.horizon, mdp.states, mdp.actions)
    if mdp.live_triples < mdp.node_cell.size * mdp.actions:
        return dense.reshape(-1), mdp.triple_cell
    return dense.reshape(-1).view(f"V{dense.itemsize * mdp.actions}"), mdp.node_cell
