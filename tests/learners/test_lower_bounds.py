"""Each learner stands beside the lower bounds that bind it, and above them."""

import numpy as np
import pytest

from phistar import MDP, simulate
from phistar.solvers.learners.registry import ALGORITHMS
from tests.learners.support import DELTA, fork

BINDING = {
    "bpi_lower_bound": {"bpi_ucrl", "bpi_ucbvi", "principle", "pedel"},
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
    assert not binding(simulate(small(name), name, bonus_scale=0.5, **few))


def test_no_bound_binds_a_learner_that_is_told_more():
    few = {"runs": 1, "max_episodes": 1}
    assert not binding(simulate(fork(), "bpi_ucrl", pooled_counts=True, **few))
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
