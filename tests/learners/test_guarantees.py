"""What the theory promises, over seeded runs on small MDPs."""

from dataclasses import replace

import numpy as np
import pytest

from phistar import MDP, simulate
from phistar.solvers.learners.algorithms import pce
from tests.learners.support import DELTA, Data, fork, played, scored, start_run
from tests.support.random_mdps import random_mdp


def outside_unit_range(seed, **sizes):
    dense = random_mdp(seed, **sizes)
    return replace(dense, rewards=6 * dense.rewards - (5 if seed % 2 else -3))


@pytest.mark.parametrize(
    ("name", "epsilon"), [("rf_ucrl", 0.3), ("bpi_ucrl", 0.1), ("bpi_ucbvi", 1.0), ("eprl", 0.1)]
)
@pytest.mark.parametrize("seed", range(6))
def test_failure_rate_is_within_delta(name, epsilon, seed):
    dense = outside_unit_range(seed, states=3, actions=2, horizon=3, deterministic=name == "eprl")
    mdp = dense.build()
    epsilon *= 1 if name == "rf_ucrl" else mdp.reward_scale
    result = simulate(mdp, name, epsilon=epsilon, delta=DELTA, runs=10, max_episodes=10**7)
    assert result.guaranteed
    assert result.summary.stopped == 10
    assert result.summary.failure_rate <= DELTA
    assert all(run.statistic <= epsilon * (1 + 1e-12) for run in result.runs)
    if name in ("rf_ucrl", "bpi_ucrl"):
        assert result.summary.quantiles["0.9"] <= result.bounds[name].value


def test_bpi_ucbvi_stops_within_its_bound():
    # Its theorem needs ε ≤ 1/S², which only one state allows at an ε that can be reached.
    mdp = MDP.from_arrays([[[1], [1]]], [[0.2, 0.9]], horizon=2)
    result = simulate(mdp, "bpi_ucbvi", epsilon=0.9, delta=DELTA, runs=10, max_episodes=10**7)
    assert result.guaranteed and result.summary.stopped == 10
    assert 0 < result.summary.quantiles["0.9"] <= result.bounds["bpi_ucbvi"].value


@pytest.mark.parametrize(("name", "epsilon"), [("rf_express", 1.5), ("pce", 1.5)])
def test_the_slowest_algorithms_stop_with_the_papers_constants(name, epsilon):
    options = {"exact_reachability": True} if name == "pce" else {}
    result = simulate(fork(), name, epsilon=epsilon, runs=2, max_episodes=10**8, **options)
    assert result.summary.stopped == 2
    assert all(run.error <= run.error_upper < 0.01 for run in result.runs)


def test_failures_are_seen_when_bonuses_are_far_too_small():
    result = simulate(fork(), "bpi_ucrl", epsilon=0.01, bonus_scale=1e-3, runs=200)
    assert result.summary.failures > 0
    assert result.summary.failures == sum(run.error > 0.01 for run in result.runs)


@pytest.mark.parametrize("known", [False, True])
def test_covgame_needs_phi_star_and_its_ratio_levels_off(known):
    mdp = MDP.from_catalog("double_chain", {"length": 3}, horizon=3)
    ratios = []
    for visits in (1, 100, 10_000, 40_000):
        runs = 100 if visits <= 100 else 2
        result = simulate(mdp, "covgame", target=visits, known_transitions=known, runs=runs)
        assert result.summary.mean >= result.bounds["coverage_episodes_lower"].value
        assert result.summary.mean <= result.bounds["covgame"].value
        ratios.append(result.summary.mean / result.bounds["coverage"].value)
    assert ratios[0] > ratios[-1]
    assert ratios[-2] == pytest.approx(ratios[-1], rel=0.1)
    assert ratios[-1] < 1.2


@pytest.mark.parametrize("sampling", ["max_diameter", "max_coverage"])
@pytest.mark.parametrize("seed", range(5))
def test_eprl_needs_more_than_the_lower_bound(seed, sampling):
    dense = random_mdp(seed, states=3, actions=2, horizon=3, deterministic=True)
    mdp = replace(dense, initial=np.eye(3)[0]).build()
    result = simulate(mdp, "eprl", epsilon=0.2, sigma=0.5, sampling=sampling, runs=20)
    assert result.summary.mean >= result.bounds["deterministic_lower_bound"].value
    assert result.summary.failure_rate <= result.delta


def test_uniform_play_of_a_bandit_is_the_coupon_collector():
    bandit = MDP.from_arrays(np.ones((1, 5, 1)), horizon=1)
    summary = simulate(bandit, "policy", policy="uniform", runs=2000).summary
    assert abs(summary.mean - 5 * sum(1 / k for k in range(1, 6))) < 3 * summary.standard_error


