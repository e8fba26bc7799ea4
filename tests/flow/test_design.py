"""The design solver, against closed forms and its own optimality conditions."""

import numpy as np
import pytest

from phistar import MDP
from phistar.solvers.flow.design import Design
from phistar.solvers.mdp.dynamic import occupancy, optimal_values, start_value
from phistar.solvers.numerics.columns import stacked
from tests.support.random_mdps import random_mdp


def dual_bound(network, mix, visits):
    most = start_value(network, optimal_values(network, mix / visits**2)[0])
    return (mix / visits).sum() ** 2 / most


def test_in_a_bandit_visits_go_with_the_root_of_the_column():
    design = Design(MDP.from_arrays(np.ones((1, 3, 1)), horizon=1).network)
    assert design.update_dense(np.array([1.0, 4.0, 9.0]), 8) == pytest.approx(36)
    assert design.policy == pytest.approx([1 / 6, 2 / 6, 3 / 6])


@pytest.mark.parametrize("seed", range(10))
def test_one_update_at_a_time_reaches_the_optimum_of_one_column(seed):
    network = random_mdp(seed, states=6, horizon=8, smallest=1e-9).build().network
    design = Design(network)
    column = np.random.default_rng(seed).random(design.policy.size) * design.occupancy**1.5
    for _ in range(100):
        value = design.update_dense(column)
    assert design.occupancy == pytest.approx(occupancy(network, design.policy))
    assert value == pytest.approx((column / design.occupancy).sum())
    assert value <= 1.01 * dual_bound(network, column, design.occupancy)


@pytest.mark.parametrize("seed", range(10))
def test_the_weights_prove_the_worst_of_many_columns(seed):
    network, random = (
        random_mdp(seed, states=6, horizon=5).build().network,
        np.random.default_rng(seed),
    )
    design = Design(network)
    dense = random.random((12, design.policy.size)) ** 8 * design.occupancy
    weights = np.ones(len(dense))
    columns = stacked([(np.arange(row.size), row) for row in dense])
    values = design.update(columns, weights, 300)
    assert values == pytest.approx(dense @ (1 / design.occupancy))
    assert values.max() <= 1.02 * dual_bound(network, weights @ dense, design.occupancy)
