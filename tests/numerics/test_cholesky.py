from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csc_array

from phistar import MDP
from phistar.solvers.flow.engines.program import scaled_program
from phistar.solvers.flow.problem import part_of, pose
from phistar.solvers.flow.target import Target
from phistar.solvers.numerics.blas import one_blas_thread
from phistar.solvers.numerics.cholesky import analysis, numeric, ordering
from phistar.solvers.numerics.cholesky.analysis import eliminate_in, plan_fronts
from phistar.solvers.numerics.cholesky.numeric import factor, new_store, solve
from phistar.solvers.numerics.cholesky.ordering import best_elimination
from phistar.solvers.numerics.spare_core import lending


def columns_of(name, horizon, **parameters):
    mdp = MDP.from_catalog(name, parameters, horizon=horizon)
    nodes = mdp.network.site.size
    whole = part_of(pose(mdp, Target(np.ones(mdp.live_triples))), np.ones(nodes, bool))
    columns = scaled_program(whole.problem, mdp.reachability.values).columns
    return columns, mdp.network.first_node, whole.site


def assert_solves(columns, plan):
    rng = np.random.default_rng(0)
    matrix = csc_array((columns.value, columns.row, columns.first))
    weight, rhs = 10 ** rng.uniform(-2, 2, matrix.shape[1]), rng.normal(size=matrix.shape[0])
    store, solution = new_store(plan), rhs.copy()
    assert all(factor(plan, columns, weight, 0.0, store))
    solve(plan, store, solution)
    assert matrix @ (weight * (matrix.T @ solution)) == pytest.approx(rhs, abs=1e-7)


@pytest.mark.parametrize(
    ("name", "horizon", "parameters"),
    [
        ("bandit", 1, {}),
        ("tree", 5, {"depth": 5}),
        ("gridworld", 12, {"size": 7}),
        ("contextual_bandit", 4, {"contexts": 60}),
        ("garnet", 6, {"states": 80}),
    ],
)
def test_any_order_solves_the_normal_equations(name, horizon, parameters):
    columns, first_node, site = columns_of(name, horizon, **parameters)
    assert_solves(columns, best_elimination(columns, first_node, site))
    shuffled = np.random.default_rng(1).permutation(first_node[-1]).astype(np.uint32)
    assert_solves(columns, plan_fronts(columns, eliminate_in(columns, shuffled, 10**9)))


def test_a_long_chain_is_dissected_into_a_much_smaller_factor():
    columns, first_node, site = columns_of("double_chain", 260, length=201)
    plan = best_elimination(columns, first_node, site)
    backwards = np.arange(first_node[-1], dtype=np.uint32)[::-1].copy()
    assert plan.size < plan_fronts(columns, eliminate_in(columns, backwards, 10**9)).size / 2
    assert_solves(columns, plan)


@pytest.mark.parametrize(
    ("name", "horizon", "parameters"),
    [
        ("tree", 6, {"depth": 6}),
        ("gridworld", 24, {"size": 9}),
        ("double_chain", 90, {"length": 61}),
        ("garnet", 14, {"states": 90}),
    ],
)
def test_two_halves_give_the_same_factor_on_one_core_or_two(monkeypatch, name, horizon, parameters):
    for module in analysis, ordering:
        monkeypatch.setattr(module, "WORTH_HALVING", 0)
    monkeypatch.setattr(numeric, "_SLICE", 1e5)
    columns, first_node, site = columns_of(name, horizon, **parameters)
    plan = best_elimination(columns, first_node, site)
    assert np.diff(plan.first_scheduled).min() > 0
    weight, stores = np.ones(columns.first.size - 1), [new_store(plan), new_store(plan)]
    assert all(factor(plan, columns, weight, 0.0, stores[0]))
    with ThreadPoolExecutor(1) as pool, lending(pool), one_blas_thread():
        assert all(factor(plan, columns, weight, 0.0, stores[1]))
        assert not all(factor(plan, columns, -weight, 0.0, new_store(plan)))
        assert_solves(columns, plan)
    assert np.array_equal(*stores)
    shuffled = np.random.default_rng(1).permutation(first_node[-1]).astype(np.uint32)
    assert_solves(columns, plan_fronts(columns, eliminate_in(columns, shuffled, 10**9)))


def test_a_matrix_that_is_not_positive_is_reported():
    columns, first_node, site = columns_of("river_swim", 5)
    plan = best_elimination(columns, first_node, site)
    assert not all(factor(plan, columns, -np.ones(columns.first.size - 1), 0.0, new_store(plan)))
