"""Between users' `[s][a]` or `[h][s][a]` arrays and arrays by live triple."""

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import uniform_over
from phistar.solvers.mdp.rewards import counted_rewards
from phistar.solvers.numerics.arrays import Floats


def on_live_triples(mdp: MDP, array: Floats) -> Floats:
    if array.ndim == 3:
        return array[mdp.live_cells]
    return array[mdp.triple_state, mdp.triple_action]


def to_dense(mdp: MDP, by_triple: Floats) -> Floats:
    """`[h][s][a]`, and 0 where a triple is not live."""
    dense = np.zeros((mdp.horizon, mdp.states, mdp.actions))
    dense[mdp.live_cells] = by_triple
    return dense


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
    dense[mdp.live_cells] = by_triple
    return dense
