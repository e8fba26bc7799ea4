"""PRINCIPLE, MOCA, PEDEL and RF-RL-Explore against NumPy versions that read the same episodes."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from phistar import MDP, simulate
from phistar.solvers.learners.algorithms import principle
from phistar.solvers.learners.algorithms.pedel import list_policies
from phistar.solvers.learners.playing import ANY_ACTION
from tests.learners.support import DELTA, fork, played, start_run, tally, watched
from tests.support.random_mdps import random_mdp

SMALL = {"states": 3, "actions": 2, "horizon": 3}


def start_of(dense):
    return dense.initial * ~dense.terminal


def best_flow(dense, p, gain, most, least=None):
    """The most gain·ρ over occupancies ρ ≤ most of p, with rewards·ρ ≥ value if that is given."""
    H, S, A = dense.shape
    flow = np.zeros((H, S, H, S, A))
    for h, s in np.ndindex(H, S):
        flow[h, s, h, s] = 1
        if h:
            flow[h, s, h - 1] = -p[h - 1, :, :, s]
    entering = np.append(start_of(dense), np.zeros((H - 1) * S))
    floor = (-least[0].reshape(1, -1), [-least[1]]) if least else (None, None)
    limits = np.column_stack([0 * most.ravel(), most.ravel()])
    found = linprog(-gain.ravel(), *floor, flow.reshape(H * S, -1), entering, limits)
    return -found.fun if found.success else None


@pytest.mark.parametrize("seed", range(5))
def test_principle(seed):
    dense, scale, epsilon = random_mdp(seed, **SMALL), 2e-3, 0.07
    run = start_run(dense.build(), "principle", 10**6, epsilon=epsilon, bonus_scale=scale)
    (S, A, H), live, phases = run.learner.sizes, dense.live(), watched(run)

    def beta(t):
        return scale**2 * (16 * H**2 * np.log(4 / DELTA) + 96 * S * A * H**3 * np.log(1 + t))

    transitions, earned = tally(phases[0], dense.shape)
    t, least, shares = len(phases[0]), None, []
    for k, episodes in enumerate(phases[1:], 1):
        p = transitions / np.maximum(transitions.sum(axis=3, keepdims=True), 1)
        u = np.zeros(dense.shape)
        for place in zip(*np.nonzero(live), strict=True):
            gain = np.zeros(dense.shape)
            gain[place] = 1
            u[place] = best_flow(dense, p, gain, 1.0 * live, least)
        longest = S * A * H * 2**k
        target = (
            2**k * np.minimum(1, u + 2 * np.sqrt(H * beta(t + longest) * 2.0 ** (1 - k))) * live
        )
        shares.append(target[live].min() / 2**k)
        assert (tally(episodes, dense.shape)[0].sum(axis=3) >= target).all()
        assert (tally(episodes[:-1], dense.shape)[0].sum(axis=3) < target).any()
        more = tally(episodes, dense.shape, target if len(episodes) > longest else None)
        transitions, earned, t = (
            transitions + more[0],
            earned + more[1],
            t + min(len(episodes), longest),
        )
        n = transitions.sum(axis=3)
        p, r = transitions / np.maximum(n, 1)[..., None], earned / np.maximum(n, 1)
        width, value = np.sqrt(2.0 ** (2 - k) * H * beta(t)), best_flow(dense, p, r, n / 2**k)
        value = best_flow(dense, p, r, 1.0 * live) if value is None else value
        least = r, value - width
        assert (width <= epsilon) == (k == len(phases) - 1)
    assert run.stopped and min(shares) < 0.5
    assert run.trace().statistic[-1] == pytest.approx(width)
    assert np.array_equal(run.algorithm.model().visits, n)
    model = replace(dense, transitions=p[..., :-1])
    assert (model.occupancy(run.algorithm.recommend()) * r).sum() == pytest.approx(value)


@pytest.mark.parametrize("seed", [seed for seed in range(12) if not random_mdp(seed).stationary])
def test_principles_bounded_occupancy_is_the_linear_programs(seed, monkeypatch):
    monkeypatch.setattr(principle, "_PIVOTS", 2)
    dense = random_mdp(seed, states=5)
    live = dense.live()
    uniform = dense.occupancy(dense.available / dense.available.sum(axis=2, keepdims=True))
    for most in (1.3 * uniform, 0.2 * uniform):
        steps = principle.best_within(dense.build(), most[live])
        with pytest.raises(StopIteration) as end:
            while True:
                next(steps)
        expected = best_flow(dense, dense.transitions * ~dense.terminal, dense.rewards, most)
        expected = dense.optimal_value(dense.rewards) if expected is None else expected
        assert end.value.value @ dense.rewards[live] == pytest.approx(expected)


def test_the_data_that_principle_keeps_are_unbiased():
    # To see the rare state 1, a phase runs long; the paper's pruning would keep those episodes.
    mdp = MDP.from_arrays([[[0.99, 0.01]], [[0, 1]]], [[0], [1]], horizon=2)
    rare = kept = drawn = 0
    for seed in range(40):
        run = played(mdp, "principle", 10**6, seed=seed, epsilon=0.5, bonus_scale=0.02)
        counts = run.algorithm.model()
        stage, _, _, successor, chance = counts.transitions(run.learner)
        rare += chance[(stage == 0) & (successor == 1)].sum() * counts.visits[0, 0, 0]
        kept, drawn = kept + counts.visits[0, 0, 0], drawn + run.episodes
    assert kept < drawn / 20
    assert abs(rare - 0.01 * kept) < 3 * np.sqrt(0.01 * kept)


@pytest.mark.parametrize("seed", range(8))
def test_moca(seed):
    dense, scale, tolerance = random_mdp(seed, **SMALL), 0.003, 0.8
    dense = replace(dense, rewards=dense.rewards.round(0) * 0.9)  # ties need the final round
    run = start_run(dense.build(), "moca", 10**6, epsilon=tolerance, bonus_scale=scale)
    (S, A, H), live, W = run.learner.sizes, dense.live(), dense.reachability()
    batches, policy = iter(watched(run)), live.argmax(axis=2)

    def eliminate(h, active, states, visits, margin):
        states = [s for s in states if active[s].sum() > 1]
        episodes, visits = next(batches) if states else [], int(np.ceil(scale**2 * visits))
        returns, fewest = {}, np.inf
        for episode in (episode for episode in episodes if len(episode) > h):
            assert all(a == policy[t, s] for t, (s, a, _, _) in enumerate(episode) if t > h)
            returns.setdefault(episode[h][:2], []).append(sum(step[2] for step in episode[h:]))
        for s in states:
            means = np.full(A, -np.inf)
            for a in np.flatnonzero(active[s]):
                means[a], fewest = np.mean(returns[s, a][:visits]), min(fewest, len(returns[s, a]))
            active[s], policy[h, s] = means >= means.max() - margin, means.argmax()
        assert not states or fewest == visits

    rounds = int(np.ceil(np.log2(H / tolerance)))
    for m in range(1, rounds + 1):
        epsilon, active = tolerance if m == rounds else H / 2**m, live.copy()
        buckets, L = np.ceil(np.log2([64 * H**2 * S / epsilon, H / epsilon])).astype(int)
        iota = np.log2(S * A * H * buckets * (L + 1) * 36 * m**2 / DELTA)
        for h, i in itertools.product(reversed(range(H)), range(1, buckets + 1)):
            states = np.flatnonzero(
                (W[h] * 2**i * (1 - 1e-12) > 16) & (W[h] * 2**i * (1 - 1e-12) <= 32)
            )
            for level in H / 2.0 ** np.arange(1, L + 1):
                visits = 2**18 * H**2 * iota / (4**i * level**2)
                eliminate(h, active[h], states, visits, 2**i * level / 2**8)
            if m == rounds and (mass := sum(W[h, s] for s in states if active[h, s].sum() > 1)):
                j = 1 - np.ceil(np.log2(min(mass, 1)))
                visits = 64 * H**4 * iota * buckets**2 * 4 ** (1 - j) / epsilon**2
                eliminate(h, active[h], states, visits, epsilon / (4 * H * buckets * 2 ** (1 - j)))
        if active.sum(axis=2).max() == 1:
            break
    assert run.stopped and next(batches, None) is None
    assert np.array_equal(run.algorithm.recommend(), policy)


def distinct_policies(dense):
    """By their occupancies' supports."""
    H, S, A = dense.shape
    live = dense.live()
    choices = [np.flatnonzero(row) if row.any() else [0] for row in live.reshape(-1, A)]
    policies = (np.reshape(policy, (H, S)) for policy in itertools.product(*choices))
    return {support(dense, policy): policy for policy in policies}


