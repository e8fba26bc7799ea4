"""Bounds for learners that pool or know the support, and the noisy bound's floor."""

import json

import numpy as np
import pytest
from scipy.optimize import linprog

import phistar
from phistar import MDP
from tests.lower_bounds.reference import NAMES, Plain, proved
from tests.lower_bounds.test_confusions import solved, value
from tests.support.random_mdps import random_mdp

BPI, NOISY, FREE = NAMES
STATIONARY = [seed for seed in range(30) if random_mdp(seed).stationary][:9]


@pytest.mark.parametrize(("case", "seed"), list(enumerate(STATIONARY)))
def test_plain_numpy_gets_each_bound_from_its_certificate(case, seed):
    dense = random_mdp(seed, states=4 + seed % 2, actions=2, horizon=2 + case % 2)
    knows = {"pooled_counts": case % 3 != 0, "known_support": case % 3 != 1}
    settings = {"epsilon": 0.03, "delta": 0.1, "sigma": (1, 1e-3)[case % 2]}
    mdp, plain = dense.build(), Plain.of(dense, **knows)
    result, found = solved(mdp, **settings, **knows)
    for name in NAMES:
        assert found[name]["value"] == pytest.approx(
            proved(plain, found[name], **settings), rel=1e-6
        )
        assert ("not pooled" in found[name]["assumes"]) != knows["pooled_counts"]
    policies = list(Plain.of(dense).policies())[:64]
    for confusion in found[BPI].get("confusions", [])[:3]:
        _, first, second = plain.pair(confusion)
        for policy in policies:  # any action, where the MDP itself never is
            policy = policy + plain.live * ~policy.any(axis=2, keepdims=True)
            policy = policy / np.maximum(policy.sum(axis=2, keepdims=True), 1)
            assert max(first.policy_gaps([policy]), second.policy_gaps([policy])) > 0.03
    assert phistar.verify(mdp, result).passed


def least_flow(plain, pooled):
    """φ* of 1 on whatever policies visit differently often, by a plain LP over policies."""
    visits = np.array([plain.visits(policy) for policy in plain.policies()])
    visits = (visits.sum(axis=1) if pooled else visits).reshape(len(visits), -1)
    varying = visits[:, np.ptp(visits, axis=0) > 1e-12].T
    return linprog(np.ones(len(visits)), -varying, -np.ones(len(varying))).fun


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("seed", STATIONARY[:6])
def test_with_little_noise_the_bound_is_the_floor(seed, pooled):
    dense = random_mdp(seed, states=3, actions=2, horizon=3)
    if (dense.live().sum(axis=2) > 1).any():
        floor = 0.8 * least_flow(Plain.of(dense), pooled)
        found = solved(dense.build(), [NOISY], sigma=1e-6, delta=0.1, pooled_counts=pooled)[1][
            NOISY
        ]
        assert found["value"] == pytest.approx(floor, rel=3e-6) and "no range" in found["note"]
    else:
        assert value(dense.build(), NOISY, pooled_counts=pooled) == 0


def test_the_floor_is_met_by_a_learner_that_sometimes_guesses():
    # It guesses with probability 2δ, and else pulls each of two nearly noiseless arms once.
    arms = MDP.from_arrays([[[1], [1]]], [[0.7, 0.3]], horizon=1)
    assert value(arms, NOISY, sigma=1e-9, delta=0.2) == pytest.approx(0.6 * 2, rel=1e-6)


def test_the_floor_holds_where_states_are_too_rare_for_a_written_confusion():
    rows = [[0, a, to, p] for a in (0, 1) for to, p in ((0, 1), (1, 1e-14))]
    mdp = MDP.from_sparse(
        [*rows, [1, 0, 1, 1], [1, 1, 1, 1]], sparse_rewards=[[0, 0, 1]], horizon=2
    )
    assert value(mdp, NOISY) == pytest.approx(0.9 * 2e14, rel=1e-5)


def test_prices_on_visits_that_no_policy_can_avoid_prove_nothing():
    rows = [[0, a, to, p] for a in (0, 1) for to, p in ((0, 0.999), (1, 0.001))]
    mdp = MDP.from_sparse([*rows, [1, 0, 1, 1]], sparse_rewards=[[0, 0, 1]], horizon=2)
    result, _ = solved(mdp, [NOISY], sigma=1e-6)
    assert result[NOISY].value < 2 and phistar.verify(mdp, result).passed
    forged = json.loads(result.to_json())
    entry = forged["quantities"][NOISY]
    entry["prices"] = [[[0, 0], [0, 0]], [[0, 0], [1, 0]]]
    entry["value"] = entry["lower"] = 899.0
    report = phistar.verify(mdp, forged)
    assert not report.passed and "[1.80180" in str(report)


def test_a_certificate_does_not_pass_for_a_learner_that_knows_more():
    mdp = MDP.from_catalog("river_swim", horizon=8, parameters={"states": 3})
    answer = solved(mdp, [BPI])[0].model_dump(mode="json")
    assert phistar.verify(mdp, answer).passed
    for option in "pooled_counts", "known_support":
        assert not phistar.verify(
            mdp, answer | {"settings": answer["settings"] | {option: True}}
        ).passed


def test_a_state_past_the_horizon_needs_no_rows():
    rows = [[0, 0, 0, 0.5], [0, 0, 1, 0.5], [0, 1, 0, 1], [1, 0, 2, 1]]
    mdp = MDP.from_sparse(rows, sparse_rewards=[[1, 0, 1], [0, 1, 0.3]], horizon=2, states=3)
    result, found = solved(mdp, pooled_counts=True, epsilon=0.01)
    assert all(found[name]["value"] > 0 for name in NAMES) and phistar.verify(mdp, result).passed
