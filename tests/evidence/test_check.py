"""The check's theorem, by listing every sample of tiny MDPs.

The moment is E exp((θ/ρ)·(gap + (ρ−1)·slack − G)), where the check reports G + slack. It is at
most 1, and Markov's inequality does the rest.
"""

import itertools
import math

import numpy as np
import pytest

from phistar.solvers.evidence.check import Check, CheckPlan, ReachTest, check
from phistar.solvers.evidence.knowledge import Knowledge
from tests.evidence.support import Tiny

DELTA = 0.2
NATS = -math.log(DELTA)
SETTINGS = [
    "known",
    "range",
    "start",
    "ends",
    "support",
    "credit",
    "zeros",
    "credit zeros",
    "range ends credit",
    "range start support zeros",
]


def random_case(seed, setting):
    """Two states and actions, with the least w that the theorem allows."""
    random, has = np.random.default_rng(seed), set(setting.split())
    observed = "range" in has
    horizon, starts = 2 if observed or "start" in has else 3, 1 + ("start" in has)

    def row(paid):
        states = random.choice(2 + ("ends" in has), 2, replace="support" in has)
        rewards = random.choice([-0.5, 0.2, 1.0], 2) * paid
        chance = random.choice([0.03, 0.3, 0.5])
        return list(zip(states.tolist(), rewards, (chance, 1 - chance), strict=True))

    cells = [x for x in np.ndindex(horizon, 2, 2) if x[0] or x[1] < starts]
    known = np.zeros((horizon, 2, 2)) if observed else random.uniform(-1, 1, (horizon, 2, 2))
    start = [(0, 0, 0.3), (1, 0, 0.7)] if "start" in has else [(0, 0, 1.0)]
    mdp = Tiny({x: row(observed) for x in cells}, start, known, 0.8)
    policy = random.integers(2, size=(horizon, 2)) * mdp.available.any(axis=2)
    credit = random.choice([0, 0.5, 4], known.shape) * ("credit" in has)
    credit *= policy[..., None] != np.arange(2)
    quota = random.choice([1, 1, 2] + [0] * ("zeros" in has), known.shape) * mdp.available
    quota[-1] *= observed
    knowledge = told(mdp, observed, "start" not in has, credit)
    knowledge.possible[:, -1] = "ends" in has
    if "support" in has:
        knowledge = knowledge._replace(support=mdp.model())
    if "zeros" in has:
        q = np.array([mdp.q(each)[0] for each in mdp.policies()])
        ends = np.nanmin(q, axis=(0, 2, 3)), np.nanmax(q, axis=(0, 2, 3))
        knowledge = knowledge._replace(value_range=np.column_stack(ends))
    quota = np.append(quota, 2.0 * ("start" in has))
    return mdp, knowledge, CheckPlan(policy, quota, random.choice([0.1, 0.5, 2, 8]), credit)


def told(mdp, observed=False, start=True, credit=0.0):
    rewards = {"reward_range": (-0.5, 1.0)} if observed else {"rewards": mdp.known}
    knowledge = Knowledge.declared(mdp.available, discount=mdp.discount, **rewards)
    knowledge.possible[:, -1] = False
    knowledge = knowledge._replace(reach=mdp.least_reach(credit))
    return knowledge._replace(start=mdp.start_chances()) if start else knowledge


def truth(mdp, knowledge, plan):
    """The gap, and ρ. A cell that takes the end of `value_range` hides all later credit."""
    best, shape = max(mdp.policies(), key=mdp.value), mdp.known.shape
    stops = (plan.quota[:-1] == 0).reshape(shape) & np.isfinite(knowledge.value_range).all()
    earned = mdp.credit_earned(best, plan.policy, plan.credit + np.zeros(shape), stops)
    return mdp.value(best) - mdp.value(plan.policy), 1 + earned


def moment(mdp, knowledge, plan, samples=None):
    (gap, rho), made = truth(mdp, knowledge, plan), Check(knowledge, plan, DELTA)
    return sum(
        chance * math.exp(plan.theta / rho * (gap - made.gap(each)[0]) + NATS)
        for each, chance in samples or mdp.all_samples(plan.quota)
    )


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_moment_is_at_most_1(setting):
    moments = [moment(*random_case(seed, setting)) for seed in range(20)]
    assert 0.7 < max(moments) <= 1


