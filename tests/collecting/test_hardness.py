"""Other papers' measures of hardness, against their definitions in plain NumPy and brute force."""

import itertools
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import brentq

import phistar
from phistar.solvers.mdp.gaps import value_gaps
from phistar.solvers.measures.methods.optimistic import Ingredients
from tests.support.random_mdps import random_mdp

CASES = json.loads(Path(__file__).with_name("hardness.json").read_text())
FIVE = ["lookahead", "planning_window", "effective_horizon", "gap_sum", "environmental_norm"]
TIE = 1e-11


def measured(mdp, name, **options):
    return phistar.analyze(mdp, quantities=name, **options)[name]


def drawn(seed, **options):
    """With rewards that are sparse and tie, or of both signs."""
    dense = random_mdp(seed, **options)
    rewards = [dense.rewards, np.round(dense.rewards**4, 1), np.round(5 * dense.rewards - 3)]
    return replace(dense, rewards=rewards[seed % 3])


def node_values(dense, q, choose=np.max):
    """[h][s], and 0 after the end."""
    values = choose(np.ma.array(q, mask=~dense.available), axis=2).filled(0) * ~dense.terminal
    return np.vstack([values, np.zeros(values.shape[1])])


def backed_up(dense, q, choose=np.max):
    return np.einsum("hsat,ht->hsa", dense.transitions, node_values(dense, q, choose)[1:])


def q_function(dense, choose):
    q = dense.rewards
    for _ in range(dense.shape[0]):
        q = dense.rewards + backed_up(dense, q, choose)
    return q


def gaps_of(dense):
    q = q_function(dense, np.max)
    gaps = node_values(dense, q)[:-1, :, None] - q
    return np.where(dense.live() & (gaps > TIE), gaps, 0)


def lookahead_of(dense, q):
    for k in itertools.count(1):
        greedy = dense.available & (q >= node_values(dense, q)[:-1, :, None] - TIE)
        if not (dense.occupancy(greedy) * gaps_of(dense)).any():
            return k
        q = dense.rewards + backed_up(dense, q)


def effective_horizon_of(dense, q):
    horizon, _, actions = dense.shape
    worst, bad, least = q_function(dense, np.min), gaps_of(dense) > 0, horizon
    variance = (q - worst) * (q_function(dense, np.max) - worst)
    for k in range(1, horizon):
        best_bad = np.where(bad, q, -np.inf).max(axis=2)
        lead = node_values(dense, q)[:-1] - best_bad
        followed = dense.available & ((q > best_bad[..., None] + TIE) | (lead <= TIE)[..., None])
        seen = dense.occupancy(followed).any(axis=2)
        if (lead[seen] > TIE).all():
            noise = (node_values(dense, variance)[:-1][seen] / lead[seen] ** 2).max()
            rollouts = max(1, math.ceil(16 * math.log(2 * horizon * actions**k) * noise))
            least = min(least, k + math.log(rollouts, actions))
        q, variance = dense.rewards + backed_up(dense, q), backed_up(dense, variance)
    return least


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_known_answers(case):
    mdp = phistar.MDP.from_fields(**case["request"]["mdp"])
    answer = phistar.analyze(mdp, quantities=list(case["expected"]))
    for name, expected in case["expected"].items():
        assert answer[name].value == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("seed", range(36))
def test_against_the_definitions(seed):
    dense = drawn(seed, states=6, actions=3, horizon=14, deterministic=seed % 2 == 0)
    weights = dense.available * (1 + (seed % 4 < 2) * np.random.default_rng(seed).random(3))
    policy = weights / weights.sum(axis=2, keepdims=True)
    first = q_function(dense, lambda q, axis: (q * policy).sum(axis=axis))
    later = node_values(dense, q_function(dense, np.max))[1:, None, None]
    mean = (dense.transitions * later).sum(axis=3, keepdims=True)
    gaps = gaps_of(dense)
    expected = {
        "lookahead": lookahead_of(dense, first),
        "planning_window": lookahead_of(dense, dense.rewards),
        "gap_sum": (1 / gaps[gaps > 0]).sum(),
        "environmental_norm": (dense.transitions * (later - mean) ** 2).sum(3)[dense.live()].max(),
    }
    answer = phistar.analyze(dense.build(), quantities=FIVE, behavior_policy=policy)
    if seed % 2:
        assert answer["effective_horizon"].status == "not_applicable"
    else:
        expected["effective_horizon"] = effective_horizon_of(dense, first)
    assert {name: answer[name].value for name in expected} == pytest.approx(expected, rel=2e-6)


def lock(length):
    """The second action advances, the first ends the episode, and only the last step pays."""
    rewards = np.zeros((length, 2))
    rewards[-1, 1] = 1
    moves = [[-1, min(state + 1, length - 1)] for state in range(length)]
    return phistar.MDP.from_next_state(moves, rewards, horizon=length)


def test_a_value_of_two_to_the_minus_1200_is_no_tie():
    assert measured(lock(1200), "lookahead").value == 1
    assert measured(lock(50), "planning_window").value == 50


def test_values_beyond_floating_point_leave_a_true_bracket():
    found = measured(lock(2100), "lookahead")
    assert (found.status, found.lower) == ("bounded", 1)


def test_rounding_breaks_no_tie_and_a_penalty_makes_none():
    def window(second):
        rewards = [[0.1 + 0.2, second, -1e9], [1, 1, 1], [0, 0, 0]]
        mdp = phistar.MDP.from_next_state([[1, 2, 2], [1] * 3, [2] * 3], rewards, horizon=3)
        return measured(mdp, "planning_window").value

    assert (window(0.3), window(0.3 - 1e-9)) == (2, 1)


