"""Instances on which a plausible slip makes the check fail far more often than δ.

A plain version of the check makes each slip. Without one, it agrees with the real check.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

from phistar.solvers.evidence.check import CheckPlan, check
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes

DELTA = 0.2


class Instance(NamedTuple):
    """The start is uniform. A row leads to state 1 of the next stage, a win, or else to state 0."""

    wins: list  # by stage but the last: the chance, [s][a]
    rewards: list  # by stage: [s][a]
    quota: int
    theta: float


def jump(chance, theta):
    return Instance([[[0, chance]]], [[[0, 0]], [[0, 0], [1, 1]]], 1000, theta)


def merge(chance, theta):
    rewards = [[[0, 1]], [[0, -5]], [[0, 0], [-1, 1]]]
    return Instance([[[0, 0]], [[chance, chance]]], rewards, 1000, theta)


def fan(*chances):
    return Instance([[chances] * 100], [[[0, 0]] * 100, [[0, 0], [1, 1]]], 20, 160.0)


def true_gap(instance, first_actions):
    best, own = np.max(instance.rewards[-1], axis=1), np.array(instance.rewards[-1])[:, 0]
    for h in reversed(range(len(instance.wins))):
        p, r = np.array(instance.wins[h]), np.array(instance.rewards[h])
        best = (r + p * best[-1] + (1 - p) * best[0]).max(axis=1)
        own = (r + p * own[-1] + (1 - p) * own[0])[np.arange(len(r)), first_actions * (h == 0)]
    return (best - own).mean()


def real_bound(instance, wins, seen, first_actions=0):
    """`wins` and `seen` are counts, as [h][s][a] over all stages but the last."""
    horizon, starts = len(instance.rewards), len(instance.rewards[0])
    shape = horizon, max(starts, 2), 2
    available, rewards, counts = np.zeros(shape, bool), np.zeros(shape), np.zeros((*shape, 2))
    for h, paid in enumerate(instance.rewards):
        available[h, : len(paid)], rewards[h, : len(paid)] = True, paid
    counts[:-1, :starts] = np.stack([seen - wins, wins], axis=-1)
    start = (np.arange(shape[1] + 1) < starts) / starts
    knowledge = Knowledge.declared(available, rewards=rewards)._replace(start=start)
    knowledge.possible[:, -1], knowledge.reach[0] = False, 1 / starts
    policy = np.zeros(shape[:2], int)
    policy[0] = first_actions
    plan = CheckPlan(policy, np.append(available * float(instance.quota), 0), instance.theta)
    first = np.append(np.arange(0, counts.size + 1, 2), counts.size)
    samples = Outcomes(first, np.arange(counts.size) % 2, np.zeros(counts.size), counts.ravel())
    return check(knowledge, plan, samples, DELTA)


@functools.cache
def log_f(a, below, n):
    k = np.arange(below + 1)
    choices = gammaln(below + 1) - gammaln(k + 1) - gammaln(below - k + 1)
    return logsumexp(choices + k * math.log(a) + gammaln(n - k + 1) - gammaln(n + 1))


def plain_bound(instance, wins, seen, slip=None):
    """For the policy that always takes action 0."""

    def backup(values, alpha, won, count):
        low, top = min(values), max(values)
        below = count - won if values[-1] > values[0] else won
        if slip == "observed ceiling" and below == count:
            return low
        n = count if slip == "n is the count" else instance.quota
        return top - log_f(alpha * (top - low), below, n) / alpha if top > low else top

    last = instance.rewards[-1]
    upper, loss = [max(r) for r in last], [-r[0] for r in last]
    gap = [max(0, r[1] - r[0]) for r in last]
    for h in reversed(range(len(wins))):
        alpha, nodes = instance.theta / len(instance.rewards[h]), []
        shared = alpha if slip == "no factor 2" else 2 * alpha
        for r, won, count in zip(
            instance.rewards[h], wins[h].tolist(), seen[h].tolist(), strict=True
        ):
            own, other = (won[0], count[0]), (won[1], count[1])
            q = r[0] + backup(upper, shared, *own), r[1] + backup(upper, alpha, *other)
            q = [min(each, 0.5) for each in q] if slip == "clip" else q  # no Q is above 0.5
            lost = backup(loss, shared, *own) - r[0]
            nodes.append((max(q), lost, max(backup(gap, alpha, *own), q[1] + lost)))
        upper, loss, gap = zip(*nodes, strict=True)
    return np.mean(gap) - math.log(DELTA) / instance.theta


def full_quotas(instance, runs, seed=0):
    """Each distinct sample, with its share of the runs."""
    shape = runs, *np.shape(instance.wins)
    wins = np.random.default_rng(seed).binomial(instance.quota, instance.wins, shape)
    for won, times in zip(*np.unique(wins, axis=0, return_counts=True), strict=True):
        yield won, np.full(won.shape, instance.quota), times / runs


def stopped_when_behind(instance, runs):
    """Action 1 is dropped once its losses lead its wins by 2."""
    random, steps = np.random.default_rng(0), np.arange(1, instance.quota + 1)
    for wins, seen, share in full_quotas(instance, runs):
        so_far = (random.random((100, steps.size)) < 0.5).cumsum(axis=1)
        last = ((steps - 2 * so_far >= 2) | (steps == instance.quota)).argmax(axis=1)
        wins[0, :, 1], seen[0, :, 1] = so_far[np.arange(100), last], last + 1
        yield wins, seen, share


def failure_rate(bound, instance, samples, **slip):
    gap = true_gap(instance, 0)
    return sum(share for wins, seen, share in samples if bound(instance, wins, seen, **slip) < gap)


@pytest.mark.parametrize("instance", [jump(0.00176, 930.0), merge(0.00176, 465.0)])
def test_a_hidden_jump_leaves_no_slack(instance):
    assert 0.8 * DELTA < failure_rate(real_bound, instance, full_quotas(instance, 20_000)) <= DELTA


@pytest.mark.parametrize(
    ("slip", "instance", "collect", "runs", "rate"),
    [
        ("observed ceiling", jump(0.0002, 10_000.0), full_quotas, 4000, 0.8),
        ("no factor 2", merge(0.0009, 930.0), full_quotas, 4000, 0.38),
        ("clip", fan(0, 0.5), full_quotas, 80, 0.95),
        ("n is the count", fan(0, 0.5), stopped_when_behind, 40, 0.95),
    ],
)
def test_a_slip_would_fail_where_the_check_holds(slip, instance, collect, runs, rate):
    samples = list(collect(instance, runs))
    assert failure_rate(real_bound, instance, samples) <= DELTA
    assert failure_rate(plain_bound, instance, samples, slip=slip) > rate
    for wins, seen, _ in samples[:10]:
        excess = real_bound(instance, wins, seen) - plain_bound(instance, wins, seen)
        assert 0 <= excess < 2 * 0.15 * len(instance.rewards[0]) / instance.theta


def test_the_policy_must_be_chosen_before_its_samples():
    instance, fresh, reused = fan(0.55, 0.45), 0, 0

    def fails(wins, seen, chosen_from):
        greedy = (chosen_from[0, :, 1] >= chosen_from[0, :, 0]) * 1
        return real_bound(instance, wins, seen, greedy) < true_gap(instance, greedy)

    batches = zip(full_quotas(instance, 50), full_quotas(instance, 50, seed=1), strict=True)
    for (wins, seen, share), (earlier, *_) in batches:
        fresh += share * fails(wins, seen, earlier)
        reused += share * fails(wins, seen, wins)
    assert fresh <= DELTA and reused > 0.95
