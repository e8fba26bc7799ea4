"""`coverage_confident`, against exact sums, another optimiser and simulation."""

import json
import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import binom, poisson

import phistar
from phistar.solvers.measures.methods.binomial import BinomialCounts
from tests.support.random_mdps import random_mdp


def confident(mdp, **options):
    answer = phistar.analyze(mdp, quantities="coverage_confident", include="policies", **options)
    return answer["coverage_confident"]


def risk(episodes, visits, target):
    wanted = target > 0
    return binom.cdf(np.ceil(target[wanted]) - 1, episodes, np.minimum(visits[wanted], 1)).sum()


def drawn_case(seed, **options):
    dense, rng = random_mdp(seed, **options), np.random.default_rng(seed)
    sizes = [1, 2.5, 40 * rng.random(dense.shape), 3 * (rng.random(dense.shape) < 0.4)]
    return dense, dense.live() * sizes[seed % 4]


@pytest.mark.parametrize(
    ("name", "most"), [("frozen_lake", 2415), ("double_chain", 761), ("river_swim", 2056)]
)
def test_known_instances(name, most):
    found = confident(phistar.MDP.from_catalog(name, horizon=20))
    assert (found.status, found.kind, found.lower) == ("proved", "upper_bound", None)
    assert found.value == found.upper <= most


@pytest.mark.parametrize("seed", range(40))
def test_a_tail_is_never_below_the_exact_sum_and_close_to_it(seed):
    rng = np.random.default_rng(seed)
    needed = int(10 ** rng.uniform(0, 3))
    chance = [10 ** rng.uniform(-30, 0), rng.random(), 1 - 10 ** rng.uniform(-12, -1)][seed % 3]
    spread = rng.uniform(-1, 8) * math.sqrt(needed * (1 - chance))
    episodes = max(needed, int(np.ceil((needed + spread) / chance)))
    with localcontext(prec=90):
        p = Decimal(chance)
        exact = sum(
            math.comb(episodes, j) * p**j * (1 - p) ** (episodes - j) for j in range(needed)
        )
    bound = BinomialCounts(np.array([chance]), np.array([needed]), 1.0).tails(episodes, 1e-12).risk
    assert exact <= Decimal(bound) <= exact * Decimal("1.000000001") + Decimal("1e-12")


@pytest.mark.parametrize("seed", range(24))
def test_the_number_is_the_least_that_its_policy_proves(seed):
    dense, target = drawn_case(seed, smallest=1e-3 if seed % 5 == 0 else None)
    delta = [0.05, 1e-9, 0.7][seed % 3]
    found = confident(dense.build(), target=target, delta=delta)
    visits = dense.occupancy(found.policy)
    assert found.value == int(found.value)
    assert risk(found.value, visits, target) <= delta
    assert risk(found.value - 1, visits, target) > delta * (1 - 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_another_optimiser_saves_no_episode(seed):
    dense, target = drawn_case(seed, states=3, actions=2, horizon=3)
    found = confident(dense.build(), target=target)

    def log_risk(logits):
        policy = softmax(np.where(dense.available, logits.reshape(dense.shape), -np.inf), axis=2)
        return np.log(risk(found.value - 1, dense.occupancy(policy), target))

    assert minimize(log_risk, np.log(found.policy.ravel() + 1e-9)).fun > np.log(0.05)


@pytest.mark.parametrize("seed", range(8))
def test_simulation_confirms_the_confidence(seed):
    dense, target = drawn_case(seed)
    delta, runs, rng = 0.2, 4000, np.random.default_rng(seed)
    found = confident(dense.build(), target=target, delta=delta)
    present = rng.multinomial(int(found.value), dense.initial, runs)
    covered = np.ones(runs, bool)
    for h in range(dense.shape[0]):
        policy = np.where(dense.terminal[:, None], 1 / dense.shape[2], found.policy[h])
        counts = rng.multinomial(present * ~dense.terminal, policy)
        covered &= (counts >= target[h]).all(axis=(1, 2))
        present = rng.multinomial(counts, dense.transitions[h]).sum(axis=(1, 2))
    assert 0 < 1 - covered.mean() <= delta + 3 * math.sqrt(delta / runs)


@pytest.mark.parametrize("target", [1, 5, 1e4, 1e12])
def test_a_rare_state_and_a_large_target(target):
    rows = [[0, 0, 0, 1], [0, 0, 1, 1e-40], [1, 0, 1, 1]]
    mdp = phistar.MDP.from_sparse(rows, horizon=2, zero_below=0)
    mean = confident(mdp, target=target).value * 1e-40
    assert poisson.cdf(target - 1, mean) <= 0.05 < poisson.cdf(target - 1, mean * (1 - 1e-6))


def test_special_targets():
    lake = phistar.MDP.from_catalog("frozen_lake", horizon=6)
    once = confident(lake).value
    assert confident(lake, target="proportional").value == confident(lake, target=0.2).value == once
    assert confident(lake, target=0).value == 0
    assert confident(lake, target=np.ones((6, 16, 4))).status == "infinite"
    assert confident(lake, target=1e308).status == "bounded"
    assert confident(lake, target=3, collected=np.full((6, 16, 4), 2)).value == once
    assert confident(phistar.MDP.from_next_state([[0]], horizon=3), target=7).value == 7


def test_a_search_that_is_cut_off_still_proves_its_number():
    dense, target = drawn_case(1)
    found = confident(dense.build(), target=target, time_limit=1e-9)
    assert risk(found.value, dense.occupancy(found.policy), target) <= 0.05


def test_verification_refutes_one_episode_fewer():
    lake = phistar.MDP.from_catalog("frozen_lake", horizon=6)
    result = phistar.analyze(lake, quantities="coverage_confident", include="certificates")
    answer = json.loads(result.to_json())
    assert phistar.verify(lake, answer)
    claim = answer["quantities"]["coverage_confident"]
    claim["value"] = claim["upper"] = claim["value"] - 1
    assert not phistar.verify(lake, answer)
