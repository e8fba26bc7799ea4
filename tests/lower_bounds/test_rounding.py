"""Certificates at extreme ε, rewards and probabilities, against 60-digit arithmetic."""

import json
import math

import numpy as np
import pytest
from mpmath import mp, mpf

import phistar
from phistar import MDP
from phistar.solvers.measures.methods.confusions.contrast import _divergence_term
from tests.lower_bounds.reference import NAMES

BPI, NOISY, FREE = NAMES
exact = np.vectorize(mpf, otypes=[object])


@pytest.fixture(autouse=True)
def sixty_digits():
    with mp.workdps(60):
        yield


def test_a_term_of_the_divergence_is_rounded_up_and_by_little():
    random, rounding = np.random.default_rng(0), 3e-15
    for _ in range(3000):
        own = 10 ** -random.choice([random.random(), 290 * random.random()])
        near = own * (1 + random.choice([-1, 1]) * 10 ** (-17 * random.random()))
        changed = random.choice([near, near, 10 ** (-305 * random.random())])
        p, q = (mpf(x) * (1 + mpf(rounding) * random.choice([-1, 1])) for x in (own, changed))
        true, found = p * mp.log(p / q) - p + q, _divergence_term(own, changed, rounding)
        assert true <= found + 1e-320
        assert abs(changed / own - 1) < 1e-6 or found < true * (1 + 1e-6)


def backwards(p, r):
    """V* of state 0, and the gaps."""
    value, gaps = 0 * r[0, :, 0], 0 * r
    for h in reversed(range(len(r))):
        q = r[h] + p[h] @ value
        value = q.max(axis=1)
        gaps[h] = value[:, None] - q
    return value[0], gaps


def changed(p, r, change):
    p, r = p.copy(), r.copy()
    for *x, _, _ in change["transitions"]:
        p[tuple(x)] = mpf(0)
    for *x, mass in change["transitions"]:
        p[tuple(x)] += mass
    for *x, mean in change["rewards"]:
        r[tuple(x)] = mpf(mean)
    return p / p.sum(axis=-1, keepdims=True), r


def exact_bound(p, r, discount, confusions, epsilon, delta, sigma):
    p, r, delta = exact(p), exact(r), mpf(delta)
    p, prices = p / p.sum(axis=-1, keepdims=True), 0 * r
    term = np.vectorize(lambda a, b: a * mp.log(a / b) - a + b if a else b, otypes=[object])
    for confusion in confusions:
        w, t, own = confusion["order"], mpf(confusion["mix"]), confusion.get("rewards")
        base = changed(p, 0 * r, {"transitions": [], "rewards": own})[1] if own else r
        weights = mpf(1 if own else discount) ** np.arange(len(r))[:, None, None]
        (p1, r1), (p2, r2) = (changed(p, base, confusion[side]) for side in ("first", "second"))
        cost = (1 - t) * backwards(p1, weights * r1)[1] + t * backwards(p2, weights * r2)[1]
        assert -backwards(np.minimum(p1, p2), -cost)[0] > epsilon
        if w is None:
            k = (1 - np.minimum(p, np.minimum(p1, p2)).sum(axis=-1)) / (1 - 2 * delta)
        else:
            one, two = (
                term(p, rows).sum(axis=-1) + ((means - base) / sigma) ** 2 / 2
                for rows, means in ((p1, r1), (p2, r2))
            )
            w = min(mpf(w), 1 - mpf(10) ** -25)
            affinity = (1 - delta) ** w * delta ** (1 - w) + delta**w * (1 - delta) ** (1 - w)
            k = (w * one + (1 - w) * two) / -mp.log(affinity)
        prices = prices + confusion["weight"] * k
    return sum(mpf(each["weight"]) for each in confusions) / backwards(p, prices)[0]


@pytest.mark.parametrize("seed", range(18))
def test_no_bound_exceeds_what_its_certificate_proves_exactly(seed):
    random, horizon = np.random.default_rng(seed), 2 + seed % 2
    p, r = random.random((2, 2, 2)) + 0.1, random.random((2, 2))
    p[..., seed % 2] *= (1, 1, 1e-7, 1e-13)[seed % 4]
    if seed % 3:  # ties, so that changes are as small as ε
        p[:, 1], r[:, 1] = p[:, 0], r[:, 0]
    p /= p.sum(axis=-1, keepdims=True)
    scale, discount = 10.0 ** random.choice([-100, 0, 0, 8, 100]), random.choice([1, 0.9, 1e-3])
    r = scale * (r + random.choice([0, 0, -1e3]))
    mdp = MDP.from_arrays(p, r, horizon=horizon, discount=discount, layout="state_first", initial=0)
    dense = np.broadcast_to(p, (horizon, 2, 2, 2)), np.broadcast_to(r, (horizon, 2, 2))
    for name in NAMES:
        settings = {
            "epsilon": 10 ** random.uniform(-11, -6) * (1 if name == FREE else scale),
            "delta": random.choice([1e-200, 0.05, 0.5 - 1e-9]),
            "sigma": scale * 10 ** random.uniform(-2, 6),
        }
        result = phistar.analyze(mdp, quantities=name, include="certificates", **settings)
        found = json.loads(result.to_json())["quantities"][name]
        if found.get("confusions"):
            true = exact_bound(*dense, discount, found["confusions"], **settings)
            assert 0.5 * true < found["value"] <= true


@pytest.mark.parametrize(("reward", "epsilon"), [(1, 1e-9), (1e8, 0.1), (1, 1e-11)])
def test_two_tied_coins_need_no_more_than_uniform_play(reward, epsilon):
    rows = [[0, a, to, p] for a in (0, 1) for to, p in ((1, 0.48), (2, 0.52))]
    mdp = MDP.from_sparse(
        [*rows, [1, 0, 1, 1], [2, 0, 2, 1]], sparse_rewards=[[1, 0, reward]], horizon=2
    )
    hoeffding = 2 * math.log(1 / 0.05) * (reward / epsilon) ** 2
    found = phistar.analyze(mdp, quantities=BPI, epsilon=epsilon, delta=0.05)[BPI].value
    assert hoeffding / 100 < found < hoeffding
