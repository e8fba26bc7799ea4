"""The three bounds against dense arithmetic, brute force and sequential tests."""

import json
import math

import numpy as np
import pytest

import phistar
from phistar import MDP
from tests.lower_bounds.reference import NAMES, Plain, covering_row, proved
from tests.support.random_mdps import random_mdp

BPI, NOISY, FREE = NAMES


def solved(mdp, names=NAMES, **options):
    result = phistar.analyze(
        mdp, quantities=names, include="certificates", time_limit=1e4, **options
    )
    return result, json.loads(result.to_json())["quantities"]


def value(mdp, name, **options):
    return phistar.analyze(mdp, quantities=name, time_limit=1e4, **options)[name].value


@pytest.mark.parametrize("seed", range(24))
def test_plain_numpy_gets_each_bound_from_its_certificate(seed):
    dense = random_mdp(seed, states=3 + seed % 2, horizon=3, smallest=(None, 1e-9)[seed % 3 == 0])
    discount = (1.0, 0.7)[seed % 4 == 1]
    mdp = MDP.from_arrays(**dense.arguments(), discount=discount)
    settings = {
        "epsilon": (0.02, 0.1)[seed % 2],
        "delta": (0.05, 1e-6, 0.4)[seed % 3],
        "sigma": 0.3,
    }
    result, found = solved(mdp, **settings)
    for name in NAMES:
        again = proved(Plain.of(dense, discount), found[name], **settings)
        assert found[name]["value"] <= again * (1 + 1e-9)
        assert found[name]["value"] == pytest.approx(again, rel=1e-6)
        assert ("reason" in found[name]) == (again == 0) != ("explanation" in found[name])
    assert found[NOISY]["value"] > 0
    assert phistar.verify(mdp, result).passed


@pytest.mark.parametrize("seed", range(12))
def test_no_policy_is_good_in_both_mdps_of_a_confusion(seed):
    dense, epsilon = random_mdp(seed, states=2 + seed % 2, actions=2, horizon=3), 0.03
    plain, random = Plain.of(dense), np.random.default_rng(seed)
    policies = list(plain.policies())
    mixes = random.dirichlet(np.full(len(policies), 2 / len(policies)), 40)
    policies += list(np.tensordot(mixes, policies, 1))
    _, found = solved(dense.build(), epsilon=epsilon)
    confusions = [each for name in NAMES for each in found[name].get("confusions", [])[:5]]
    assert bool(confusions) == (plain.live.sum(axis=2) > 1).any()
    for confusion in confusions:
        _, first, second = plain.pair(confusion)
        assert np.maximum(first.policy_gaps(policies), second.policy_gaps(policies)).min() > epsilon


def sequential_test(base, first, second, policy, threshold, random):
    """The episodes of `base` until the likelihood ratio decides between the other two."""
    evidence, episodes = 0.0, 0
    while abs(evidence) < threshold:
        episodes += 1
        state = random.choice(len(base.start) + 1, p=[*base.start, max(1 - base.start.sum(), 0)])
        for h in range(len(base.r)):
            if state == len(base.start):
                break
            x = h, state, random.choice(policy.shape[2], p=policy[h, state])
            reward, state = random.normal(base.r[x]), random.choice(len(base.p[x]), p=base.p[x])
            evidence += ((reward - second.r[x]) ** 2 - (reward - first.r[x]) ** 2) / 2
            evidence += math.log(first.p[x][state] / second.p[x][state])
    return episodes


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", [1, 4])
def test_a_sequential_test_does_not_beat_a_confusion(name, seed):
    dense, delta = random_mdp(seed, states=3, actions=2, horizon=4), 0.1
    plain, random = Plain.of(dense), np.random.default_rng(seed)
    epsilon = {BPI: 0.02, NOISY: 0.2, FREE: 0.1}[name]
    confusion = solved(dense.build(), [name], epsilon=epsilon, delta=delta)[1][name]["confusions"][
        0
    ]
    k = covering_row(plain, confusion, epsilon, delta, 1.0)
    most, gaps = plain.backwards(k)
    best = (gaps == 0) & plain.live
    policy = best / np.maximum(best.sum(axis=2, keepdims=True), 1)
    # By Wald's bound, this threshold errs with probability at most δ in either MDP.
    runs = [
        sequential_test(*plain.pair(confusion), policy, -math.log(delta), random) for _ in range(60)
    ]
    assert np.mean(runs) + 2 * np.std(runs) / math.sqrt(len(runs)) > 1 / most
    assert np.mean(runs) < 20 / most


def test_the_noisy_bound_grows_as_the_variance():
    mdp = random_mdp(3).build()
    assert value(mdp, NOISY, sigma=30) == pytest.approx(900 * value(mdp, NOISY), rel=1e-9)


def test_the_noisy_bound_grows_as_one_over_epsilon_squared_where_all_policies_tie():
    dense = random_mdp(5)
    mdp = MDP.from_arrays(**dense.arguments() | {"rewards": 0 * dense.arguments()["rewards"]})
    coarse, fine = (value(mdp, NOISY, epsilon=epsilon) for epsilon in (0.3, 0.003))
    assert coarse > 0 and fine == pytest.approx(1e4 * coarse, rel=1e-6)