def jump(chance=0.3):
    """π̂ stays in state 0. The other action may jump to state 1, which pays."""
    rows = {(0, 0, 0): [(0, 0, 1.0)], (0, 0, 1): [(1, 0, chance), (0, 0, 1 - chance)]}
    rows |= {(1, s, 0): [(0, 0, 1.0)] for s in (0, 1)}
    known = np.zeros((2, 2, 2))
    known[1, 1] = 1
    return Tiny(rows, [(0, 0, 1.0)], known)


def merge():
    """The policies part at once, and then share a row, whose noise adds up in their gap."""
    rows = {(0, 0, a): [(0, 0, 1.0)] for a in (0, 1)} | {(1, 0, 0): [(1, 0, 0.3), (0, 0, 0.7)]}
    rows |= {(2, s, a): [(0, 0, 1.0)] for s, a in [(0, 0), (1, 0), (1, 1)]}
    known = np.zeros((3, 2, 2))
    known[0, 0, 1], known[2, 1] = 1, (-1, 1)
    return Tiny(rows, [(0, 0, 1.0)], known)


def late_mistake():
    """The policies part only after a shared row, so G's own backup carries all of the noise."""
    mdp = jump()
    mdp.rows[0, 0, 0], mdp.rows[1, 1, 1] = mdp.rows.pop((0, 0, 1)), [(0, 0, 1.0)]
    mdp.known[1, 1, 0] = 0
    return mdp


def even_plan(mdp, n, theta, credit=0.0):
    quota = np.append(mdp.available * float(n), 0.0)
    return CheckPlan(np.zeros(mdp.known.shape[:2], int), quota, theta, credit)


@pytest.mark.parametrize(
    ("mdp", "theta", "credit"),
    [(jump(), 20, 0), (jump(), 80, 3), (merge(), 5, 0), (late_mistake(), 20, 0)],
    ids=["jump", "jump with credit", "merge", "late mistake"],
)
def test_no_smaller_exponent_would_do(mdp, theta, credit):
    credit = np.zeros(mdp.known.shape) + np.array([0, credit])
    knowledge, plan = told(mdp), even_plan(mdp, 100, theta, credit)
    knowledge = knowledge._replace(reach=np.ones(knowledge.reach.shape), support=mdp.model())
    assert 0.85 < moment(mdp, knowledge, plan) <= 1
    assert moment(mdp, knowledge._replace(reach=0.7 * knowledge.reach), plan) > 1


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_sample_that_is_yet_to_come_only_raises_the_bound(setting):
    """But for the looseness of log F, which is under 0.15/α a stage and recursion."""
    for seed in range(6):
        mdp, knowledge, plan = random_case(seed, setting)
        random, model = np.random.default_rng(seed), mdp.model()
        knowledge = knowledge._replace(reach=np.ones(knowledge.reach.shape))
        plan = plan._replace(quota=40 * plan.quota, theta=30.0)
        chances = [[p for *_, p in row] for row in mdp.cells]
        drawn = [
            random.multinomial(n, p)
            for n, p in zip(plan.quota.astype(int), chances, strict=True)
            if p
        ]
        count = np.concatenate(drawn) * 1.0
        bounds = [
            check(knowledge, plan, model._replace(weight=np.floor(count * part)), DELTA)
            for part in (1, 0.8, 0.4, 0)
        ]
        assert min(np.diff(bounds)) > -0.15 / plan.theta
        assert bounds[-1] >= truth(mdp, knowledge, plan)[0]


def test_a_quota_of_0_takes_the_end_of_the_value_range_and_a_missing_sample_does_not():
    mdp = jump()
    knowledge = told(mdp)._replace(value_range=np.array([[0, 0.3], [0, 1]]))
    none = mdp.model()._replace(weight=0 * mdp.model().weight)
    for n, top in (0, 0.3), (5, 1):
        assert check(knowledge, even_plan(mdp, n, 50), none, DELTA) == pytest.approx(
            top + NATS / 50
        )


