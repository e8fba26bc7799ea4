"""A policy that is tuned by multiplicative steps. Nothing here is trusted.

An action's chance is multiplied by about (Q/V)^step. For a design with certain transitions, a step
of 1/2 is Newton's. Random transitions call for longer steps, so each action's grows for as long as
its direction holds, as in Riedmiller and Braun's Rprop.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.dynamic import backward_pass, forward_pass
from phistar.solvers.mdp.network import Network
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.measures.methods.pedel.stage import LEAST_VISITS, Stage
from phistar.solvers.numerics.arrays import Bools, Floats, Indices
from phistar.solvers.numerics.compiled import kernel

_GROWTH, _LONGEST = 1.25, 7.0  # of a step, the last over the shortest
_STEEPEST = 0.8  # a chance changes by a factor of at most (1 + this)/(1 − this)


class Pace(NamedTuple):
    step: float  # the shortest
    least_chance: float  # of an action, so that it can come back


DESIGN = Pace(0.5, 1e-7)


class Play(NamedTuple):
    """Each step overwrites the arrays."""

    network: Network
    counted: Bools  # by triple of the stage
    pace: Pace
    steps: Floats  # they carry the sign of the last change
    policy: Floats
    occupancy: Floats
    inverse: Floats  # 1/ρ on the triples that count


class Tuned:
    def __init__(
        self, stage: Stage, pace: Pace, earlier: "Tuned | None", weights: Floats | float = 1.0
    ) -> None:
        """It starts from the policy for another stage, and where that has none, from `weights`."""
        self.stage = stage
        weights = np.broadcast_to(weights, stage.triples.stop)
        if earlier:
            weights = stage.carried(earlier.stage, earlier.policy, weights)
        self.policy: Floats = as_policy(stage.network, weights)
        self.occupancy, self.inverse = np.empty(weights.size), np.empty(stage.size)
        self.visits = self.occupancy[stage.triples]
        arrays = np.zeros(weights.size), self.policy, self.occupancy, self.inverse
        self.play = Play(stage.network, stage.counted, pace, *arrays)
        _follow(self.play)


@kernel
def cover(play: Play, column: Floats) -> None:
    """A step towards the least Σ column/ρ."""
    gains = np.empty(column.size)
    for i in range(column.size):
        gains[i] = column[i] * play.inverse[i] * play.inverse[i]
    improve(play, gains, gains[:0])


@kernel
def improve(play: Play, gains: Floats, costs: Floats) -> None:
    """For gains on the stage's triples, less any costs on all the triples up to it."""
    network, rewards = play.network, np.zeros(play.policy.size)
    first = rewards.size - gains.size
    for i in range(gains.size):
        rewards[first + i] = gains[i]
    node_gain, gain = node_cost, cost = backward_pass(network, rewards, play.policy)
    if costs.size:
        node_cost, cost = backward_pass(network, costs, play.policy)
    values = node_gain, gain, node_cost, cost, costs.size > 0
    _reweigh(network.first_triple, first, *values, play.pace, play.steps, play.policy)
    _follow(play)


@kernel
def _follow(play: Play) -> None:
    visits, first = forward_pass(play.network, play.policy), play.policy.size - play.inverse.size
    for triple in range(visits.size):
        play.occupancy[triple] = visits[triple]
    for i in range(play.inverse.size):
        play.inverse[i] = play.counted[i] / max(visits[first + i], LEAST_VISITS)


@kernel
def _reweigh(
    first_triple: Indices,
    first_of_last_stage: int,
    node_gain: Floats,
    gain: Floats,
    node_cost: Floats,
    cost: Floats,
    costly: bool,
    pace: Pace,
    steps: Floats,
    policy: Floats,
) -> None:
    """`gain` is overwritten."""
    shortest, least_chance = pace
    for node in range(first_triple.size - 1):
        for triple in range(first_triple[node], first_triple[node + 1]):
            pro = gain[triple] + costly * node_cost[node]
            con = node_gain[node] + costly * cost[triple]
            gain[triple] = (pro - con) / (pro + con + 1e-300)
    # Apart from the nodes, so that it runs on vector units.
    for triple in range(policy.size):
        lead, longest = gain[triple], shortest * (_LONGEST if triple < first_of_last_stage else 1.0)
        step = abs(steps[triple]) * (_GROWTH if lead * steps[triple] > 0 else 0.5)
        step = min(max(step, shortest), longest)
        steps[triple] = step if lead > 0 else -step
        change = min(max(step * lead, -_STEEPEST), _STEEPEST)
        policy[triple] *= (1 + change) / (1 - change)
    for node in range(first_triple.size - 1):
        begin, end, total = first_triple[node], first_triple[node + 1], 0.0
        for triple in range(begin, end):
            total += policy[triple]
        share, least = (1 - least_chance) / total, least_chance / (end - begin)
        for triple in range(begin, end):
            policy[triple] = policy[triple] * share + least
