"""Whole assessments, against the processes that made their logs."""

import numpy as np
import pytest

import phistar
from tests.support.log_collectors import COLLECTORS, all_true, trained
from tests.support.logs import Process, frozen_lake, joined, random_process

LAKE = frozen_lake()
BEST = LAKE.solve()[1]
POOLED = LAKE.sizes | {"reward_range": (0, 1), "return_range": (0, 1), "pooled_counts": True}


@pytest.mark.parametrize("collect", COLLECTORS)
def test_all_claims_hold_together(collect):
    rng, true = np.random.default_rng(0), []
    for run in range(60):
        pooled, discount, (low, high) = run % 2 == 0, (1.0, 0.7, 1.0)[run % 3], (-(run % 4), 1)
        process = random_process(rng, horizon=1 + run % 5, staged=not pooled)
        process.rewards = low + (high - low) * process.rewards * rng.choice([1, 0.37])
        log = collect(process, 1000, rng)
        named = {"trained": trained(process, log)}, {"even": process.uniform}
        means = (process.transitions * process.rewards).sum(axis=3)
        report = phistar.assess(
            log,
            **process.sizes,
            **({"reward_range": (low, high)} if run % 7 else {"rewards": means}),
            policies=named[0],
            independent_policies=named[1],
            pooled_counts=pooled,
            discount=discount,
            delta=0.1,
            epsilon=100.0,
        )
        true.append(all_true(report, process, named[0] | named[1], discount))
        assert report.policies["even"].estimate == pytest.approx(
            process.solve(process.uniform, discount)[0], abs=0.25 * (high - low)
        )
    assert np.mean(true) >= 0.9


def test_the_widths_on_frozen_lake():
    log = LAKE.play((BEST + LAKE.uniform) / 2, 20_000, np.random.default_rng(0))
    report = phistar.assess(log, **POOLED, policies={"a": BEST}, independent_policies={"b": BEST})
    assert all_true(report, LAKE, {"a": BEST, "b": BEST})
    assert report.policies["b"].upper - report.policies["b"].lower < 0.052
    assert report.optimal_value.upper < 0.32
    # The same ratio from the true model, and from its expected counts.
    visits = []
    for policy in BEST, (BEST + LAKE.uniform) / 2:
        mass, total = LAKE.start, 0
        for h in range(20):
            total = total + mass[:, None] * policy[h]
            mass = np.einsum("s,sa,sat->t", mass, policy[h], LAKE.transitions[h])[:16]
        visits.append(total)
    ratio = np.max(visits[0] / np.maximum(visits[1], 1e-300))
    assert report.policies["b"].concentrability == pytest.approx(ratio, rel=0.1)


@pytest.mark.parametrize("pooled", [False, True])
def test_playing_next_is_enough_and_not_far_too_much(pooled):
    rng, enough = np.random.default_rng(0), []
    for _ in range(5):
        process = random_process(rng, staged=not pooled)
        options = process.sizes | {"reward_range": (0, 1), "epsilon": 0.3, "pooled_counts": pooled}
        log = process.play(process.uniform, 200, rng)
        plan = phistar.assess(log, **options).next
        longer = (process.play(plan.policy, int(x * plan.episodes), rng, 200) for x in (0.1, 2))
        enough.append([phistar.assess(joined(log, more), **options).enough for more in longer])
    assert np.sum(enough, axis=0)[0] <= 1 and np.sum(enough, axis=0)[1] >= 4


def test_a_pair_that_was_never_tried_is_unknown_and_is_asked_for():
    process = Process([[[0, 1, 0], [0, 0, 1]]], [0, 0, 1], [1], 1)
    log = process.play(np.array([[[1.0, 0.0]]]), 500, np.random.default_rng(0))
    options = process.sizes | {"reward_range": (0, 1)}
    report = phistar.assess(log, **options, independent_policies={"other": [1]})
    other, row = report.policies["other"], report.bottlenecks[0]
    assert (other.lower, other.upper, other.concentrability) == (0, 1, None)
    assert "never tried" in other.reason and report.optimal_value.upper == 1
    assert (row.state, row.action, row.count) == (0, 1, 0) and row.needed > 0
    assert report.next.policy[0, 0, 1] > 0.5
    report = phistar.assess(log, **options, available=[[1, 0]])
    assert report.enough and report.next is None and report.optimal_value.upper < 0.03


def test_known_support_and_rewards_narrow_and_are_checked():
    mdp = phistar.MDP.from_gymnasium("FrozenLake-v1", horizon=20)
    log = LAKE.play(LAKE.uniform, 3000, np.random.default_rng(0))
    means = (LAKE.transitions * LAKE.rewards).sum(axis=3)
    gaps = []
    for known in {}, {"known_support": mdp}, {"mdp": mdp, "known_support": True, "rewards": means}:
        report = phistar.assess(log, **POOLED, **known, independent_policies={"b": BEST})
        assert all_true(report, LAKE, {"b": BEST}) and report.next
        gaps.append(report.recommended.gap)
    assert gaps[0] > gaps[1] > gaps[2]
    steady = phistar.MDP.from_catalog("frozen_lake", {"is_slippery": False}, horizon=20)
    with pytest.raises(phistar.InputError, match=r"Episode 0, step \d+: by the known support"):
        phistar.assess(log, **POOLED, known_support=steady)


def test_a_longer_log_extends_the_same_replay():
    """So all looks at it rest on one event. Its readings' intervals can then only shrink."""
    process, rng = random_process(np.random.default_rng(3)), np.random.default_rng(4)
    policy, log, ends = rng.dirichlet([1, 1], process.shape[:2]), None, []
    for batch in range(6):
        more = process.play(process.uniform, 300, rng, 300 * batch)
        more["batch"] = np.full(more["step"].size, batch)
        log = joined(log, more) if log else more
        options = process.sizes | {"reward_range": (0, 1), "epsilon": 9.0}
        one = phistar.assess(log, **options, independent_policies={"p": policy}).policies["p"]
        ends.append((one.lower, -one.upper))
    assert (np.diff(ends, axis=0) >= 0).all() and ends[0] != ends[-1]