def support(dense, policy):
    return (dense.occupancy(np.eye(dense.shape[2])[policy]) > 0).tobytes()


@pytest.mark.parametrize("seed", range(8))
def test_pedel(seed):
    dense, scale, epsilon = random_mdp(seed, **SMALL), 0.004, 0.3
    mdp, listed = dense.build(), distinct_policies(dense)
    assert sorted(support(dense, policy) for policy in list_policies(mdp)) == sorted(listed)
    run = start_run(mdp, "pedel", 10**6, epsilon=epsilon, bonus_scale=scale)
    (S, A, H), batches = run.learner.sizes, iter(watched(run))
    policies = np.eye(A)[list(listed.values())]
    for level in range(max(1, int(np.ceil(np.log2((S * A) ** 1.5 / H)))), 5):
        if len(policies) == 1:
            break
        beta = scale**2 * 36 * H**4 * np.log(4 * H**2 * len(policies) * level**2 / DELTA)
        mass, values = np.tile(start_of(dense), (len(policies), 1)), 0
        for h in range(H):
            if not mass.any():
                break
            episodes, visits = next(batches), mass[:, :, None] * policies[:, h]
            loads = []
            for share in (0.9, 1):
                transitions, earned = tally(episodes[: int(share * len(episodes))], dense.shape)
                n = np.maximum(transitions[h].sum(axis=2), 1e-50)
                loads.append((visits**2 / n).sum(axis=(1, 2)).max())
            assert loads[0] > 4.0**-level / beta >= loads[1]
            values += (visits * earned[h] / n).sum(axis=(1, 2))
            mass = np.einsum("ksa,sat->kt", visits / n, transitions[h, :, :, :-1])
        policies = policies[values >= values.max() - 2 * 2.0**-level]
    assert run.stopped and next(batches, None) is None
    left = [support(dense, policy.argmax(axis=2)) for policy in policies]
    assert support(dense, run.algorithm.recommend()) in left


