"""Every engine against dense arithmetic and an unscaled LP that share no code with it."""

import numpy as np
import pytest
from scipy.optimize import linprog

from phistar.solvers.flow.solve import narrow_flow
from phistar.solvers.flow.target import Target
from tests.support.flows import minimum_flow
from tests.support.random_mdps import random_mdp

SOLVERS = ("auto", "highs", "cvxpy")


def draw(seed, **shape):
    """An MDP, a target, and that target's visits as [h][s][a]."""
    dense = random_mdp(seed, **shape)
    mdp, live, rng = dense.build(), dense.live(), np.random.default_rng(seed)
    size = mdp.live_triples
    weights = [
        np.ones(size),
        rng.random(size),
        rng.random(size) * (rng.random(size) < 0.2) + (np.arange(size) == 0),
        1.0 * (mdp.triple_stage == mdp.triple_stage.max() // 2),
        10 ** (-6 * rng.random(size)),
    ][seed % 5]
    proportional = seed % 3 == 0
    visits = np.zeros(dense.shape)
    visits[live] = weights
    if proportional:
        visits *= dense.reachability()[:, :, None]
    return dense, mdp, Target(weights, proportional), visits


def assert_proved(dense, visits, bracket):
    policy, prices = np.zeros(dense.shape), np.zeros(dense.shape)
    policy[dense.live()], prices[dense.live()] = bracket.policy, bracket.prices
    assert policy.sum(axis=2)[dense.live().any(axis=2)] == pytest.approx(1)
    assert policy.min() >= 0 and prices.min() >= 0
    asked = visits > 0
    assert (visits[asked] / dense.occupancy(policy)[asked]).max() <= bracket.upper
    assert (prices * visits).sum() / dense.optimal_value(prices) >= bracket.lower


def by_linprog(dense, visits):
    live = dense.live()
    stage, state, action = np.nonzero(live)
    rows = []
    for h, s in zip(*np.nonzero(live.any(axis=2)), strict=True):
        arriving = (stage == h - 1) * dense.transitions[stage, state, action, s]
        rows.append([*((stage == h) * (state == s) - arriving), -dense.initial[s] * (h == 0)])
    bounds = [(least, None) for least in [*visits[live], 0]]
    return linprog(np.eye(len(bounds))[-1], A_eq=rows, b_eq=np.zeros(len(rows)), bounds=bounds).fun


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("seed", range(30))
def test_the_value_is_that_of_the_plain_linear_program(seed, deterministic):
    dense, mdp, target, visits = draw(seed, states=6, horizon=5, deterministic=deterministic)
    bracket = minimum_flow(mdp, target)
    assert bracket.closed(1e-6)
    assert bracket.upper == pytest.approx(by_linprog(dense, visits), rel=5e-6)
    assert_proved(dense, visits, bracket)


@pytest.mark.parametrize("seed", range(40))
def test_all_engines_close_and_overlap_down_to_1e_12(seed):
    dense, mdp, target, visits = draw(seed, states=3 + seed % 9, horizon=6, smallest=1e-12)
    brackets = [minimum_flow(mdp, target, solver=solver) for solver in SOLVERS]
    for bracket in brackets:
        assert bracket.closed(1e-6)
        assert_proved(dense, visits, bracket)
    own = brackets[0]
    assert own.engine in ("uniform play", "network flow", "balancing", "interior point")
    assert own.steps <= 60
    assert all(
        other.engine in ("uniform play", solver)
        for other, solver in zip(brackets[1:], SOLVERS[1:], strict=True)
    )
    assert max(bracket.lower for bracket in brackets) <= min(bracket.upper for bracket in brackets)


@pytest.mark.parametrize("seed", range(24))
def test_larger_mdps_narrow_steadily_to_a_proved_bracket(seed):
    smallest = (None, 1e-4, 1e-12)[seed % 3]
    shape = {"states": 25, "horizon": 16, "deterministic": seed % 8 == 7}
    dense, mdp, target, visits = draw(seed, smallest=smallest, **shape)
    brackets = list(narrow_flow(mdp, target))
    assert np.all(np.diff([bracket.lower for bracket in brackets]) >= 0)
    uppers = [bracket.upper for bracket in brackets]
    assert uppers == sorted(uppers, reverse=True)
    assert brackets[-1].closed(1e-6)
    assert_proved(dense, visits, brackets[0])
    assert_proved(dense, visits, brackets[-1])


@pytest.mark.parametrize("factor", [1e-250, 3.7, 1e250])
@pytest.mark.parametrize("seed", range(5))
def test_homogeneity(seed, factor):
    _, mdp, target, _ = draw(seed, smallest=1e-9)
    scaled = minimum_flow(mdp, Target(factor * target.weights, target.proportional))
    assert scaled.closed(1e-6)
    assert scaled.upper / factor == pytest.approx(minimum_flow(mdp, target).upper, rel=2e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_deadline_that_has_passed_leaves_a_true_bracket(solver):
    dense, mdp, target, visits = draw(1, states=25, horizon=16)
    bracket = minimum_flow(mdp, target, solver=solver, deadline=0)
    assert 0 < bracket.lower < bracket.upper / 2 < np.inf
    assert_proved(dense, visits, bracket)


def test_a_tight_tolerance_is_reached():
    _, mdp, target, _ = draw(6, states=25, horizon=16)
    assert minimum_flow(mdp, target, tolerance=1e-10).closed(1e-10)
