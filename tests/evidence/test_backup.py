"""The closed-form bound on log F, against its polynomial and against quadrature."""

import mpmath
import numpy as np
import pytest

from phistar.solvers.evidence.backup import log_f

LOSS = 0.15  # nats, beside what is set aside for rounding
NODES = np.polynomial.legendre.leggauss(200)


def by_polynomial(a, count):
    """F = Σ e_k·(n−k)!/n!, whose terms are all positive."""
    e, n = [mpmath.mpf(1)], sum(count)
    for each in np.repeat(a, count).tolist():
        e = [same + each * fewer for same, fewer in zip([*e, 0], [0, *e], strict=True)]
    return mpmath.log(sum(e_k / mpmath.ff(n, k) for k, e_k in enumerate(e)))


def by_quadrature(a, count):
    """The integrand is taken relative to its peak, so that doubles are enough for the rest."""
    a, count, n = np.array(a, float), np.array(count, float), sum(count)
    low, high = 1e-30, float(n)
    for _ in range(80):
        peak = (low * high) ** 0.5
        low, high = (peak, high) if (count / (peak + a)).sum() > 1 else (low, peak)
    slope, curvature = (count / (peak + a)).sum() - 1, (count / (peak + a) / (peak + a)).sum()
    width = 1 / (abs(slope) + curvature**0.5)
    nodes, weights = NODES
    left, right = max(-peak, -40 * width), 60 * width
    step = left + (right - left) * (nodes + 1) / 2
    relative = np.log1p(step[:, None] / (peak + a)) @ count - step
    area = (right - left) / 2 * (weights @ np.exp(relative))
    terms = [m * mpmath.log(mpmath.mpf(peak) + x) for m, x in zip(count, a, strict=True)]
    return sum(terms) - peak + mpmath.log(area) - mpmath.loggamma(n + 1)


@pytest.fixture(autouse=True)
def digits():
    with mpmath.workdps(40):
        yield


def assert_just_below(exact, a, count):
    found = log_f(np.array(a, float), np.array(count, float), float(sum(count)))
    assert found <= exact, (a, count)
    assert found >= exact - LOSS - 1e-12 * (exact + sum(count)), (a, count)


def test_the_two_references_agree():
    for a, count in ([0, 30], [5, 35]), ([45.0], [40]), ([1e-3, 2, 1e4], [1, 2, 3]):
        assert abs(by_quadrature(a, count) - by_polynomial(a, count)) < 1e-9


def test_few_samples():
    random = np.random.default_rng(0)
    for _ in range(400):
        count = random.integers(1, random.choice([2, 4, 9]), random.integers(1, 4)).tolist()
        a = sum(count) * np.exp(random.normal(0, random.choice([0.3, 1, 4]), len(count)))
        a[0] *= len(count) == 1 or random.random() < 0.6
        assert_just_below(by_polynomial(a, count), a, count)


@pytest.mark.parametrize("size", [5e-324, 1e-300, 1e-160, 1e-17, 1e17, 1e160, 1e300])
def test_extreme_values(size):
    for a, count in ([size], [1]), ([size], [9]), ([size, 0], [2, 3]), ([size, 1, 7], [1, 4, 2]):
        assert_just_below(by_polynomial(a, count), a, count)


@pytest.mark.parametrize("n", [30, 10**3, 10**6, 10**9, 10**12])
def test_many_samples(n):
    random = np.random.default_rng(n)
    for _ in range(100):
        chances = random.dirichlet(np.full(random.integers(1, 5), random.choice([0.05, 1])))
        count = (random.multinomial(n - chances.size, chances) + 1).tolist()
        a = n * np.exp(random.normal(random.choice([0, -3]), random.choice([0.2, 3]), len(count)))
        a[0] *= len(count) == 1 or random.random() < 0.6
        assert_just_below(by_quadrature(a, count), a, count)


@pytest.mark.parametrize("n", [1, 2, 5, 30, 10**3, 10**6, 10**9, 10**12])
def test_where_the_peak_of_the_integrand_is_near_0(n):
    """A row that never showed its best outcome, with α near n: the case of a hidden jump."""
    for deviations in np.arange(-6, 4, 0.125):
        a = n * np.exp(deviations / n**0.5)
        assert_just_below(by_quadrature([a], [n]), [a], [n])
        assert_just_below(by_quadrature([a, 0], [n, 1]), [a, 0], [n, 1])
