"""A policy that is tuned by multiplicative steps. Nothing here is trusted.

An action's chance is multiplied by about (Q/V)^step. For a design with certain transitions, a step
of 1/2 is Newton's. Random transitions call for longer steps, so each action's grows for as long as
its direction holds, as in Riedmiller and Braun's Rprop.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.dynamic import occupancy, policy_values
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.measures.methods.pedel.stage import LEAST_VISITS, Stage
from phistar.solvers.numerics.arrays import Floats, Indices
from phistar.solvers.numerics.compiled import kernel

_GROWTH, _LONGEST = 1.25, 7.0  # of a step, the last over the shortest
_STEEPEST = 0.8  # a chance changes by a factor of at most (1 + this)/(1 − this)


class Pace(NamedTuple):
    step: float  # the shortest
    least_chance: float  # of an action, so that it can come back


DESIGN = Pace(0.5, 1e-7)


class Tuned:
    def __init__(
        self, stage: Stage, pace: Pace, earlier: "Tuned | None", weights: Floats | float = 1.0
    ) -> None:
        """It starts from the policy for another stage, and where that has none, from `weights`."""
        self.stage, self._pace = stage, pace
        weights = np.broadcast_to(weights, stage.triples.stop)
        if earlier:
            weights = stage.carried(earlier.stage, earlier.policy, weights)
        self.policy: Floats = as_policy(stage.network, weights)
        self._steps = np.zeros(weights.size)
        self._follow()

    def improve(self, gains: Floats, costs: Floats | None = None) -> None:
        """For gains on the stage's triples, less costs on all the triples up to it."""
        stage = self.stage
        earned = policy_values(stage.network, stage.everywhere(gains), self.policy)
        paid = earned if costs is None else policy_values(stage.network, costs, self.policy)
        first = stage.network.first_triple, stage.triples.start
        _reweigh(*first, *earned, *paid, costs is not None, *self._pace, self._steps, self.policy)
        self._follow()

    def cover(self, column: Floats) -> None:
        """A step towards the least Σ column/ρ."""
        self.improve(column * self.inverse * self.inverse)

    def _follow(self) -> None:
        self.occupancy = occupancy(self.stage.network, self.policy)
        self.visits = self.occupancy[self.stage.triples]
        self.inverse = self.stage.counted / np.maximum(self.visits, LEAST_VISITS)


@kernel
def _reweigh(
    first_triple: Indices,
    first_of_last_stage: int,
    node_gain: Floats,
    gain: Floats,
    node_cost: Floats,
    cost: Floats,
    costly: bool,
    shortest: float,
    least_chance: float,
    steps: Floats,
    policy: Floats,
) -> None:
    """`steps` carry the sign of the last change. `gain` is overwritten."""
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
