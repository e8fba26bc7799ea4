"""The row sets and the replay, against other solvers and on instances where slips show."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.stats import binom, multinomial

from phistar.app.core.assessment_inputs import read_study
from phistar.app.schema.assess import AssessOptions
from phistar.solvers.errors import InputError
from phistar.solvers.evidence import replay
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.log_claims import from_counts, prove
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.row_backups import betting_mean, largest_mean
from phistar.solvers.evidence.row_sets import RowSets
from phistar.solvers.mdp.limits import DEFAULT_LIMITS
from tests.support.logs import Process, random_process

DELTA = 0.2
COIN = Process([[[0, 0.5, 0.5]]], [0, 0, 1], [1], 1)


def study_of(process, log, **options):
    options = AssessOptions(**process.sizes, reward_range=[0.0, 1.0], **options)
    return read_study(log, None, options, DEFAULT_LIMITS)


def claims_of(process, log, policies=(), independent=(), **options):
    study = study_of(process, log, **options)
    counts = study.setting.counts(study.log)
    return prove(study.setting, study.log, counts, dict(policies), dict(independent), DELTA, 0)


def holds(interval, value):
    return interval[0] - 1e-12 <= value <= interval[1] + 1e-12


@pytest.mark.parametrize("seed", range(12))
def test_the_largest_mean_is_that_of_a_general_solver(seed):
    rng = np.random.default_rng(seed)
    value, count, nats = rng.random(3), 1.0 + rng.integers(10 ** (1 + seed % 3), size=3), 4.0
    top, chance = value.max() + seed % 2 * rng.random(), count / count.sum()
    inside = {"type": "ineq", "fun": lambda p: nats - count @ np.log(chance / p[:3])}
    best = -minimize(
        lambda p: -p @ np.append(value, top),
        np.append(chance, 0.0),
        bounds=[(1e-12, 1)] * 3 + [(0, 1)],
        constraints=[inside, {"type": "eq", "fun": lambda p: p.sum() - 1}],
        options={"ftol": 1e-12},
    ).fun
    assert best - 1e-7 <= largest_mean(value, count, top, nats / count.sum(), 0.01) <= best + 1e-4


@pytest.mark.parametrize("seed", range(12))
def test_the_betting_mean_is_above_its_definition_and_near_it(seed):
    rng = np.random.default_rng(seed)
    value, count = rng.random(3), 3.0 + rng.integers(10 ** (1 + seed % 4), size=3)

    def loss(m):
        k = np.arange(12)
        logs = np.log1p((m - value) / 2.0 ** k[:, None]) @ count
        return 1e-6 * np.sum(np.exp(logs.clip(max=500)) / (k + 1) / (k + 2)) - m

    mean = value @ count / count.sum()
    best = max(-loss(m) for m in np.linspace(mean, 1, 3000))
    best = max(best, -minimize_scalar(loss, bounds=(mean, min(best + 1e-3, 1))).fun)
    assert (
        best - 1e-9 <= betting_mean(value, count, 0.0, 1.0, 1.0, 1e-6) <= best + (best - mean) / 4
    )


def test_the_radius_makes_an_e_value():
    """E exp(n·KL(p̂ ‖ p) − radius) is at most the row's share of δ, by exact enumeration."""
    known, n = Knowledge.declared(np.ones((1, 5, 1), bool)), 12
    for p in ([1, 0, 0], [0.9, 0.1, 0], [0.5, 0.3, 0.2]):
        total, p = 0.0, np.array(p)
        for seen in itertools.product(range(n + 1), repeat=2):
            count = np.array([*seen, n - sum(seen)])
            if count.min() >= 0 and (met := np.flatnonzero(count)).size and p[met].all():
                counts = Outcomes.tally(known.rows, 0 * met, met, 0.0 * met, 1.0 * count[met])
                divergence = count[met] @ np.log(count[met] / n / p[met])
                radius = RowSets.of(known, counts, DELTA).radius[0]
                total += multinomial.pmf(count, n, p) * math.exp(divergence - radius)
        assert 0.01 < total / (DELTA / known.rows) <= 1


