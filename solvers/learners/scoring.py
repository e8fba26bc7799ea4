"""The true error of what an algorithm recommends, found on the true MDP. The run is untouched."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phistar.solvers.learners.algorithm import BEST_POLICY, COVERAGE, Algorithm, Need
from phistar.solvers.learners.counts import Counts
from phistar.solvers.learners.experiment import Experiment, learns_transitions
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.planning import best_response
from phistar.solvers.learners.records import NONE
from phistar.solvers.learners.world import World
from phistar.solvers.mdp.by_triple import on_live_triples
from phistar.solvers.mdp.dynamic import optimal_values, policy_values, start_value
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import kernel

_TEST_DENSITIES = (0.5, 0.05, 0.2, 0.01) * 2
_TESTED_CELLS = 2_000_000  # over all test rewards, so that scoring adds little to a time limit


@dataclass(frozen=True)
class Score:
    """In the units of ε: the user's for a policy, and rewards in [0, 1] for a model."""

    error: float
    error_upper: float | None = None  # of a model: no reward at all has a larger gap
    own_reward_error: float | None = None  # of a model: the gap for the MDP's rewards, as given


class Checkpoint(NamedTuple):
    episodes: int
    error: float
    value_error: float | None


def score(experiment: Experiment, algorithm: Algorithm) -> Score:
    mdp, cells = experiment.mdp, algorithm.learner.cells
    if algorithm.family is COVERAGE:
        needed = np.ceil(cells["target"])
        return Score(float(np.maximum(needed - cells["visits"], 0).sum() / max(needed.sum(), 1)))
    if algorithm.family is BEST_POLICY:
        assert mdp.rewards is not None
        return Score(_policy_gap(mdp, algorithm.recommend(), mdp.rewards))
    return _score_model(experiment, _modeller(experiment, algorithm.learner, algorithm.model()))


def checkpoint(experiment: Experiment, algorithm: Algorithm) -> Checkpoint:
    error = score(experiment, algorithm).error
    return Checkpoint(algorithm.episodes, error, _value_error(experiment, algorithm))


def _value_error(experiment: Experiment, algorithm: Algorithm) -> float | None:
    """|V̂* − V*| in the user's units, with r̂ if the learner draws rewards."""
    mdp, (means, ending) = experiment.mdp, experiment.rewards
    sampled = Need.REWARD_SAMPLES in experiment.needs
    learns = sampled or learns_transitions(experiment.algorithm, experiment.settings)
    if mdp.rewards is None or not learns:
        return None
    counts = algorithm.model()
    modeller = _modeller(experiment, algorithm.learner, counts)
    best_response(modeller, counts.mean_rewards if sampled else means, ending)
    estimate = modeller.start @ modeller.nodes["upper"][0, :-1] - mdp.horizon * ending
    values, _ = optimal_values(mdp.network, on_live_triples(mdp, means) - ending)
    return mdp.reward_scale * abs(float(estimate) - start_value(mdp.network, values))


def _score_model(experiment: Experiment, modeller: Learner) -> Score:
    """A bracket on the largest gap, over all rewards, of the policy that is optimal in p̂.

    The largest gap itself is a non-convex problem. The lower end tries a few rewards; the upper
    end is the simulation lemma, for the optimal and the recommended policy.
    """
    mdp = experiment.mdp
    error = max(
        _policy_gap(mdp, best_response(modeller, rewards), on_live_triples(mdp, rewards))
        for rewards in _test_rewards(mdp)
    )
    own = None
    if mdp.rewards is not None:
        own = _policy_gap(mdp, best_response(modeller, *experiment.rewards), mdp.rewards)
        error = max(error, own / mdp.reward_scale)
    distance = _total_variation(experiment.world, modeller)[modeller.layer]
    cost = on_live_triples(mdp, distance) * (mdp.horizon - 1 - mdp.triple_stage)
    drift = start_value(mdp.network, optimal_values(mdp.network, cost)[0])
    return Score(error, max(error, min(2 * drift, mdp.horizon)), own)


def _test_rewards(mdp: MDP) -> Iterator[Floats]:
    """The same rewards for every run: 1 at random (stage, state) pairs, else 0."""
    random = np.random.default_rng(0)
    affordable = _TESTED_CELLS // (mdp.horizon * mdp.states * mdp.actions)
    for density in _TEST_DENSITIES[: max(1, affordable)]:
        paid = random.random((mdp.horizon, mdp.states, 1)) < max(density, 1 / mdp.states / 2)
        yield np.broadcast_to(paid.astype(np.float64), (mdp.horizon, mdp.states, mdp.actions))


def _modeller(experiment: Experiment, learner: Learner, counts: Counts) -> Learner:
    """A learner that holds this model, and has dropped no action."""
    briefed = experiment.briefed
    modeller = counts.put_in(learner)._replace(cells=briefed.cells, nodes=briefed.nodes)
    modeller = modeller.with_own("cells", "nodes", "worklists", "registers")
    modeller.state["clip"] = False  # the planner then takes p̂ to be uniform without data
    return modeller


def _policy_gap(mdp: MDP, policy: Ints | Floats, rewards: Floats) -> float:
    if policy.ndim == 2:
        chances = policy[mdp.triple_stage, mdp.triple_state] == mdp.triple_action
    else:
        chances = policy[mdp.triple_stage, mdp.triple_state, mdp.triple_action]
    best, _ = optimal_values(mdp.network, rewards)
    earned, _ = policy_values(mdp.network, rewards, chances.astype(np.float64))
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
                true_row = world.row[layer, s, a]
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