@pytest.mark.parametrize("seed", range(8))
def test_episodes_follow_the_true_occupancy(seed):
    dense = random_mdp(seed)
    mdp, live, episodes = dense.build(), dense.live(), 100_000
    policy = np.random.default_rng(seed).random(dense.shape) * dense.available
    policy /= policy.sum(axis=2, keepdims=True)
    run = played(mdp, "policy", episodes, target=1e9, policy=policy[live], seed=seed)
    expected = episodes * dense.occupancy(policy)
    assert (abs(run.learner.cells["visits"] - expected) <= 4.5 * np.sqrt(expected)).all()


def test_the_optimal_policy_meets_a_large_target_in_phi_star_episodes():
    result = simulate(random_mdp(3).build(), "policy", target=5000, runs=4)
    assert result.summary.mean == pytest.approx(result.bounds["coverage"].value, rel=0.05)


def gap_of(dense, choice, rewards):
    policy = np.eye(dense.shape[2])[choice]
    return dense.optimal_value(rewards) - (dense.occupancy(policy) * rewards).sum()


@pytest.mark.parametrize("seed", range(10))
def test_a_policys_error_is_its_gap_in_the_users_units(seed):
    dense = outside_unit_range(seed)
    run = played(dense.build(), "bpi_ucrl", 20)
    expected = gap_of(dense, run.algorithm.recommend(), dense.rewards)
    assert scored(run).error == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(10))
def test_a_models_error_is_bracketed(seed):
    dense = outside_unit_range(seed, states=3, actions=2, horizon=3)
    mdp = dense.build()
    run = played(mdp, "rf_ucrl", 300, clip=False)
    data = Data.of(run, dense)

    def gap_of_planning(rewards):
        later, choice = np.zeros(4), np.zeros((3, 3), int)
        for h in (2, 1, 0):
            q = np.where(data.available[h], rewards[h] + data.estimate(h) @ later, -np.inf)
            choice[h], later = q.argmax(axis=1), data.best(h, q)
        return gap_of(dense, choice, rewards)

    score = scored(run)
    assert score.own_reward_error == pytest.approx(gap_of_planning(dense.rewards))
    assert score.own_reward_error / mdp.reward_scale <= score.error <= score.error_upper
    tried = np.random.default_rng(seed).random((200, *dense.shape))
    assert max(map(gap_of_planning, tried)) <= score.error_upper + 1e-12


def test_ucbvi_recommends_each_episodes_policy_equally_often():
    # The gap is 1 on the worse arm, so the mean gap is that arm's share of the episodes.
    bandit = MDP.from_arrays(np.ones((1, 2, 1)), rewards=[[0, 1]], horizon=1)
    shares, errors = [], []
    for seed in range(1500):
        run = played(bandit, "ucbvi", 10, seed=seed, bonus_scale=1e-4)
        assert (run.stopped, run.episodes) == (False, 10)
        shares.append(run.learner.cells["visits"][0, 0, 0] / 10)
        errors.append(scored(run).error)
    assert np.mean(errors) == pytest.approx(np.mean(shares), abs=0.025)
    assert np.mean(shares) > 0.04


def test_pce_doubles_its_target_until_the_papers_rule_stops_it():
    dense = random_mdp(5, states=3, actions=2, horizon=3)
    mdp, W, epsilon, scale = dense.build(), dense.reachability(), 0.5, 0.01
    run = start_run(mdp, "pce", 10**7, epsilon=epsilon, bonus_scale=scale, exact_reachability=True)
    S, A, H = run.learner.sizes
    easy = (W[..., None] >= epsilon / (32 * S * H**2)) & dense.live()
    targets, ends = [], []
    for _ in run.slices():
        if not targets or (run.learner.cells["target"] != targets[-1]).any():
            targets.append(run.learner.cells["target"].copy())
            ends.append(run.episodes)
    last = len(targets)  # the burn-in comes before the first look
    for k, target in enumerate(targets[-3:], last - 2):
        assert target == pytest.approx(2**k * W[..., None] * easy)

    def width(k, t):
        beta = 4 * H**2 * np.log(3 / DELTA) + 24 * S * H**3 * np.log(A * (1 + t))
        return scale * np.sqrt(H * beta * 2.0 ** (4 - k))

    assert run.stopped
    assert width(last, run.episodes) <= epsilon < width(last - 1, ends[-1])
    assert run.trace().statistic[-1] == pytest.approx(width(last, run.episodes))
    assert (run.algorithm.model().rows >= sum(targets)).all()


def test_pce_estimates_reachability_within_its_brackets():
    dense = random_mdp(4, states=2, actions=2, horizon=2)
    run = start_run(dense.build(), "pce", 10**8, epsilon=1.0, bonus_scale=1e-4)
    first_step = pce.estimation_episodes(run.learner, run.experiment.settings)
    list(run.slices())
    assert run.stopped
    assert run.algorithm.model().rows[0].sum() <= run.episodes - first_step
    target = run.learner.cells["target"]
    assert ((target > 0) == dense.live()).all()
    upper, W = target.max(axis=2) / target.max(), dense.reachability()
    assert (upper + 1e-12 >= W).all()
    assert (upper <= 36 * W).all()
