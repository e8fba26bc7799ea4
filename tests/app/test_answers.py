"""Visits already made, bottlenecks, the naming of places, and what bounds an answer."""

import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import phistar
from phistar import MDP, InputError
from phistar.app.schema.analyze import INCLUDABLE
from phistar.solvers.errors import LimitError
from phistar.solvers.measures.registry import QUANTITIES
from tests.support.random_mdps import random_mdp
from tests.support.requests import TWO_STATES

STAGED = [n for n, q in QUANTITIES.items() if "target" in q.depends_on and not q.pooled]


def coverage_of(mdp, **options):
    return phistar.analyze(mdp, quantities="coverage", **options)


@pytest.mark.parametrize("seed", range(4))
def test_collected_visits_leave_the_rest_of_the_target(seed):
    dense, rng = random_mdp(seed), np.random.default_rng(seed)
    target, collected = rng.integers(5, size=dense.shape[1:]), rng.integers(4, size=dense.shape)
    missing = np.maximum(target - collected, 0) * dense.live()
    options = {"quantities": STAGED, "include": ["targets"]}
    rest = phistar.analyze(dense.build(), target=target, collected=collected, **options)
    literal = phistar.analyze(dense.build(), target=missing, **options)
    assert np.array_equal(rest.targets, missing)
    assert rest.quantities == literal.quantities
    assert np.array_equal(rest.exploration_policy, literal.exploration_policy)


def test_one_visit_meets_a_proportional_target():
    mdp, collected = MDP.from_fields(**TWO_STATES), np.ones((3, 2, 2))
    collected[2, 0] = 0
    assert coverage_of(mdp, target="proportional", collected=collected)["coverage"].lower > 1.999
    with pytest.raises(InputError, match="whole numbers"):
        coverage_of(mdp, target="proportional", collected=collected / 2)


@pytest.mark.parametrize(
    ("collected", "words"),
    [
        (np.ones((2, 2)), "only coverage_pooled"),
        (-np.ones((3, 2, 2)), "at least 0"),
        (1, "one number"),
    ],
)
def test_counts_that_cannot_be_used_are_refused(collected, words):
    with pytest.raises(InputError, match=words):
        coverage_of(MDP.from_fields(**TWO_STATES), collected=collected)


@pytest.mark.parametrize(
    ("target", "listed", "tied"),
    [
        ([1] * 8, [], 8),
        ([1, 9, 1, 1, 1, 1, 4, 0], [1, 6], 5),
        ([1, 2, 3, 4, 5, 6, 7, 8], [7, 6, 5, 4, 3], None),
        ([1, 1, 0, 0, 0, 0, 0, 0], [0, 1], None),
    ],
)
def test_bottlenecks_count_a_tie_and_never_split_it(target, listed, tied):
    bandit = MDP.from_fields(next_state=[[0] * 8], horizon=1)
    found = coverage_of(bandit, target=[target])["coverage"]
    assert [place.action for place in found.bottlenecks] == listed
    assert found.tied_bottlenecks == tied


def test_stages_that_each_need_all_the_episodes_tie():
    found = coverage_of(MDP.from_fields(next_state=[[0, 0]], horizon=10), target=[[1, 3]])
    assert (found["coverage"].bottlenecks, found["coverage"].tied_bottlenecks) == ([], 20)


def test_an_unfinished_solve_has_no_bottlenecks_and_no_exploration_policy():
    result = coverage_of(MDP.from_catalog("frozen_lake"), time_limit=1e-9, include="visits")
    assert result.unfinished == ["coverage"]
    assert result["coverage"].bottlenecks is result.exploration_policy is result.visits is None
    assert "exploration_policy is left out: time ran out" in result.warnings[0]


def test_places_are_named_as_the_caller_counts():
    mdp = MDP.from_fields(next_state=[[1, 2], [2, 2]], horizon=2, index_base=1)
    target = np.zeros((2, 2, 2))
    target[1, 0, 1] = 1
    result = coverage_of(mdp, target=target)
    (place,) = result["coverage"].bottlenecks
    assert (place.stage, place.state, place.action, result.mdp.index_base) == (2, 1, 2, 1)
    assert result.live_states == [[0], [0, 1]]
    target[0, 1, 0] = 1
    found = coverage_of(mdp, target=target)["coverage"]
    assert (found.witness.stage, found.witness.state, found.witness.action) == (1, 2, 1)
    assert "stage 1, state 2, action 1" in found.reason


def test_a_formula_says_which_sizes_it_used():
    fields = {"next_state": [[0, 1], [1, -1]], "horizon": 3, "rewards": [[0, 4], [1, 0]]}
    names = ["minimax_bpi", "minimax_rfe", "moca"]
    result = phistar.analyze(MDP.from_fields(**fields, initial=[0.5, 0.5]), quantities=names)
    said = [
        [size in result[name].note for size in ("S = 4", "H = 4", "ε = 0.025")] for name in names
    ]
    assert said == [[True, True, True], [True, True, False], [False, False, True]]


def test_states_that_are_only_declared_cannot_fill_an_answer():
    mdp = MDP.from_fields(sparse_transitions=[[0, 0, 0, 1]], states=7_000_000, horizon=1)
    result = coverage_of(mdp)
    assert len(result.to_json()) < 2000
    assert "only 1 can be reached" in result.warnings[0]
    with pytest.raises(LimitError, match="include cannot be served"):
        coverage_of(mdp, include=INCLUDABLE)


def test_overlapping_calls_leave_the_blas_threads_as_they_were():
    """The first call to begin ends while the second is still running."""
    mdp, options = MDP.from_catalog("frozen_lake"), {"time_limit": 1e-9}
    second_began, first_ended = threading.Event(), threading.Event()

    def hold(_):
        second_began.set()
        first_ended.wait()

    second = threading.Thread(target=lambda: coverage_of(mdp, progress=hold, **options))

    def overlap(_):
        second.start()
        second_began.wait()

    with threadpool_limits(3):
        before = threadpool_info()
        coverage_of(mdp, progress=overlap, **options)
        first_ended.set()
        second.join()
        assert threadpool_info() == before
