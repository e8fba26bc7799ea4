"""The extreme means over a KL ball."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr

from phistar.solvers.learners.algorithms.bpi_ucrl import extreme_mean
from phistar.solvers.learners.records import EDGE, NODE, ROW


def compiled(counts, values, radius, sign):
    seen = np.flatnonzero(counts)
    edges, nodes, row = np.zeros(seen.size, EDGE), np.zeros(len(values) + 1, NODE), np.zeros(1, ROW)
    edges["count"], edges["successor"] = np.asarray(counts)[seen], seen
    nodes["upper"], nodes["lower"] = [*values, max(values)], [*values, min(values)]
    row["last"], row["count"], row["share"] = seen.size, sum(counts), 1 / max(sum(counts), 1)
    return extreme_mean(row[0], edges, nodes, float(radius), float(sign))


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_cvxpy(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 9)
    counts = rng.integers(0, 50, size) * (rng.random(size) < 0.7) + np.eye(size)[0]
    values = np.round(rng.random(size) * 10, rng.integers(0, 3))
    radius = 10 ** rng.uniform(-3, 1)
    seen, q = counts > 0, cp.Variable(size, nonneg=True)
    ball = [cp.sum(q) == 1, cp.sum(cp.rel_entr(counts[seen] / counts.sum(), q[seen])) <= radius]
    for sign, goal in ((1, cp.Maximize), (-1, cp.Minimize)):
        expected = cp.Problem(goal(values @ q), ball).solve(cp.CLARABEL)
        assert compiled(counts, values, radius, sign) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("radius", [1e-12, 1e-8, 1e-4, 0.1, 1, 5, 40, 1e4, 1e20])
@pytest.mark.parametrize("wins", [1, 1000, 500_000, 999_999])
def test_two_outcomes_give_the_bernoulli_bound(radius, wins):
    p, nearly_one = wins / 1e6, 1 - 1e-15

    def excess(q):
        return rel_entr(p, q) + (1 - p) * np.log1p((q - p) / (1 - q)) - radius

    expected = brentq(excess, p, nearly_one, xtol=1e-18) if excess(nearly_one) > 0 else 1
    found = compiled([1e6 - wins, wins], [0, 1], radius, 1)
    assert found - p == pytest.approx(expected - p, rel=1e-4, abs=2e-12)
    assert found >= expected - 1e-10


def test_values_of_many_scales_agree_with_a_grid_over_the_dual():
    rng = np.random.default_rng(0)
    excess = np.logspace(-14, 6, 20_001)[:, None]
    for _ in range(300):
        counts, values = np.ceil(10 ** rng.uniform(0, 6, 5)), -(10 ** rng.uniform(-9, 0, 5))
        radius, drop = 10 ** rng.uniform(-7, 2), values.max() - values
        logs = np.log1p(drop / excess) @ (counts / counts.sum())
        expected = values.max() + (-excess[:, 0] * np.expm1(logs - radius)).min()
        assert compiled(counts, values, radius, 1) == pytest.approx(expected, rel=1e-5, abs=2e-12)


def test_without_data_any_state_may_follow():
    assert compiled([0, 0, 0], [1, 5, 2], 1e100, 1) == 5
    assert compiled([0, 0, 0], [1, 5, 2], 1e100, -1) == 1