def test_a_hidden_jump_is_missed_at_most_delta_of_the_time():
    """No sample shows the reward, so V* must be above each chance that often hides it."""
    log = Process([[[0, 1, 0]]], [0, 0, 1], [1], 1).play(
        COIN.uniform, 1000, np.random.default_rng(0)
    )
    study = study_of(COIN, log)
    upper = from_counts(study.setting, study.setting.counts(study.log), DELTA, False)[2]
    assert DELTA / 1000 < binom.pmf(0, 1000, upper) <= DELTA


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_the_bound_on_the_optimum_holds_on_every_log_for_the_true_bets(seed, pooled):
    """V* ≤ U + η·Σ E*, with no chance involved. The log is of another process, so E* is large."""
    rng = np.random.default_rng(seed)
    process = random_process(rng, staged=not pooled)
    other = Process(process.transitions**0.3, process.rewards, process.start, 3)
    log = other.play(process.uniform, 300, rng)
    study = study_of(process, log, pooled_counts=pooled)
    known, k = study.setting.knowledge, np.arange(30)

    def bets(mean, samples, h):
        scales = np.ptp(known.value_range[h]) * 2.0 ** k[:, None]
        return np.sum(np.prod(1 + (mean - samples) / scales, axis=1) / (k + 1) / (k + 2))

    sets = RowSets.exact(known, study.setting.counts(study.log))
    bounds = {eta: sets._values(1.0, None, np.inf, price=eta) for eta in np.logspace(-9, 0, 28)}
    value, total = np.zeros(4), 0.0
    for h in (2, 1, 0):
        q = (process.transitions[h] * (process.rewards[h] + value)).sum(axis=2)
        stages = (log["step"] < 2) | (h == 2) if pooled else log["step"] == h
        optimal = stages & (log["action"] == q.argmax(axis=1)[log["state"]])
        earned = log["reward"] + value[log["next_state"]]
        total += max(bets(q[s].max(), earned[optimal & (log["state"] == s)], h) for s in range(3))
        value = np.append(q.max(axis=1), 0)
        assert all(
            (value[:3] <= u.node[h] + eta * total + 1e-12).all() for eta, u in bounds.items()
        )
    best = process.start @ value[:3]
    total += bets(best, value[log["state"][log["step"] == 0]], 0)
    assert all(best <= u.start + eta * total for eta, u in bounds.items())


def test_the_bets_fail_nearly_delta_of_the_time_and_no_more():
    """Fitting the bet to the returns fails 45% of the time here."""
    draws = np.random.default_rng(0).integers(2, size=(600, 2000)) * 1.0
    failed = [max(replay.least_mean(x, DELTA / 2) for x in (g, 1 - g)) > 0.5 for g in draws]
    assert DELTA / 3 < np.mean(failed) <= DELTA


@pytest.mark.parametrize("pooled", [False, True])
def test_each_step_goes_to_the_first_particle_that_waits_for_it(pooled, monkeypatch):
    rng = np.random.default_rng(1)
    process = random_process(rng, horizon=4, staged=False)
    log, policy = process.play(process.uniform, 60, rng), rng.integers(2, size=(4, 3))
    stage, state, earned = [0] * 60, list(log["state"][log["step"] == 0]), [0.0] * 60
    for h, s, a, r, arrival in zip(*[*log.values()][1:6], strict=True):
        for j in range(60):
            fits = (h < 3 or stage[j] == 3) if pooled else stage[j] == h
            if stage[j] < 4 and fits and (state[j], policy[stage[j], state[j]]) == (s, a):
                stage[j], state[j] = stage[j] + 1 if arrival < 3 else 4, arrival
                earned[j] += r
                break
    filled, study = [], study_of(process, log, pooled_counts=pooled)
    monkeypatch.setattr(replay, "least_mean", lambda gains, _: filled.append(gains) or 0.0)
    reading = replay.Replay(study.setting, study.log, None)
    assert reading.interval(np.eye(2)[policy], DELTA, 0)[2] == stage.count(4) < 60
    assert 4 * filled[0] == pytest.approx(earned)
    assert 4 * filled[1] == pytest.approx(np.subtract(stage, earned))


def coin_log(wins):
    none = np.zeros(len(wins), int)
    return {"episode": np.arange(len(wins)), "state": none, "action": none, "reward": wins}


def stopped_log(rng):
    """It stops as soon as a bet against the truth pays, so it may not be shuffled."""
    wins = rng.integers(2, size=1000)
    wealth = np.cumprod(1 + 0.2 * np.outer([1, -1], 2 * wins - 1), axis=1).max(axis=0)
    return COIN, coin_log(wins[: 1 + np.append(np.flatnonzero(wealth >= 10), 999)[0]])


