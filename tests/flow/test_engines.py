"""Each of phistar's own engines alone, and what happens past their limits."""

import math
import time
import warnings

import numpy as np
import pytest

from phistar import MDP
from phistar.solvers.errors import LimitError
from phistar.solvers.flow import problem
from phistar.solvers.flow.certificate import certified, lower_bound, upper_bound
from phistar.solvers.flow.engines import bottleneck, lp_libraries
from phistar.solvers.flow.engines import order as engines
from phistar.solvers.flow.engines.balancing import Balancer
from phistar.solvers.flow.engines.bottleneck import solve_bottleneck
from phistar.solvers.flow.engines.interior_point import interior_point
from phistar.solvers.flow.engines.network_flow import network_flow
from phistar.solvers.flow.problem import Proposal, part_of, pose
from phistar.solvers.flow.target import Target
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.cholesky import ordering
from tests.support.flows import minimum_flow
from tests.support.random_mdps import random_mdp


def ones(mdp, proportional=False):
    return Target(np.ones(mdp.live_triples), proportional)


def last(posed, proposals, tolerance=1e-6):
    *_, bracket = certified(posed, proposals, tolerance)
    return bracket


def all_of(posed):
    return part_of(posed, np.ones(posed.network.site.size, bool))


def leaky_chain(states, step):
    """Action 0 moves on with probability `step`, and everything else returns to the start."""
    rows = [[s, 1, 0, 1] for s in range(states)] + [[s, 0, 0, 1 - step] for s in range(states)]
    rows += [[s, 0, min(s + 1, states - 1), step] for s in range(states)]
    return MDP.from_sparse(rows, horizon=states)


