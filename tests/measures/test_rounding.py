"""Brackets against exact arithmetic, with no slack, at extreme ε, rewards and probabilities."""

import math
from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest

import phistar
from tests.support.random_mdps import random_mdp

exactly = np.vectorize(Fraction, otypes=[object])
# (factor, offset) of rewards drawn from [0, 1].
REWARDS = (1, 0), (1e-100, 0), (1e120, 0), (1e8, -5e7), (1, 1e6), (1e-3, -1e3), (1e-9, 0)


class Exact:
    """In fractions, of the floats given. Each row is divided by its sum."""

    def __init__(self, dense):
        self.live, self.going = dense.live(), ~dense.terminal
        self.start = exactly(dense.initial) / exactly(dense.initial).sum()
        self.p = exactly(dense.transitions)
        self.p /= self.p.sum(axis=3, keepdims=True)
        self.values, self.q = self.best(exactly(dense.rewards))
        self.gaps = self.values[:-1, :, None] - self.q
        self.reach = np.zeros(dense.shape, object)
        for h, s in np.ndindex(dense.shape[:2]):
            reward = np.zeros(dense.shape, object)
            reward[h, s] = 1
            self.reach[h, s] = self.start @ self.best(reward)[0][0]

    def best(self, rewards):
        horizon, states, _ = rewards.shape
        values, q = np.zeros((horizon + 1, states), object), rewards.copy()
        for h in reversed(range(horizon)):
            q[h] += self.p[h] @ values[h + 1]
            values[h] = [
                max(row[on], default=0) for row, on in zip(q[h], self.live[h], strict=True)
            ]
        return values, q

    def visits(self, policy):
        visits, mass = exactly(policy * self.live), self.start
        for h, rows in enumerate(visits):
            rows *= [[share / (row.sum() or 1)] for share, row in zip(mass, rows, strict=True)]
            mass = (rows[:, :, None] * self.p[h]).sum(axis=(0, 1))
        return visits

    def effective_gaps(self):
        """None for a node's only action."""
        gaps = self.gaps.copy()
        for h, s, a in np.argwhere(self.live & (self.gaps == 0)):
            others = self.live[h, s] & (np.arange(gaps.shape[2]) != a)
            gaps[h, s, a] = min(self.gaps[h, s, others], default=None)
        return gaps

    def variance(self):
        later = self.values[1:, None, None, :]
        mean = (self.p * later).sum(axis=3, keepdims=True)
        return (self.p * (later - mean) ** 2).sum(axis=3)[self.live].max()


def drawn(seed, **options):
    smallest = (None, 1e-12, 1e-60)[seed % 3]
    dense = random_mdp(seed, states=3, actions=2, horizon=3, smallest=smallest, **options)
    factor, offset = REWARDS[seed % len(REWARDS)]
    dense = replace(dense, rewards=dense.rewards * factor + offset)
    epsilon = factor * 10 ** np.random.default_rng(seed).uniform(-12, 1)
    return dense, phistar.MDP.from_arrays(**dense.arguments(), zero_below=0), epsilon


def outside(answer, truths):
    def holds(found, truth):
        lower = -math.inf if found.lower is None else found.lower
        return lower <= truth <= (math.inf if found.upper is None else found.upper)

    return {
        name: (found.lower, float(truth), found.upper)
        for name, truth in truths.items()
        if not holds(found := answer[name], truth)
    }


@pytest.mark.parametrize("seed", range(63))
def test_sums_and_ratios_of_visits_and_gaps(seed):
    dense, mdp, _ = drawn(seed)
    exact, rng = Exact(dense), np.random.default_rng(seed)
    live, reach, gaps = exact.live, exact.reach, exact.gaps
    target = live * 10 ** rng.uniform(*rng.choice([(-1, 1), (-110, -90), (90, 110)]), dense.shape)
    policy = dense.available * 10 ** rng.uniform(-20, 0, dense.shape)
    policy /= policy.sum(axis=2, keepdims=True)
    wanted, behavior, optimal = exactly(target), exact.visits(policy), exact.visits(gaps == 0)
    others = live & (gaps != 0) & (optimal.sum(axis=2, keepdims=True) != 0)
    truths = {
        "optimal_value": exact.start @ exact.values[0],
        "coverage_max_stage": wanted.sum(axis=(1, 2)).max(),
        "coverage_reachability": (wanted[live] / reach[live]).sum(),
        "coverability": (reach * live).sum(axis=(1, 2)).max(),
        "behavior_coverage": (wanted[live] / behavior[live]).max(),
        "behavior_all_policy": (reach[live] / behavior[live]).max(),
        "behavior_single_policy": (optimal[live] / behavior[live]).max(),
        "min_policy_gap": min((optimal.sum(axis=2, keepdims=True) * gaps)[others], default=0),
        "gap_sum": (1 / gaps[live & (gaps != 0)]).sum(),
        "environmental_norm": exact.variance(),
    }
    answer = phistar.analyze(mdp, quantities=list(truths), target=target, behavior_policy=policy)
    assert outside(answer, truths) == {}


