"""Each learner stands beside the lower bounds that bind it, and above them."""

import numpy as np
import pytest

from phistar import MDP, analyze, simulate
from phistar.solvers.learners.registry import ALGORITHMS
from tests.learners.support import DELTA, fork

BINDING = {
    "bpi_lower_bound": {"bpi_ucrl", "bpi_ucbvi", "principle", "pedel", "plan_and_check"},
    "reward_free_lower_bound": {"rf_ucrl", "rf_express", "pce"},
    "noisy_bpi_lower_bound": {"eprl"},
}
MIXING = np.array([[[0.7, 0.3], [0.3, 0.7]], [[0.5, 0.5], [0.4, 0.6]]])
SWITCH = np.eye(2)[[[0, 1], [1, 0]]]


def small(name):
    """Only the first action matters, and only through where it leads."""
    available = [[[1, 1], [1, 1]], [[1, 0], [1, 0]]]
    transitions = SWITCH if name == "eprl" else MIXING
    return fork(transitions=transitions, rewards=[[0, 0], [1, 1]], available=available)


def binding(result):
    shown = BINDING.keys() & result.bounds.keys()
    return {name for name in shown if result.bounds[name].status != "not_applicable"}


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_learner_stands_beside_the_bounds_that_bind_it_and_no_others(name):
    few = {"runs": 1, "max_episodes": 1}
    expected = {bound for bound, learners in BINDING.items() if name in learners}
    assert binding(simulate(small(name), name, **few)) == expected
    if name != "plan_and_check":  # it has no bonus
        assert not binding(simulate(small(name), name, bonus_scale=0.5, **few))


def test_no_bound_binds_a_learner_that_is_told_more():
    few = {"runs": 1, "max_episodes": 1}
    assert not binding(simulate(fork(), "pce", exact_reachability=True, **few))
    assert not binding(simulate(MDP.from_arrays(SWITCH, np.eye(2), horizon=2), "pedel", **few))


# The slow ones are cut off, which only lowers the mean.
@pytest.mark.parametrize("name", sorted(set().union(*BINDING.values())))
def test_no_guaranteed_learner_beats_its_bound(name):
    slow = name in ("principle", "pce", "rf_express", "pedel")
    options = {"epsilon": 0.3, "delta": DELTA, "runs": 2 if slow else 10, "max_episodes": 200_000}
    result = simulate(small(name), name, **options)
    (bound,) = (result.bounds[bound].value for bound in binding(result))
    assert result.guaranteed
    assert slow or result.summary.stopped == 10
    assert 0 < bound < result.summary.mean_at_least


class Idle:
    def __init__(self, told):
        type(self).told, self.done = told, True

    def policy(self):
        return np.zeros(self.told.available.shape[:2], int)

    recommend = policy

    def record(self, steps):
        pass


@pytest.mark.parametrize("learner", ["bpi_ucrl", "plan_and_check", Idle])
@pytest.mark.parametrize("option", ["pooled_counts", "known_support"])
def test_a_learner_stands_beside_the_bounds_for_what_it_was_told(learner, option):
    mdp = MDP.from_arrays(MIXING, [[0, 0], [1, 1]], horizon=2, layout="state_first")
    shown = simulate(mdp, learner, runs=1, max_episodes=1, **{option: True}).bounds
    told = {option: (learner, option) != ("bpi_ucrl", "known_support")}
    for name in "bpi_lower_bound", "bpi_upper_bound":
        expected = analyze(mdp, quantities=name, **told)[name]
        assert (shown[name].value, shown[name].assumes) == (expected.value, expected.assumes)


def test_the_users_learner_is_told_the_rewards_and_the_support_on_request():
    mdp = MDP.from_arrays(SWITCH, [[0, 0.25], [1, 0.5]], horizon=2, layout="state_first")
    simulate(mdp, Idle, runs=1, bounds=False, known_rewards=True)
    assert Idle.told.rewards.tolist() == [[[0, 0.25], [1, 0.5]]] * 2 and Idle.told.support is None
    simulate(mdp, Idle, runs=1, bounds=False, known_support=True)
    assert Idle.told.support[:4].tolist() == [
        [0, 0, 0, 0],
        [0, 0, 1, 1],
        [0, 1, 0, 1],
        [0, 1, 1, 0],
    ]


@pytest.mark.parametrize("told", [{}, {"pooled_counts": True}, {"known_support": True}])
@pytest.mark.parametrize("seed", range(3))
def test_the_nearest_learner_is_not_below_the_bound_that_binds_it(seed, told):
    random = np.random.default_rng(seed)
    transitions = random.dirichlet(np.full(3, 0.5), (3, 2)).round(1) + 1e-3 * np.eye(3)[0]
    rewards = random.integers(0, 2, (3, 1)).repeat(2, axis=1) + np.eye(3)[:, 2:]
    mdp = MDP.from_arrays(transitions, rewards / 2, horizon=3, normalize=True, layout="state_first")
    result = simulate(mdp, "plan_and_check", runs=6, epsilon=0.05, **told)
    summary = result.summary
    assert result.guaranteed and summary.stopped == 6
    assert result.bounds["bpi_lower_bound"].value <= summary.mean + 3 * summary.standard_error
