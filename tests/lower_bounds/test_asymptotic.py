"""The bound as δ → 0, against a conic program over all deterministic policies."""

import math

import cvxpy
import numpy as np
import pytest

import phistar
from phistar import MDP
from phistar.solvers.measures.methods import asymptotic
from tests.lower_bounds.reference import Plain
from tests.support.random_mdps import random_mdp

NAME = "asymptotic_lower_bound"


def by_conic_programs(plain, epsilon, sigma):
    policies = list(plain.policies())
    visits, first = np.unique([plain.visits(p)[plain.live] for p in policies], True, axis=0)
    gaps = plain.policy_gaps(policies)[first]
    weights = plain.discount ** np.nonzero(plain.live)[0]
    values = []
    for chosen in np.flatnonzero(gaps < epsilon):
        columns = (
            (visits - visits[chosen]) * weights / (gaps - gaps[chosen] + epsilon)[:, None]
        ) ** 2
        mix, scale = cvxpy.Variable(len(visits), nonneg=True), columns.max() or 1
        worst = cvxpy.max(columns / scale @ cvxpy.inv_pos(mix @ visits))
        values.append(scale * cvxpy.Problem(cvxpy.Minimize(worst), [cvxpy.sum(mix) == 1]).solve())
    return 2 * sigma**2 * min(values)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("seed", range(12))
def test_it_is_exact_where_policies_are_listed_and_pairs_come_within_a_factor(seed, monkeypatch):
    dense, discount = (
        random_mdp(seed, states=2 + seed % 2, actions=2, horizon=3),
        (1, 1, 0.6)[seed % 3],
    )
    dense.rewards *= 1 + 2 * (seed % 2)
    mdp = MDP.from_arrays(**dense.arguments(), discount=discount)
    options = {"quantities": NAME, "epsilon": 0.08, "sigma": 0.5, "include": "certificates"}
    result = phistar.analyze(mdp, **options)
    expected = by_conic_programs(Plain.of(dense, discount), 0.08, 0.5)
    assert result[NAME].status == "optimal" and "no bound at any finite δ" in result[NAME].note
    assert result[NAME].value == pytest.approx(expected, rel=3e-4, abs=1e-5)
    assert phistar.verify(mdp, result).passed

    monkeypatch.setattr(asymptotic.AllocationGame, "listed", None)
    rough = phistar.analyze(mdp, **options)
    assert (rough[NAME].status, rough[NAME].upper) == ("proved", None)
    assert result[NAME].value / 5 <= rough[NAME].value <= result[NAME].upper
    assert phistar.verify(mdp, rough).passed


def test_two_arms_give_the_closed_form():
    mdp = MDP.from_arrays([[[1], [1]]], [[0.5, 0.2]], horizon=1)
    found = phistar.analyze(mdp, quantities=NAME, epsilon=0.1, sigma=2)[NAME]
    assert found.lower <= 2 * 4 * 4 / 0.4**2 <= found.upper <= found.lower * (1 + 1e-6)


def test_the_finite_bound_stays_below_the_limit_times_the_logarithm():
    mdp = random_mdp(1, states=2, actions=2, horizon=3).build()
    result = phistar.analyze(
        mdp, quantities=[NAME, "noisy_bpi_lower_bound"], delta=1e-12, epsilon=1e-3
    )
    ratio = result["noisy_bpi_lower_bound"].value / (result[NAME].value * math.log(1e12))
    assert 0.6 < ratio < 1.2
