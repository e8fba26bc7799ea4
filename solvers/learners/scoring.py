"""The true error of what a learner recommends, found on the true MDP after the run."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phistar.solvers.learners.briefing import tell_ending_reward, unit_rewards
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.planning import plan
from phistar.solvers.learners.records import BEST_RESPONSE, NONE
from phistar.solvers.learners.world import World
from phistar.solvers.mdp.by_triple import on_live_triples
from phistar.solvers.mdp.dynamic import optimal_values, policy_values, start_value
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import kernel

_TEST_DENSITIES = (0.5, 0.05, 0.2, 0.01) * 2
_TESTED_CELLS = 2_000_000  # over all test rewards, so that scoring adds little to a time limit


@dataclass(frozen=True)
class Score:
    """Gaps are in the user's reward units."""

    error: float
    error_upper: float | None = None  # of a model: no reward at all has a larger gap
    own_reward_error: float | None = None  # of a model: the gap for the MDP's own rewards


def score_coverage(mdp: MDP, world: World, learner: Learner) -> Score:
    """The share of the target's visits that is missing."""
    needed = np.ceil(learner.cells["target"])
    missing = np.maximum(needed - learner.cells["visits"], 0).sum()
    return Score(float(missing / max(needed.sum(), 1)))


def score_policy(mdp: MDP, world: World, learner: Learner) -> Score:
    assert mdp.rewards is not None
    return Score(_policy_gap(mdp, learner, mdp.rewards))


def score_model(mdp: MDP, world: World, learner: Learner) -> Score:
    """A bracket on the largest gap, over all rewards, of the policy that is optimal in p̂.

    The largest gap itself is a non-convex problem. The lower end tries a few rewards; the upper
    end is the simulation lemma, for the optimal and the recommended policy.
    """
    scale = mdp.reward_scale
    gaps = []
    for rewards in _test_rewards(mdp):
        _plan_in_model(learner, rewards, 0.0)
        gaps.append(scale * _policy_gap(mdp, learner, on_live_triples(mdp, rewards)))
    own = None
    if mdp.rewards is not None:
        _plan_in_model(learner, *unit_rewards(mdp))
        own = _policy_gap(mdp, learner, mdp.rewards)
    distance = np.broadcast_to(_total_variation(world, learner), learner.cells.shape)
    cost = on_live_triples(mdp, distance) * (mdp.horizon - 1 - mdp.triple_stage)
    drift = start_value(mdp.network, optimal_values(mdp.network, cost)[0])
    error = max([*gaps, own or 0.0])
    return Score(error, max(error, scale * min(2 * drift, mdp.horizon)), own)


def _test_rewards(mdp: MDP) -> Iterator[Floats]:
    """The same rewards for every run: 1 at random (stage, state) pairs, else 0."""
    random = np.random.default_rng(0)
    affordable = _TESTED_CELLS // (mdp.horizon * mdp.states * mdp.actions)
    for density in _TEST_DENSITIES[: max(1, affordable)]:
        paid = random.random((mdp.horizon, mdp.states, 1)) < max(density, 1 / mdp.states / 2)
        yield np.broadcast_to(paid.astype(np.float64), (mdp.horizon, mdp.states, mdp.actions))


def _plan_in_model(learner: Learner, rewards: Floats, ending_reward: float) -> None:
    learner.cells["reward"] = rewards
    tell_ending_reward(learner, ending_reward)
    state = learner.state
    # Unclipped, the planner takes p̂ to be uniform where there are no data.
    state["rule"], state["clip"], state["all_stale"] = BEST_RESPONSE, False, True
    plan(learner)


def _policy_gap(mdp: MDP, learner: Learner, rewards: Floats) -> float:
    chosen = learner.nodes["choice"][mdp.triple_stage, mdp.triple_state] == mdp.triple_action
    best, _ = optimal_values(mdp.network, rewards)
    earned, _ = policy_values(mdp.network, rewards, chosen.astype(np.float64))
    return max(0.0, start_value(mdp.network, best - earned))


@kernel
def _total_variation(world: World, learner: Learner) -> Floats:
    """Between p̂ and p, for each of the learner's rows; 1 where there are no data."""
    layers, states, actions = learner.rows.shape
    distance = np.ones((layers, states, actions))
    unmatched = np.zeros(states + 1)
    for layer in range(layers):
        for s in range(states):
            for a in range(actions):
                row = learner.rows[layer, s, a]
                true_row = world.row[min(layer, world.row.shape[0] - 1), s, a]
                if true_row == NONE:
                    continue
                for k in range(row.first, row.last):
                    unmatched[learner.edges[k].successor] = learner.edges[k].count * row.share
                before = 0.0
                for k in range(world.first_outcome[true_row], world.first_outcome[true_row + 1]):
                    common = min(world.cumulative[k] - before, unmatched[world.successor[k]])
                    unmatched[world.successor[k]] -= common
                    distance[layer, s, a] -= common
                    before = world.cumulative[k]
                for k in range(row.first, row.last):
                    unmatched[learner.edges[k].successor] = 0.0
    return distance
