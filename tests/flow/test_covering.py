"""The least flow under covering rows, against a plain LP over a dense MDP."""

import numpy as np
import pytest
from scipy.optimize import linprog

import phistar
from phistar import MDP
from phistar.solvers.flow.covering import program, solve
from phistar.solvers.flow.covering.solve import narrow_covering
from phistar.solvers.flow.problem import FlowProblem
from phistar.solvers.flow.target import Target
from phistar.solvers.numerics.cholesky import ordering
from phistar.solvers.numerics.columns import stacked
from tests.support.flows import minimum_flow
from tests.support.random_mdps import random_mdp


def by_linprog(dense, rows, demand):
    """`rows` is [row][live triple]."""
    live = dense.live()
    h, s, a = np.nonzero(live)
    nodes = np.argwhere(live.any(axis=2))
    leaving = (nodes[:, :1] == h) & (nodes[:, 1:] == s)
    arriving = (nodes[:, :1] == h + 1) * dense.transitions[h, s, a][:, nodes[:, 1]].T
    start = (nodes[:, 0] == 0) * dense.initial[nodes[:, 1]]
    equal = np.column_stack((leaving - arriving, -start))
    more = np.column_stack((rows, np.zeros(len(rows))))
    return linprog(np.eye(h.size + 1)[-1], -more, -demand, equal, np.zeros(len(nodes))).fun


def posed(mdp, rows, demand):
    columns = stacked([(np.flatnonzero(row), row[row > 0]) for row in rows])
    return FlowProblem(mdp.network, demand, 0, 1e-12, rows=columns)


@pytest.mark.parametrize("seed", range(20))
def test_random_rows(seed, monkeypatch):
    dense, random = random_mdp(seed, states=3 + seed % 5, horizon=5), np.random.default_rng(seed)
    mdp, count = dense.build(), 1 + 2 * seed
    rows = random.random((count, mdp.live_triples)) * (
        random.random((count, mdp.live_triples)) < 0.1
    )
    rows[np.arange(count), random.integers(mdp.live_triples, size=count)] += 0.1
    demand = random.uniform(0.01, 1, count)
    *_, exact = narrow_covering(posed(mdp, rows, demand), 1e-7)
    assert exact.closed(1e-7) and exact.upper == pytest.approx(
        by_linprog(dense, rows, demand), rel=1e-6
    )
    monkeypatch.setattr(ordering, "_LARGEST_STORE", 0)
    *_, rough = narrow_covering(posed(mdp, rows, demand), 0.02)
    assert rough.engine != "interior point"
    assert exact.lower <= rough.upper <= 1.1 * rough.lower and rough.lower <= exact.upper


@pytest.mark.parametrize("seed", range(12))
def test_one_row_a_triple_is_the_minimum_flow_also_with_rare_states(seed):
    mdp = random_mdp(seed, states=6, horizon=6, smallest=1e-12).build()
    ones = np.ones(mdp.live_triples)
    *_, found = narrow_covering(posed(mdp, np.diag(ones), ones), 1e-6)
    assert found.closed(1e-6) and found.upper == pytest.approx(
        minimum_flow(mdp, Target(ones)).upper, rel=2e-6
    )


@pytest.mark.parametrize("seed", range(16))
def test_pooled_coverage(seed):
    dense, random = (
        random_mdp(seed, states=5, horizon=7, deterministic=seed % 4 == 0),
        np.random.default_rng(seed),
    )
    mdp, live = dense.build(), dense.live()
    target = 9 * random.random(live.shape[1:]) * (random.random(live.shape[1:]) < 0.8)
    collected = random.integers(0, 3, target.shape)
    result = phistar.analyze(
        mdp,
        quantities="coverage_pooled",
        target=target,
        collected=collected,
        include="certificates",
    )
    found, missing = result["coverage_pooled"], np.maximum(target - collected, 0) * live.any(axis=0)
    _, s, a = np.nonzero(live)
    rows = np.array([(s == state) & (a == action) for state, action in np.argwhere(missing)], float)
    assert found.status == "optimal"
    assert found.value == pytest.approx(by_linprog(dense, rows, missing[missing > 0]), rel=3e-6)
    assert (found.upper * dense.occupancy(found.policy).sum(axis=0) >= missing).all()
    assert (found.prices.max(axis=0) * missing).sum() / dense.optimal_value(
        found.prices
    ) >= found.lower
    assert phistar.verify(mdp, result).passed


def test_a_folded_horizon_and_the_order_by_sites_give_the_value_of_the_whole(monkeypatch):
    def pooled():
        mdp = MDP.from_catalog("gridworld", {"size": 4, "slip": 0}, horizon=90)
        return phistar.analyze(mdp, quantities="coverage_pooled")["coverage_pooled"]

    def folded_only(network, rows, guess, tolerance, fold):
        assert fold
        return program.interior_proposals(network, rows, guess, tolerance, fold)

    whole = pooled()
    monkeypatch.setattr(solve, "_WORTH_FOLDING", 0)
    monkeypatch.setattr(solve, "interior_proposals", folded_only)
    monkeypatch.setattr(ordering, "_WORTH_DISSECTING", 0)
    assert whole.status == "optimal" and pooled().value == pytest.approx(whole.value, rel=2e-6)


def test_pooled_coverage_of_nothing_and_of_a_target_by_stage():
    mdp = MDP.from_catalog("river_swim", horizon=4)
    assert (
        phistar.analyze(mdp, quantities="coverage_pooled", target=0)["coverage_pooled"].value == 0
    )
    by_stage = phistar.analyze(mdp, quantities="coverage_pooled", target="proportional")
    assert by_stage["coverage_pooled"].status == "not_applicable"
