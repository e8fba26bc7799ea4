"""The policies that saved proofs name by their rewards, against dense backward induction."""

import numpy as np
import pytest

from phistar.solvers.mdp.network import up_to_stage
from phistar.solvers.measures.methods.stage_policies import play_best
from phistar.solvers.numerics.arrays import frozen
from tests.support.random_mdps import random_mdp


def visits_of_the_first_best(dense, stage, reward):
    policy, value = np.zeros(dense.shape), reward
    policy[stage, :, 0] = 1
    for h in reversed(range(stage)):
        q = np.where(dense.available[h], dense.transitions[h] @ value, -np.inf)
        first = (q >= (1 - 1e-12) * q.max(axis=1, keepdims=True)).argmax(axis=1)
        policy[h], value = np.eye(dense.shape[2])[first], q.max(axis=1) * ~dense.terminal
    return dense.occupancy(policy)


@pytest.mark.parametrize("seed", range(40))
def test_each_policy_takes_the_first_action_that_ties_with_the_best(seed):
    dense = random_mdp(seed, states=7, horizon=6, deterministic=seed % 4 == 0)
    mdp, live, rng = dense.build(), dense.live(), np.random.default_rng(seed)
    stage = seed % mdp.stage_starts.size
    network, there = up_to_stage(mdp.network, stage), live[stage].any(axis=1)
    episodes, ones = rng.random(1 + seed % 8), frozen(np.ones(there.sum()), np.float64)
    # Few values, so that actions tie: exactly, or by less than the rule's margin.
    wishes = rng.integers(3, size=(episodes.size, ones.size)) * (1 + 1e-14 * rng.random(ones.size))
    flow = np.zeros(network.first_triple[-1])
    arrivals = play_best(network, ones, wishes, episodes, flow)

    rewards = np.zeros((episodes.size, there.size))
    rewards[:, there] = wishes
    visits = np.array([visits_of_the_first_best(dense, stage, reward) for reward in rewards])
    visits *= episodes[:, None, None, None]
    assert arrivals == pytest.approx(visits[:, stage, there, 0], abs=1e-14)
    before = visits.sum(axis=0)[:stage][live[:stage]]
    assert flow[: before.size] == pytest.approx(before, abs=1e-14)