def gaussian_moment(mdp, knowledge, plan, points):
    """By Gauss-Hermite quadrature over each row's mean reward."""
    model = mdp.model()
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    noisy, samples = np.flatnonzero(plan.quota), []
    for picked in map(list, itertools.product(range(points), repeat=noisy.size)):
        noise = np.zeros(plan.quota.size)
        noise[noisy] = nodes[picked] * knowledge.sigma / np.sqrt(plan.quota[noisy])
        counts = model.weight * plan.quota[model.row]
        seen = model._replace(reward=model.reward + noise[model.row], weight=counts)
        samples.append((seen, np.prod(weights[picked] / weights.sum())))
    return moment(mdp, knowledge, plan, samples)


def gaussian(rows, discount=1.0, credit=0.0):
    shape = np.max(list(rows), axis=0) + 1
    mdp = Tiny(rows, [(0, 0, 1.0)], np.zeros(shape), discount)
    return mdp, told(mdp, True, credit=credit)._replace(support=mdp.model(), sigma=1.5)


@pytest.mark.parametrize("credit", [0.0, 2.0])
def test_two_gaussian_arms_by_closed_form(credit):
    """The better arm's term is exactly 1. π̂'s has the exponent θ/ρ, where its α is θ."""
    mdp, knowledge = gaussian({(0, 0, 0): [(0, 0.0, 1.0)], (0, 0, 1): [(0, 50.0, 1.0)]})
    plan, rho = even_plan(mdp, 4, 1.0, np.array([0, credit])), 1 + credit
    expected = math.exp(1.5**2 / (2 * 4) * (1 / rho**2 - 1 / rho))
    assert gaussian_moment(mdp, knowledge, plan, 12) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("credit", [0.0, 2.0])
@pytest.mark.parametrize("chances", [(1, 0.125), (0.125, 1), (0.5, 0.5), (0.25, 0.75)])
def test_gaussian_rows_that_both_policies_use_need_no_factor_2(chances, credit):
    rows = {(0, 0, a): [(0, 30 * a, p), (1, 30 * a, 1 - p)] for a, p in enumerate(chances)}
    rows = {x: [each for each in row if each[2]] for x, row in rows.items()}
    rows[1, 0, 0] = [(0, 0.3, 1.0)]
    credit = np.array([0, credit])
    mdp, knowledge = gaussian(rows, 0.9, credit)
    plan = even_plan(mdp, 8, 2.0, credit)
    assert 0.6 < gaussian_moment(mdp, knowledge, plan, 6) <= 1
    short = mdp.model()._replace(weight=7 * mdp.model().weight)
    assert check(knowledge, plan, short, DELTA) == math.inf


@pytest.mark.parametrize("credit", [0.0, 3.0])
def test_a_w_that_is_too_small_passes_its_test_at_most_with_probability_delta(credit):
    def chance_of_passing(mdp, reach):
        knowledge = told(mdp)._replace(support=mdp.model())
        test = ReachTest(1, 1, reach, 930 * (1 + credit))
        plan = even_plan(mdp, 1000, 1.0, np.array([0, credit]))._replace(tests=(test,))
        samples = mdp.all_samples(plan.quota)
        return sum(p for each, p in samples if check(knowledge, plan, each, DELTA) < math.inf)

    chances = np.geomspace(0.0015, 0.02, 12)
    wrongly = [chance_of_passing(jump(p), 0.9999 * p / (1 + credit)) for p in [0.0018, *chances]]
    assert 0.8 * DELTA < max(wrongly) <= DELTA
    assert chance_of_passing(jump(0.002), 0.02 / (1 + credit)) > 0.99


@pytest.mark.parametrize("setting", ["known", "credit", "ends credit", "start credit"])
def test_the_tests_of_random_mdps_seldom_pass_a_w_that_is_too_small(setting):
    for seed in range(4):
        mdp, knowledge, plan = random_case(seed, setting)
        stage = len(plan.policy) - 1
        reach = 0.999 * knowledge.reach[stage, seed % 2]
        test = ReachTest(stage, seed % 2, reach, 4 * NATS / reach)
        made = Check(knowledge, plan._replace(tests=(test,)), DELTA)
        assert sum(p for each, p in mdp.all_samples(plan.quota) if made.tests_pass(each)) <= DELTA
