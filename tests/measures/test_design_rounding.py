"""Brackets that rest on designs, against 60-digit arithmetic at extreme ε, rewards and chances.

The MDP has one decision, behind some gates that few episodes pass: each of two actions reaches a
paying state with its own probability. So every design has one free number, and every flow two.
"""

import decimal
import math
from decimal import Decimal
from itertools import combinations

import numpy as np
import pytest

from phistar import MDP
from phistar.solvers.flow.target import Target
from phistar.solvers.measures.methods import asymptotic
from phistar.solvers.measures.methods.pedel import enumeration
from tests.measures.support import measure

SEEDS = range(12)
GATE = 1e-10


@pytest.fixture(autouse=True)
def sixty_digits():
    with decimal.localcontext(prec=60):
        yield


class Fork:
    def __init__(self, seed):
        random = np.random.default_rng(seed)
        best, self.gates = random.choice([0.48, 0.9999, 1e-5]), int(random.choice([0, 0, 1, 4, 12]))
        chances = best, best * (1 - random.choice([0, 1e-11, 1e-6, 0.3, 1 - 1e-6]))
        reward = float(random.choice([1e-20, 1e-8, 1, 1e8, 1e100]))
        apart = (chances[0] - chances[1] or best) * GATE**self.gates
        self.epsilon = float(reward * apart * random.choice([1e-9, 0.01, 1, 1.5, 2, 3, 1e9]))
        # The states pay, do not pay, end the episode, decide, and lead on to the one before.
        states, self.horizon = 4 + self.gates, 2 + self.gates
        transitions, rewards = np.zeros((states, 2, states)), np.zeros((states, 2))
        transitions[:3, :, 2], rewards[0] = 1, reward
        transitions[3, :, :2] = [[p, 1 - p] for p in chances]
        for gate in range(4, states):
            transitions[gate][:, [gate - 1, 2]] = GATE, 1 - GATE
        self.mdp = MDP.from_arrays(
            transitions,
            rewards,
            available=[[True, state == 3] for state in range(states)],
            terminal_states=[2],
            horizon=self.horizon,
            initial=states - 1,
        )
        self.scale = Decimal(self.mdp.reward_scale)
        self.reach = [Decimal(GATE) ** h for h in range(self.gates + 1)]
        self.rows = [[Decimal(p), 1 - Decimal(p)] for p in chances]
        self.gap = (
            self.reach[-1] * (self.rows[0][0] - self.rows[1][0]) * Decimal(reward) / self.scale
        )
        self.budget = Decimal(self.epsilon) / self.scale

    def visits(self, share):
        """To the second stage's states, if this share of the episodes takes the best action."""
        return [share * one + (1 - share) * other for one, other in zip(*self.rows, strict=True)]

    def flow(self, first, second):
        """The least flow for these demands by stage: the best vertex of its linear program."""
        lines = [(1, 0, first[0]), (0, 1, first[1]), *zip(*self.rows, second, strict=True)]
        vertices = [
            ((c * e - b * f) / (a * e - b * d), (a * f - c * d) / (a * e - b * d))
            for (a, b, c), (d, e, f) in combinations([[*map(Decimal, x)] for x in lines], 2)
            if a * e != b * d
        ]
        nearly = 1 - Decimal("1e-30")
        return min(
            x + y for x, y in vertices if all(a * x + b * y >= nearly * c for a, b, c in lines)
        )

    def assert_holds(self, name, truth, **inputs):
        found = measure(self.mdp, name, epsilon=self.epsilon, tolerance=1e-9, **inputs)
        upper = math.inf if found.upper is None else found.upper
        assert Decimal(found.lower) <= truth <= Decimal(upper)


def least(convex):
    low, high = Decimal(0), Decimal(1)
    for _ in range(300):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (low, right) if convex(left) < convex(right) else (left, high)
    return convex((low + high) / 2)


def value(differences, visits):
    return sum(u * u / rho for u, rho in zip(differences, visits, strict=True))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("method", ["listed", "searched", "branched"])
def test_pedel(method, seed, monkeypatch):
    fork = Fork(seed)
    if method != "listed":
        monkeypatch.setattr(enumeration, "_MOST_ENTRIES", 0)
    # With two policies, Δ_min is the one gap, so no policy is discounted.
    second = least(lambda share: max(value(row, fork.visits(share)) for row in fork.rows))
    truth = (
        fork.horizon**4
        * (sum(fork.reach) + fork.reach[-1] * (1 + second))
        / max(fork.budget, fork.gap) ** 2
    )
    fork.assert_holds("pedel", truth, exhaustive=method == "branched")


@pytest.mark.parametrize("seed", SEEDS)
def test_principle(seed):
    fork = Fork(seed)
    worse = fork.budget / max(fork.gap, fork.budget)
    targets = map(max, fork.rows[0], fork.visits(1 - worse))
    fork.assert_holds(
        "principle", fork.horizon**3 * fork.flow([1, worse], targets) / fork.budget**2
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("listed", [True, False])
def test_the_asymptotic_bound(listed, seed, monkeypatch):
    fork = Fork(seed)
    if not listed:
        monkeypatch.setattr(asymptotic.AllocationGame, "listed", None)
    apart = [one - other for one, other in zip(*fork.rows, strict=True)]
    norm = fork.reach[-1] * least(
        lambda x: value([1, 1], [x, 1 - x]) + value(apart, fork.visits(x))
    )
    fork.assert_holds(
        "asymptotic_lower_bound", 2 * norm / ((fork.gap + fork.budget) * fork.scale) ** 2, sigma=1
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_the_sum_over_stages_and_pooled_rows(seed):
    fork = Fork(seed)
    wanted = np.append(np.zeros(fork.gates), 10 ** np.random.default_rng(seed).uniform(-6, 3, 4))
    first, second = (
        [Decimal(c) / fork.reach[-1] for c in half] for half in wanted[-4:].reshape(2, 2)
    )
    truth = sum(first) + fork.flow([0, 0], second)
    fork.assert_holds("coverage_stagewise", truth, target=Target(wanted))
    fork.assert_holds("coverage_pooled", fork.flow(first, second), pooled_target=wanted)
