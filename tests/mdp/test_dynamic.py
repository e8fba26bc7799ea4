import numpy as np
import pytest

from phistar import MDP
from phistar.solvers.mdp.by_triple import to_dense
from phistar.solvers.mdp.dynamic import occupancy, optimal_values, policy_values, start_value
from tests.support.random_mdps import random_mdp


@pytest.mark.parametrize("seed", range(24))
def test_passes_match_dense_arithmetic(seed):
    dense = random_mdp(seed, states=3 + 2 * seed, horizon=5, smallest=1e-12 if seed % 2 else None)
    mdp, live = dense.build(), dense.live()
    policy = dense.available / dense.available.sum(axis=2, keepdims=True)
    visits = dense.occupancy(policy)

    assert np.array_equal([mdp.triple_stage, mdp.triple_state, mdp.triple_action], np.nonzero(live))
    assert occupancy(mdp.network, policy[live]) == pytest.approx(visits[live], rel=1e-12, abs=0)
    best, _ = optimal_values(mdp.network, mdp.rewards)
    assert start_value(mdp.network, best) == pytest.approx(dense.optimal_value(dense.rewards))
    own, _ = policy_values(mdp.network, mdp.rewards, policy[live])
    assert start_value(mdp.network, own) == pytest.approx((visits * dense.rewards).sum())
    reach = dense.reachability()[live.any(axis=2)]
    assert mdp.reachability.values == pytest.approx(reach, rel=1e-12, abs=0)


def test_reachability_below_the_smallest_float_keeps_its_digits():
    states = 40
    transitions = np.zeros((states, 1, states))
    transitions[:, 0, 0] = 1 - 1e-12
    transitions[np.arange(states), 0, np.minimum(np.arange(states) + 1, states - 1)] = 1e-12
    reach = MDP.from_arrays(transitions, horizon=states).reachability
    digits = np.log10(reach.mantissa[-1]) + reach.exponent[-1] * np.log10(2)
    assert digits == pytest.approx(-12 * (states - 1), abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_reachability_is_right_over_several_blocks(seed):
    dense = random_mdp(seed, states=150, horizon=5)
    found = dense.build().reachability.values
    assert found == pytest.approx(dense.reachability()[dense.live().any(axis=2)], rel=1e-12, abs=0)


def reach_in_long_floats(transitions, initial, horizon):
    chance = transitions.astype(np.longdouble)
    chance /= chance.sum(axis=2, keepdims=True)
    best, by_stage = np.eye(len(chance), dtype=np.longdouble), []
    for _ in range(horizon):
        by_stage.append(initial @ best)
        best = (chance @ best).max(axis=1)
    return np.array(by_stage)


@pytest.mark.parametrize("leak", [0, 1e-14, 1e-13, 1e-12, 1e-9])
def test_reachability_that_settles_stays_within_its_rounding(leak):
    states, horizon = 33, 400
    transitions = np.zeros((states, 3, states))
    transitions[:-1, :, :-1] = np.random.default_rng(0).dirichlet(np.ones(32), (32, 3))
    transitions[:-1, :, -1], transitions[-1, :, -1] = leak, 1
    mdp = MDP.from_arrays(transitions, horizon=horizon)
    exact = reach_in_long_floats(transitions, np.eye(states)[0], horizon)
    assert np.abs(mdp.reachability.values / exact[exact > 0] - 1).max() <= mdp.rounding


@pytest.mark.parametrize("seed", range(4))
def test_reachability_is_right_where_components_are_interleaved(seed):
    rng, count, size = np.random.default_rng(seed), 2 + 3 * seed, 11
    transitions = np.zeros((count * size, 2, count * size))
    for states in rng.permutation(count * size).reshape(count, size):
        transitions[np.ix_(states, [0, 1], states)] = rng.dirichlet(np.ones(size), (size, 2))
    initial = rng.dirichlet(np.ones(count * size))
    found = MDP.from_arrays(transitions, horizon=5, initial=initial).reachability.values
    exact = reach_in_long_floats(transitions, initial, 5)
    assert found == pytest.approx(exact.ravel().astype(float), rel=1e-12, abs=0)


@pytest.mark.parametrize("seed", range(20))
def test_the_live_cells_are_those_of_the_support_graph(seed):
    dense = random_mdp(seed)
    mdp = dense.build()
    assert np.array_equal(to_dense(mdp, np.ones(mdp.live_triples)), dense.live())