def test_the_reward_free_bound_never_sees_the_rewards():
    arguments = random_mdp(2).arguments()
    changes = (
        {"rewards": None, "reward_axes": None},
        {"rewards": -1e4 * arguments["rewards"]},
        {"discount": 0.5},
    )
    values = {value(MDP.from_arrays(**arguments | change), FREE) for change in changes}
    assert len(values) == 1 and values.pop() > 0


@pytest.mark.parametrize("arms", [2, 6, 15])
def test_on_gaussian_bandits_it_nearly_meets_the_characteristic_time(arms):
    from scipy.optimize import minimize_scalar

    means = np.sort(np.random.default_rng(arms).random(arms))[::-1]
    costs = (means[0] - means[1:]) ** 2 / 2

    def total(best):  # the pulls that each other arm needs, given those of the best
        return best + (1 / (costs - 1 / best)).sum()

    least = 1 / costs.min()
    time = minimize_scalar(total, bounds=(least * 1.0001, least * 10), method="bounded").fun
    found = value(
        MDP.from_arrays(np.ones((1, arms, 1)), means[None], horizon=1), NOISY, epsilon=1e-8
    )
    assert 0.98 < found / (time * 0.9 * math.log(19)) <= 1


def test_where_nothing_can_be_proved_the_bound_is_0_with_the_reason():
    one_action = MDP.from_arrays([[[0.5, 0.5]], [[0, 1]]], [[0], [1]], horizon=3)
    for entry in phistar.analyze(one_action, quantities=NAMES).quantities.values():
        assert (entry.status, entry.value) == ("proved", 0) and "choice of actions" in entry.reason
    too_coarse = phistar.analyze(random_mdp(0).build(), quantities=[BPI, FREE], epsilon=9)
    for entry in too_coarse.quantities.values():
        assert (entry.status, entry.value) == ("proved", 0) and "were found" in entry.reason
    risky = phistar.analyze(random_mdp(0).build(), quantities=NAMES, delta=0.5)
    assert {entry.status for entry in risky.quantities.values()} == {"not_applicable"}


def test_the_search_is_seeded_and_goes_on_under_exhaustive(monkeypatch):
    monkeypatch.setattr("phistar.solvers.measures.methods.confusions.search._GAIN", 0.1)
    mdp = random_mdp(7, states=3, actions=2, horizon=3).build()
    plain = value(mdp, NOISY)
    assert plain == value(mdp, NOISY) < value(mdp, NOISY, exhaustive=True)


def test_choices_that_come_after_a_long_corridor_are_found(monkeypatch):
    monkeypatch.setattr("phistar.solvers.measures.methods.confusions.search._WORK", 10)
    rows = [[s, 0, s + 1, 1] for s in range(30)] + [[30, a, 31 + a, 1] for a in (0, 1)]
    rows += [[s, 0, s, 1] for s in (31, 32)]
    mdp = MDP.from_sparse(rows, sparse_rewards=[[31, 0, 1]], horizon=33)
    assert all(value(mdp, name) > 0 for name in NAMES)


@pytest.mark.parametrize("horizon", [2, 3, 4])
@pytest.mark.parametrize("next_state", [[[0, 1], [0, 1]], [[0, 1], [1, 1]], [[0, -1]]])
def test_certain_transitions_cost_a_reward_free_learner_one_over_epsilon(next_state, horizon):
    # One row that leaks 4ε to a state worth 1 more, with a gap of 2ε, proves 0.64/ε.
    mdp = MDP.from_next_state(next_state, horizon=horizon)
    for epsilon in 0.02, 0.001:
        assert value(mdp, FREE, epsilon=epsilon) > 0.6 / epsilon


def test_rows_that_must_change_almost_wholly_are_found():
    mdp = MDP.from_next_state([[1, 2], [1, 1], [2, 2]], [[0.99, 0], [1, 1], [0, 0]], horizon=2)
    assert value(mdp, BPI, epsilon=0.001) > 0.3


@pytest.mark.parametrize("scale", [1e-250, 1e-9, 1e9, 1e250])
def test_the_units_of_reward_do_not_matter(scale):
    arguments = random_mdp(4, states=3, actions=2, horizon=4).arguments()
    for name in BPI, NOISY:
        plain = value(MDP.from_arrays(**arguments), name, epsilon=0.02)
        scaled = MDP.from_arrays(**arguments | {"rewards": scale * arguments["rewards"]})
        assert plain > 0
        assert value(scaled, name, epsilon=0.02 * scale, sigma=scale) == pytest.approx(
            plain, rel=0.25
        )


def test_the_explanation_names_what_changes_and_what_becomes_best():
    mdp = MDP.from_arrays(
        [[[1], [1]]], [[0.7, 0.3]], horizon=1, actions=["steady", "risky"], states=["here"]
    )
    words = " ".join(phistar.analyze(mdp, quantities=NOISY, epsilon=1e-3)[NOISY].explanation)
    assert "The first is this MDP itself." in words and "2 mean rewards change" in words
    assert "('steady') is best in the first, and action 1 ('risky') is best there" in words
    assert "from 0.7 to 0.5" in words or "from 0.7 to 0.4" in words or "from 0.3 to 0." in words