def completion_order_log(rng):
    """16 environments, in which a loss takes 1 step and a win 20, numbered as they end."""
    transitions, rewards = [[[0, 0.5, 0.5]], [[0, 1, 0]]], np.zeros((20, 2, 1, 3))
    rewards[-1, 1] = 1
    process = Process(transitions, rewards, [1, 0], 20)
    log = process.play(process.uniform, 480, rng)
    ends = np.bincount(log["episode"]).reshape(16, 30).cumsum(axis=1).ravel()
    return process, log | {"episode": ends.argsort(kind="stable").argsort()[log["episode"]]}


@pytest.mark.parametrize("collect", [stopped_log, completion_order_log])
def test_the_default_holds_where_one_reading_fails(collect):
    rng, failed = np.random.default_rng(0), []
    for _ in range(100):
        process, log = collect(rng)
        found = claims_of(process, log, independent={"p": process.uniform}, return_range=[0, 1])
        failed.append(not holds(found.policies["p"], 0.5))
    assert np.mean(failed) <= DELTA


def test_a_policy_trained_on_the_log_needs_the_row_sets():
    process = Process(
        np.tile([0] * 100 + [0.5, 0.5], (100, 2, 1)), np.eye(102)[-1], [0.01] * 100, 1
    )
    rng, failed = np.random.default_rng(0), []
    for _ in range(10):
        log = process.play(process.uniform, 4000, rng)
        wins, visits = (
            np.bincount(2 * log["state"] + log["action"], w) for w in (log["reward"], None)
        )
        policy = np.eye(2)[((wins + 0.5) / (visits + 1)).reshape(1, 100, 2).argmax(axis=2)]
        found = claims_of(process, log, {"honest": policy}, {"not": policy})
        failed.append([not holds(found.policies[name], 0.5) for name in ("honest", "not")])
    assert np.mean(failed, axis=0)[0] == 0 and np.mean(failed, axis=0)[1] > 0.5


def test_a_cut_with_no_next_state_is_neither_dropped_nor_an_ending():
    """Half of the episodes end at once. The rest would earn 1, but most are cut before that."""
    process = Process([[[0, 0.5, 0.5]], [[0, 0, 1]]], [[[0]], [[1]]], [1, 0], 2)
    log = process.play(process.uniform, 4000, np.random.default_rng(0))
    kept = (log["step"] == 0) | (log["episode"] % 4 == 0)
    log = {name: column[kept] for name, column in log.items()}
    told = claims_of(process, log, independent={"p": process.uniform}, return_range=[0, 1])
    assert holds(told.optimal_value, 0.5) and np.ptp(told.optimal_value) < 0.15
    del log["next_state"]
    found = claims_of(process, log, independent={"p": process.uniform}, return_range=[0, 1])
    assert holds(found.optimal_value, 0.5) and holds(found.policies["p"], 0.5)


def test_a_reset_after_a_cut_is_not_taken_for_its_next_state():
    process = Process([[[0, 1, 0]], [[0, 1, 0]]], [[[0]], [[0.5]]], [0.9, 0.1], 3)
    rng = np.random.default_rng(0)
    log = process.play(process.uniform, 2000, rng)
    log = {name: column[log["step"] < 2] for name, column in log.items()}
    assert (study_of(process, log).log.next_state == 1).all()
    log["next_state"][1::2] = rng.random(2000) < 0.1
    assert (study_of(process, log).log.next_state.reshape(-1, 2) == [1, 3]).all()


def test_an_ending_that_only_one_stage_forces_is_not_pooled():
    """Pooled with those of the other stages, it would hide that the way to state 1 pays."""
    transitions = [[[1, 0, 0], [0, 1, 0]], [[0, 0, 1], [0, 0, 1]]]
    process = Process(transitions, [[[0]], [[1]]], [1, 0], 3)
    available = np.ones(process.shape, bool)
    available[2, 1] = False
    log = process.play(process.uniform, 2000, np.random.default_rng(0))
    log["truncated"] |= (log["step"] == 1) & (log["next_state"] == 1)
    log = {name: x[(log["step"] < 2) | (log["state"] == 0)] for name, x in log.items()}
    assert holds(claims_of(process, log, available=available).optimal_value, 1.0)
    with pytest.raises(InputError, match="an action at all stages"):
        study_of(process, log, pooled_counts=True, available=available)