def test_a_large_constant_in_every_reward_changes_nothing():
    mdp = phistar.MDP.from_catalog("river_swim", horizon=20)
    transitions, rewards = mdp.to_arrays()
    raised = phistar.MDP.from_arrays(transitions, rewards + 1e6, horizon=20)
    for name in ("lookahead", "planning_window", "environmental_norm"):
        assert measured(raised, name).value == pytest.approx(measured(mdp, name).value, rel=2e-6)


def test_the_variance_counts_terminal_rewards_and_the_discount():
    coin = np.full((2, 1, 2), 0.5)
    mdp = phistar.MDP.from_arrays(coin, horizon=2, terminal_rewards=[0, 8], discount=0.5)
    assert measured(mdp, "environmental_norm").value == pytest.approx(1)


def test_equal_next_values_have_no_variance():
    rows = np.random.default_rng(0).dirichlet(np.ones(5), (5, 2))
    mdp = phistar.MDP.from_arrays(rows, np.full((5, 2), 0.1), horizon=9)
    assert [measured(mdp, name).value for name in ("environmental_norm", "gap_sum")] == [0, 0]


def test_a_rare_outcome_is_no_tie():
    rows = [[0, 0, 0, 1], [0, 0, 1, 1e-40], [1, 0, 1, 1]]
    mdp = phistar.MDP.from_sparse(rows, [[1], [0]], horizon=2, zero_below=0)
    found = measured(mdp, "environmental_norm")
    assert found.lower <= 1e-40 <= found.upper < 1e-20


def brute_ingredients(dense):
    """p_min and G by live triple, over all deterministic policies."""
    horizon, states, actions = dense.shape
    live, best = dense.live(), node_values(dense, q_function(dense, np.max))
    least, gap = np.full(dense.shape, np.inf), np.full(dense.shape, np.inf)
    options = [np.flatnonzero(row) if row.any() else [0] for row in live.reshape(-1, actions)]
    for choice in itertools.product(*options):
        policy = np.eye(actions)[np.reshape(choice, (horizon, states))]
        visits, value, loss = dense.occupancy(policy), np.zeros(states), 0
        for h in reversed(range(horizon)):
            value = (policy[h] * (dense.rewards[h] + dense.transitions[h] @ value)).sum(axis=1)
            value *= ~dense.terminal
            loss = (best[h] - value).max(where=visits[h].any(axis=1), initial=loss)
        np.minimum(least, visits, out=least, where=visits > 0)
        np.minimum(gap, loss, out=gap, where=visits > 0)
    return least[live], gap[live]


def tiny(seed):
    states, actions, horizon = [(3, 2, 3), (2, 2, 4), (2, 3, 3), (3, 2, 4)][seed % 4]
    return drawn(seed, states=states, actions=actions, horizon=horizon, deterministic=seed % 7 == 0)


def test_the_ingredients_are_never_above_brute_force_and_nearly_always_exact():
    exact = []
    for seed in range(60):
        dense = tiny(seed)
        mdp, (least, gap) = dense.build(), brute_ingredients(dense)
        gap = np.maximum(gap / mdp.reward_scale, 0.01)
        found = Ingredients(value_gaps(mdp), 0.01)
        for _ in found.refine(1e-9):
            shares = np.array([1 / found.rarity[mdp.triple_node] / least, found.gap / gap])
            assert shares.max() <= 1 + 1e-12
        exact.append(shares > 1 - 1e-4)
    assert (np.hstack(exact).mean(axis=1) > 0.95).all()


@pytest.mark.parametrize("seed", [0, 7, 14, 21])
def test_the_instance_bound_solves_equation_4(seed):
    dense = tiny(seed)
    mdp, (least, gap) = dense.build(), brute_ingredients(dense)
    horizon = mdp.horizon + (not mdp.single_start)
    states = mdp.states + (not mdp.single_start) + mdp.can_end_early
    total = (mdp.reward_scale**2 / least / np.maximum(gap, 0.1) ** 2).sum()
    union = math.log(3 * states * mdp.actions * horizon / 0.05)

    def excess(t):
        rewards = (union + math.log(math.e * (1 + t))) / 2
        moves = union + (states - 1) * math.log(math.e * (1 + t / (states - 1)))
        return 144 * horizon**4 * total * (rewards**0.5 + (2 * moves) ** 0.5) ** 2 - t

    found, expected = measured(mdp, "bpi_ucrl_instance"), 1 + brentq(excess, 1, 1e30)
    assert found.status == "proved"
    assert (
        expected * (1 - 1e-12)
        <= found.value
        <= expected * (1 + (2e-6 if mdp.single_start else 0.01))
    )


def test_an_instance_bound_beyond_floating_point_has_no_value():
    found = measured(phistar.MDP.from_catalog("bandit"), "bpi_ucrl_instance", epsilon=1e-200)
    assert (found.status, found.upper) == ("bounded", None)


@pytest.mark.parametrize("seed", range(4))
def test_the_instance_bound_is_above_the_learners_episodes(seed):
    mdp = random_mdp(seed, states=3, actions=2, horizon=3).build()
    runs = phistar.simulate(mdp, "bpi_ucrl", epsilon=0.4, runs=3).runs
    assert all(run.stopped for run in runs)
    bound = measured(mdp, "bpi_ucrl_instance", epsilon=0.4).value
    assert 1 < max(run.episodes for run in runs) < bound
