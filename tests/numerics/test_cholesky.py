import numpy as np
import pytest
from scipy.sparse import csc_array

from phistar import MDP
from phistar.solvers.flow.engines.program import scaled_program
from phistar.solvers.flow.problem import part_of, pose
from phistar.solvers.flow.target import Target
from phistar.solvers.numerics.cholesky import numeric
from phistar.solvers.numerics.cholesky.analysis import plan_fronts
from phistar.solvers.numerics.cholesky.numeric import factorise, new_factor, solve
from phistar.solvers.numerics.cholesky.ordering import best_elimination
from phistar.solvers.numerics.cholesky.tree import eliminate_in, rows_of


def columns_of(name, horizon, **parameters):
    mdp = MDP.from_catalog(name, parameters, horizon=horizon)
    nodes = mdp.network.site.size
    whole = part_of(pose(mdp, Target(np.ones(mdp.live_triples))), np.ones(nodes, bool))
    columns = scaled_program(whole.problem, mdp.reachability.values).columns
    return columns, (np.arange(nodes)[::-1], mdp.node_stage.copy(), whole.site)


def factored(columns, plan, weight):
    factor, weight = new_factor(plan, columns), weight[plan.pattern.column]
    batches = factorise(factor, weight, 0.0)
    try:
        while True:
            next(batches)
    except StopIteration as end:
        return factor if end.value else None


def assert_solves(columns, plan):
    rng = np.random.default_rng(0)
    matrix = csc_array((columns.value, columns.row, columns.first))
    weight, rhs = 10 ** rng.uniform(-2, 2, matrix.shape[1]), rng.normal(size=matrix.shape[0])
    factor = factored(columns, plan, weight)
    factor.store[plan.pattern.pivot_slot] = rhs
    solve(factor)
    solution = factor.store[plan.pattern.pivot_slot]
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
    columns, rows = columns_of(name, horizon, **parameters)
    assert_solves(columns, best_elimination(columns, *rows))
    shuffled = np.random.default_rng(1).permutation(rows[0]).astype(np.uint32)
    assert_solves(
        columns,
        plan_fronts(columns, eliminate_in(rows_of(columns, shuffled.size), shuffled, 10**9)),
    )


def test_a_long_chain_is_dissected_into_a_much_smaller_factor():
    columns, rows = columns_of("double_chain", 260, length=201)
    plan = best_elimination(columns, *rows)
    backwards = rows[0].astype(np.uint32)
    assert (
        plan.size
        < plan_fronts(
            columns, eliminate_in(rows_of(columns, backwards.size), backwards, 10**9)
        ).size
        / 2
    )
    assert_solves(columns, plan)


def test_a_matrix_that_is_not_positive_is_reported():
    columns, rows = columns_of("river_swim", 5)
    plan = best_elimination(columns, *rows)
    assert factored(columns, plan, -np.ones(columns.first.size - 1)) is None


@pytest.mark.parametrize("sign", [1, -1])
def test_fronts_that_are_large_or_dense_go_to_lapack(sign):
    columns, rows = columns_of("garnet", 4, states=330, branching=200)
    plan = best_elimination(columns, *rows)
    assert plan.fronts["rows"].max() > 300 and plan.fronts["dense_span"].any()
    if sign > 0:
        assert_solves(columns, plan)
    else:
        assert factored(columns, plan, -np.ones(columns.first.size - 1)) is None


def test_pauses_change_no_digit(monkeypatch):
    columns, rows = columns_of("gridworld", 24, size=9)
    plan, weight = best_elimination(columns, *rows), np.ones(columns.first.size - 1)
    at_once = factored(columns, plan, weight)
    monkeypatch.setattr(numeric, "_BATCH", plan.cost / 10)
    assert len(list(factorise(new_factor(plan, columns), weight, 0.0))) > 5
    assert np.array_equal(factored(columns, plan, weight).store, at_once.store)