@pytest.mark.parametrize("last", [200, 3000])
@pytest.mark.parametrize("seed", range(3))
def test_rf_rl_explore(seed, last):
    dense, each = random_mdp(seed, **SMALL), 100
    options = {"episodes_per_goal": each, "model_episodes": last, "bonus_scale": 0.01}
    run = start_run(dense.build(), "rf_rl_explore", 10**6, **options)
    *searches, modelled = watched(run)
    goals = np.argwhere(dense.available.any(axis=2) & ~dense.terminal)
    assert [*map(len, searches), len(modelled)] == [each] * len(goals) + [last]
    transitions, _ = tally(modelled, dense.shape)
    *place, chance = run.algorithm.model().transitions(run.learner)
    assert chance.size == np.count_nonzero(transitions)
    assert chance == pytest.approx(transitions[*place] / transitions.sum(axis=3)[*place[:3]])

    # The same seed stores all of the first step's policies.
    again = start_run(dense.build(), "rf_rl_explore", 10**6, **options)
    again.algorithm.phases = lambda: _kept(again.algorithm, each, each * len(goals))
    list(again.slices())
    mixture, uniform = again.algorithm.mixture, again.learner.uniform_policy()
    for policy, episode, (h, s) in zip(
        mixture, itertools.chain(*searches), goals.repeat(each, 0), strict=True
    ):
        assert np.argwhere(policy == ANY_ACTION).tolist() == [[h, s]]
        assert all(policy[t, x] in (a, ANY_ACTION) for t, (x, a, _, _) in enumerate(episode))
    chances = np.where((mixture == ANY_ACTION)[..., None], uniform, mixture[..., None] == [0, 1])
    mu, (S, A, H) = (
        np.mean([dense.occupancy(policy) for policy in chances], axis=0),
        run.learner.sizes,
    )
    W = dense.reachability()[..., None] * dense.live()
    assert (2 * S * A * H * mu >= W)[W >= 0.5 / (2 * S * H**2)].all()
    assert (abs(transitions.sum(axis=3) - last * mu) <= 4.5 * np.sqrt(last * mu)).all()


