"""What to play next, so as to make the missing visits in few episodes.

It is the `indicator` learner with known transitions, with another reward: a triple pays its missing
visits over its reachability, which is the episodes that it would need if it were alone. So the rare
triples come first, and the rest are visited on the way.
"""

import numpy as np

from phistar.solvers.learners import briefing
from phistar.solvers.learners.planning import best_response
from phistar.solvers.learners.settings import LearnerSettings
from phistar.solvers.learners.world import build_world
from phistar.solvers.mdp.by_triple import dense_policy, to_dense
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats

_RAREST = 1e-4  # a smaller W counts as this, so that a hopeless triple does not hold up the rest
_OFFERS = 2.0  # stages at which a pooled pair pays, for each visit that it lacks
_OTHERWISE = 1e-3  # what it pays at its other stages, relative to those


class CollectingPolicies:
    def __init__(self, mdp: MDP, pooled: bool) -> None:
        briefing.check_size(mdp, 1)
        world, layers = build_world(mdp, None, None), 1 if mdp.table.stage is None else mdp.horizon
        self._learner = briefing.blank_learner(mdp, world, LearnerSettings(1, 1, 1), layers)
        briefing.tell_transitions(self._learner, mdp, world)
        self._nodes = mdp.node_stage, mdp.node_state
        self._elsewhere = dense_policy(mdp, np.zeros(mdp.live_triples))
        reach = to_dense(mdp, mdp.reachability.values[mdp.triple_node])
        self._rarity = 1 / np.maximum(reach.max(axis=0) if pooled else reach, _RAREST)

    def towards(self, missing: Floats, random: np.random.Generator) -> Floats:
        """A policy [h][s][a], for missing visits [h][s][a], or [s][a] if pooled."""
        reward = missing / max(missing.max(), 1.0) * self._rarity
        if missing.ndim == 2:
            reward = reward * self._turns(missing, random)
        self._learner.state["stream"] = random.integers(2**63)  # it breaks ties
        actions, policy = best_response(self._learner, reward), self._elsewhere.copy()
        policy[*self._nodes, actions[self._nodes]] = 1
        return policy

    def _turns(self, missing: Floats, random: np.random.Generator) -> Floats:
        """A pair that paid at every stage would hold the plan in a loop, long after it is met."""
        horizon = len(self._elsewhere)
        share = np.minimum(missing, horizon) * (_OFFERS / horizon)
        turn = np.arange(horizon)[:, None, None] * share + random.random(missing.shape)
        return np.where(turn - np.floor(turn) < share, 1.0, _OTHERWISE)