@pytest.mark.parametrize("seed", range(42))
def test_gap_visitation_where_each_stage_has_a_closed_form(seed):
    """With one path for each policy, a stage costs Σ c."""
    dense, mdp, epsilon = drawn(seed, deterministic=True)
    dense = replace(dense, initial=np.eye(3)[0])
    mdp, exact = phistar.MDP.from_arrays(**dense.arguments()), Exact(dense)
    accuracy, scale = Fraction(epsilon), Fraction(mdp.reward_scale)
    gaps = [gap for gap in exact.effective_gaps()[exact.live] if gap is not None]
    design = sum((scale / max(gap, accuracy)) ** 2 for gap in gaps)
    total = design + 9 * sum(gap <= 3 * accuracy for gap in gaps) * (scale / accuracy) ** 2
    answer = phistar.analyze(mdp, quantities=["gap_visitation", "moca"], epsilon=epsilon)
    assert outside(answer, {"gap_visitation": total, "moca": 9 * total}) == {}
    assert outside(answer["gap_visitation"].terms, {"design": design}) == {}


@pytest.mark.parametrize("seed", range(40))
def test_formulas_with_logarithms_on_a_bandit(seed):
    rng = np.random.default_rng(seed)
    size = 10 ** rng.uniform(-250, 250)
    # The best arm pays 0, so that gaps of any size are exact.
    gaps = np.append(0, size * 10 ** rng.uniform(-30, 0, 3))
    epsilon, sigma = (size * 10 ** rng.uniform(-35, 1, 2)).tolist()
    delta = [1e-300, 0.05, math.nextafter(0.25, 0)][seed % 3]
    mdp = phistar.MDP.from_arrays(np.ones((1, 4, 1)), -gaps[None], horizon=1, layout="state_first")
    with localcontext(prec=80):
        e, d, gaps = Decimal(epsilon), Decimal(delta), sorted(map(Decimal, gaps))
        scaled, each = e / Decimal(mdp.reward_scale), [max(gap, gaps[1], e) for gap in gaps]
        if gaps[1] <= e:
            each = [max(gap, e) for gap in gaps]
        truths = {
            "deterministic_lower_bound": sum((Decimal(sigma) / gap) ** 2 for gap in each)
            * -(4 * d).ln()
            / 4,
            "coverage_episodes_lower": 4 * (1 - d),
            "coverage_pooled": 4,
            "principle": sum(e / max(gap, e) for gap in gaps) / scaled**2,
            "pce": (1 - d.ln()) * (4 * (e <= 32) / e**2 + 16 / e),
            "gap_sum": sum(1 / gap for gap in gaps[1:]),
            "min_policy_gap": gaps[1],
            "gap_visitation": sum(
                (Decimal(mdp.reward_scale) / max(gap, gaps[1], e)) ** 2 for gap in gaps
            )
            + sum(max(gap, gaps[1]) <= 3 * e for gap in gaps) / scaled**2,
            "minimax_bpi": -4 * d.ln() / scaled**2,
            "ucbvi_conversion": 4 / (scaled * d) ** 2,
            "bpi_ucrl": 256 * (1 + Decimal(2).sqrt()) ** 2 * (8 / d).ln() / scaled**2,
        }
    options = {"epsilon": epsilon, "delta": delta, "sigma": sigma}
    assert outside(phistar.analyze(mdp, quantities=list(truths), **options), truths) == {}


@pytest.mark.parametrize(("chance", "step"), [(1e-11, 1e-10), (0.5, 1e-9), (1e-200, 1e-3)])
@pytest.mark.parametrize("elsewhere", [0, -1e200])
def test_a_small_variance_is_not_taken_for_none(chance, step, elsewhere):
    """The second action leads for certain to a state that may dwarf all other values."""
    rows = [[0, 0, 1, 1 - chance], [0, 0, 2, chance], [0, 1, 3, 1]]
    rows += [[state, 0, state, 1] for state in (1, 2, 3)]
    rewards = [[0, 0], [1, 0], [1 + step, 0], [elsewhere, 0]]
    mdp = phistar.MDP.from_sparse(rows, rewards, horizon=2, zero_below=0)
    p = Fraction(chance) / (Fraction(chance) + Fraction(1 - chance))
    truths = {"environmental_norm": p * (1 - p) * (Fraction(1 + step) - 1) ** 2}
    assert outside(phistar.analyze(mdp, quantities=list(truths)), truths) == {}


@pytest.mark.parametrize("power", [100, 200, 300])
def test_a_huge_reward_scale_cancels_in_logarithms(power):
    rewards = [[0, -0.7, -(10.0**power)]]
    mdp = phistar.MDP.from_arrays(np.ones((1, 3, 1)), rewards, horizon=1, layout="state_first")
    truths = {"gap_sum": 1 / Fraction(0.7) + 1 / Fraction(10.0**power), "min_policy_gap": 0.7}
    assert outside(phistar.analyze(mdp, quantities=list(truths)), truths) == {}