@pytest.mark.parametrize("seed", range(25))
def test_network_flow_is_exact_and_agrees_with_the_interior_point_method(seed):
    mdp = random_mdp(seed, states=5 + 2 * seed, horizon=12, deterministic=True).build()
    weights = np.random.default_rng(seed).random(mdp.live_triples) ** 3
    posed = pose(mdp, Target(weights * (weights >= [0, 0.3, 0.9][seed % 3] * weights.max())))
    whole = all_of(posed)
    combinatorial = last(posed, network_flow(posed), 1e-11)
    numerical = last(posed, interior_point(whole, Balancer(posed, 1e-6), 1e-6))
    assert combinatorial.closed(1e-11) and numerical.closed(1e-6)
    assert combinatorial.upper == pytest.approx(numerical.upper, rel=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_network_flow_ends_where_start_masses_are_below_the_rounding_of_others(seed):
    dense, rng = (
        random_mdp(seed, states=20, horizon=15, deterministic=True),
        np.random.default_rng(seed),
    )
    masses = 10 ** rng.uniform(-40, 0, 20)
    dense.initial = masses / masses.sum()
    mdp = MDP.from_arrays(**dense.arguments(), zero_below=0)
    found = minimum_flow(mdp, Target(rng.random(mdp.live_triples), proportional=True))
    assert found.closed(1e-6)


@pytest.mark.parametrize(
    ("name", "parameters", "horizon"),
    [
        ("frozen_lake", {"map": "8x8"}, 60),
        ("gridworld", {"size": 9, "slip": 0.2}, 30),
        ("garnet", {"states": 60}, 20),
    ],
)
def test_the_bottleneck_alone_gives_the_value_of_the_whole(name, parameters, horizon):
    mdp = MDP.from_catalog(name, parameters, horizon=horizon)
    posed = pose(mdp, ones(mdp))
    reduced = last(posed, solve_bottleneck(posed, Balancer(posed, 1e-6), 1e-6))
    whole = last(posed, interior_point(all_of(posed), Balancer(posed, 1e-6), 1e-6))
    assert reduced.closed(1e-6) and whole.closed(1e-6)
    assert reduced.upper == pytest.approx(whole.upper, rel=1e-6)


@pytest.mark.parametrize(
    ("module", "limit"), [(ordering, "_LARGEST_STORE"), (problem, "MOST_OUTCOMES")]
)
def test_too_large_to_factor_still_gives_a_useful_bracket(monkeypatch, module, limit):
    mdp = MDP.from_catalog("gridworld", {"size": 6, "slip": 0.2}, horizon=16)
    exact = minimum_flow(mdp, ones(mdp, proportional=True))
    monkeypatch.setattr(module, limit, 10)
    rough = minimum_flow(mdp, ones(mdp, proportional=True), tolerance=0.01)
    assert rough.lower <= exact.upper and exact.lower <= rough.upper <= 1.011 * rough.lower


@pytest.mark.parametrize(
    ("name", "parameters"), [("gridworld", {"size": 11, "slip": 0.3}), ("garnet", {"states": 30})]
)
def test_balancing_alone_comes_within_a_fifth_of_a_per_cent(name, parameters):
    mdp = MDP.from_catalog(name, parameters, horizon=25)
    posed = pose(mdp, ones(mdp, proportional=True))
    balancer = Balancer(posed, 2e-3)
    assert last(posed, (balancer.step() for _ in range(2000)), 2e-3).closed(2e-3)


def test_a_large_program_is_solved_in_another_process(monkeypatch):
    mdp = MDP.from_catalog("river_swim", horizon=8)
    monkeypatch.setattr(lp_libraries, "_QUICK_ROWS", 0)
    apart = minimum_flow(mdp, ones(mdp), solver="highs")
    assert apart.closed(1e-6)
    assert apart.upper == pytest.approx(minimum_flow(mdp, ones(mdp)).upper, rel=2e-6)


def never_returns(program, seconds):
    time.sleep(1e6)


def test_a_general_solver_that_ignores_its_limit_is_ended(monkeypatch):
    mdp = MDP.from_catalog("river_swim", horizon=8)
    monkeypatch.setattr(lp_libraries, "_QUICK_ROWS", 0)
    monkeypatch.setitem(lp_libraries.LIBRARIES, "highs", (never_returns,))
    bracket = minimum_flow(mdp, ones(mdp), solver="highs", deadline=clock.now() + 0.3)
    assert bracket.engine == "uniform play"


def test_cvxpy_needs_no_warnings_filter(monkeypatch):
    mdp = leaky_chain(12, 1e-3)
    exact = minimum_flow(mdp, ones(mdp))
    minimum_flow(mdp, ones(mdp), solver="cvxpy")  # imports may set filters of their own
    with warnings.catch_warnings(action="error"):
        monkeypatch.delattr(warnings, "filterwarnings")
        bracket = minimum_flow(mdp, ones(mdp), solver="cvxpy")
    assert bracket.closed(1e-6) and bracket.upper == pytest.approx(exact.upper, rel=2e-6)


def test_general_solvers_refuse_what_is_too_large_to_write_out(monkeypatch):
    mdp = MDP.from_catalog("river_swim")
    monkeypatch.setattr(problem, "MOST_OUTCOMES", 10)
    with pytest.raises(LimitError, match='solver "auto"'):
        minimum_flow(mdp, ones(mdp), solver="highs")


def test_another_engine_takes_over_from_one_that_proposes_nonsense(monkeypatch):
    def broken(part, balancer, tolerance):
        yield Proposal(np.full(part.whole_size, np.nan), np.full(part.whole_size, -np.inf))
        return True

    mdp = MDP.from_catalog("river_swim", horizon=8)
    exact = minimum_flow(mdp, ones(mdp))
    monkeypatch.setattr(engines, "interior_point", broken)
    rescued = minimum_flow(mdp, ones(mdp))
    assert rescued.closed(1e-6) and rescued.upper == pytest.approx(exact.upper, rel=1e-6)


def test_the_certificate_is_not_fooled_by_rows_above_one_or_negative_prices():
    mdp = MDP.from_arrays([[[1], [1], [1]]], horizon=1)
    assert upper_bound(mdp, ones(mdp), np.array([9.0, 9, 9])) >= 3
    assert upper_bound(mdp, ones(mdp), np.array([2.0, 1, -2])) == math.inf
    assert lower_bound(mdp, ones(mdp), np.array([-1.0, -5, -5])) == 0
    assert 3 - 1e-12 < lower_bound(mdp, ones(mdp), np.ones(3)) <= 3


def test_a_value_near_the_largest_float():
    mdp = leaky_chain(24, 1e-12)
    bracket = minimum_flow(mdp, ones(mdp))
    assert bracket.closed(1e-6) and bracket.upper == pytest.approx(2e276, rel=2e-6)


def test_past_floating_point_only_the_lower_end_is_known():
    mdp = leaky_chain(40, 1e-12)
    bracket = minimum_flow(mdp, ones(mdp))
    assert 1e280 < bracket.lower < bracket.upper == math.inf


def test_proportional_targets_are_exact_where_reachability_underflows():
    # The far end takes two episodes that never leave action 0, and each stage turns one more away.
    mdp = leaky_chain(40, 1e-12)
    assert mdp.reachability.values.min() == 0
    for solver in ("auto", "highs"):
        bracket = minimum_flow(mdp, ones(mdp, proportional=True), solver=solver)
        assert bracket.closed(1e-6) and bracket.upper == pytest.approx(41, rel=2e-6)


def test_thousands_of_start_states_make_no_dense_block(monkeypatch):
    states, rng = 3000, np.random.default_rng(0)
    state, action, _ = np.indices((states, 2, 2)).reshape(3, -1)
    successor = (state + rng.integers(-2, 3, state.size)) % states
    rows = np.column_stack([state, action, successor, rng.dirichlet([1, 1], 2 * states).ravel()])
    mdp = MDP.from_sparse(rows, horizon=3, initial=rng.dirichlet(np.ones(states)))
    monkeypatch.setattr(ordering, "_LARGEST_STORE", states**2 // 2)
    bracket = minimum_flow(mdp, ones(mdp, proportional=True))
    other = minimum_flow(mdp, ones(mdp, proportional=True), solver="highs")
    assert bracket.closed(1e-6) and bracket.upper == pytest.approx(other.upper, rel=2e-6)


def test_the_first_core_does_not_grow_with_the_horizon(monkeypatch):
    sizes, solve_core = [], bottleneck._solve_core

    def recorded(part, tolerance):
        sizes.append(part.nodes.size)
        return solve_core(part, tolerance)

    monkeypatch.setattr(bottleneck, "_solve_core", recorded)
    mdp = MDP.from_catalog("garnet", {"states": 50, "seed": 2}, horizon=500)
    found = minimum_flow(mdp, ones(mdp))
    assert found.closed(1e-6) and found.engine == "bottleneck" and sum(sizes) <= 500