def _kept(algorithm, each, policies):
    algorithm.mixture = yield from algorithm.explore(each, np.arange(policies))


def test_rf_rl_explore_names_all_its_episodes_even_past_the_longest_run():
    states, actions, horizon, acting = 17, 4, 20, 11  # with the end, and without holes and goal
    rare = 0.1 / (2 * states * horizon**2)
    each = states**2 * actions * horizon**4 / rare
    each *= math.log(states * actions * horizon / (0.05 * rare)) ** 3
    lake = MDP.from_catalog("frozen_lake")
    result = simulate(lake, "rf_rl_explore", runs=1, max_episodes=1, bounds=False)
    assert f"takes {each * acting * horizon:.2g} episodes" in result.warnings[0]


def test_rf_rl_explore_takes_its_lengths_from_the_papers_rates():
    result = simulate(fork(), "rf_rl_explore", epsilon=0.5, delta=0.1, bonus_scale=0.1, runs=1)
    q = 0.5 / 16
    each, last = 128 * np.log(8 / (0.1 * q)) ** 3 / q, 256 * np.log(8 / 0.05) / 0.25
    assert result.summary.mean == 4 * np.ceil(each / 100) + np.ceil(last / 100)
    assert not simulate(fork(), "rf_rl_explore", runs=1, max_episodes=9).guaranteed


@pytest.mark.parametrize(("name", "epsilon"), [("principle", 0.25), ("moca", 0.1), ("pedel", 0.1)])
def test_failure_rate_is_within_delta(name, epsilon):
    # Choosing the wrong arm fails.
    bandit = MDP.from_arrays([[[1], [1]]], [[0.3, 0.3 + 1.2 * epsilon]], horizon=1)
    result = simulate(bandit, name, epsilon=epsilon, delta=DELTA, runs=10, max_episodes=10**7)
    assert result.guaranteed and result.departures
    assert result.summary.stopped == 10
    assert result.summary.failure_rate <= DELTA


@pytest.mark.parametrize("name", ["moca", "pedel"])
def test_the_papers_constants_stop_on_two_stages(name):
    result = simulate(fork(), name, epsilon=0.5, delta=DELTA, runs=2, max_episodes=10**7)
    assert result.guaranteed and result.summary.stopped == 2
    assert result.summary.largest_error == 0


@pytest.mark.parametrize("name", ["principle", "moca", "pedel"])
@pytest.mark.parametrize("reward", [-1, 3])
def test_scaled_bonuses_stop_soon_and_weigh_an_early_end(name, reward):
    few = {"epsilon": 0.5, "bonus_scale": 0.1, "runs": 2, "max_episodes": 10**7}
    stay_or_leave = MDP.from_next_state([[0, -1]], rewards=[[reward, reward]], horizon=2)
    for mdp in (fork(), stay_or_leave):
        result = simulate(mdp, name, **few | {"epsilon": 0.5 * mdp.reward_scale})
        assert not result.guaranteed
        assert (result.summary.stopped, result.summary.failures) == (2, 0)
