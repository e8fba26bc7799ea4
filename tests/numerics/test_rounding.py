"""Brackets against exact fractions and 60 digits, at extreme probabilities and rewards."""

import math
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np
import pytest

from phistar import MDP
from phistar.solvers.flow.certificate import lower_bound, upper_bound
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.gaps import value_gaps
from phistar.solvers.mdp.log_visits import log_occupancy, log_reachability
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.digits import DOWN, UP, show
from phistar.solvers.numerics.logs import LogRange

H, S, A = 5, 3, 2
SIXTY = Context(prec=60)
exact = np.vectorize(Fraction, otypes=[object])


def ln(number):
    return SIXTY.ln(SIXTY.divide(number.numerator, number.denominator))


def holds(logs, numbers):
    ends = zip(logs.low, numbers, logs.high, strict=True)
    return all(Decimal(low) <= ln(number) <= Decimal(high) for low, number, high in ends)


class Extreme:
    """Every triple is live. Each stage can make one state far rarer than the one before."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.decades = [1, 12, 70, 150, 300][seed % 5]
        rare = np.triu(np.ones((S, S)), 1)[:, None] * rng.uniform(0, self.decades, (S, A, S))
        moves = rng.uniform(0.1, 1, (S, A, S)) * 10**-rare
        moves[0, :, 2] *= 10.0 ** -min(self.decades, 5)
        moves /= moves.sum(axis=2, keepdims=True) * (1 + 1e-7 * rng.random((S, A, 1)))
        start = 10.0 ** (-np.arange(S) * min(self.decades, 100.0))
        start /= start.sum()
        size, offset = rng.choice([1e-250, 1e-9, 1, 1e8, 1e250]), rng.choice([0, 1e9])
        rewards = size * (offset + rng.normal(size=(S, A)))
        self.mdp = MDP.from_arrays(moves, rewards=rewards, horizon=H, initial=start, zero_below=0)
        self.moves, self.rewards = self.normalised(moves), exact(rewards)
        self.start = self.normalised(start)

    def normalised(self, weights):
        return exact(weights) / exact(weights).sum(axis=-1, keepdims=True)

    def spread(self, decades):
        return 10 ** -self.rng.uniform(0, decades, (H, S, A))

    def visits(self, policy):
        visits, mass = [], self.start
        for h in range(H):
            visits.append(mass[:, None] * policy[h])
            mass = np.tensordot(visits[h], self.moves)
        return np.array(visits)

    def q(self, rewards):
        q = [rewards[-1]]
        for h in reversed(range(H - 1)):
            q.insert(0, rewards[h] + self.moves.dot(q[0].max(axis=1)))
        return np.array(q)

    def value(self, rewards):
        return self.start.dot(self.q(rewards)[0].max(axis=1))

    def reach(self):
        ones = np.eye(H * S, dtype=int).repeat(A, axis=1).reshape(-1, H, S, A)
        return np.array([self.value(one.astype(object)) for one in ones]).repeat(A)


@pytest.mark.parametrize("seed", range(15))
def test_the_certificates_hold_their_exact_values(seed):
    case = Extreme(seed)
    weights = case.spread(min(case.decades, 150)) * case.rng.choice([1e-150, 1, 1e150])
    policy, prices = case.spread(case.decades / 10), case.spread(case.decades)
    visits = case.visits(case.normalised(policy)).ravel()
    for proportional in (False, True)[: 1 + (not case.mdp.reachability.underflows)]:
        target = Target(weights.ravel(), proportional)
        wanted = exact(weights).ravel() * (case.reach() if proportional else 1)
        upper = upper_bound(case.mdp, target, policy.ravel())
        assert upper == math.inf or Fraction(upper) >= max(wanted / visits)
        proved = wanted.dot(exact(prices).ravel()) / case.value(exact(prices))
        lower = lower_bound(case.mdp, target, prices.ravel())
        assert Fraction(lower) <= proved
        if case.decades < 100:
            assert upper == pytest.approx(float(max(wanted / visits)), rel=1e-11, abs=0)
            assert lower == pytest.approx(float(proved), rel=1e-11, abs=0)


@pytest.mark.parametrize("rare", [7e-324, 3.3e-321, 1.1e-319, 2.7e-318])
@pytest.mark.parametrize("total", [1.3, 1.7])
def test_a_probability_near_underflow_has_an_absolute_error(rare, total):
    moves = [[[total, rare]], [[0, 1]]]
    mdp = MDP.from_arrays(moves, horizon=2, normalize=True, zero_below=0)
    target, prices = Target(np.array([1, 0, 1e-30])), np.array([0.0, 0, 1])
    value = Fraction(1e-30) * (Fraction(total) + Fraction(rare)) / Fraction(rare)
    assert Fraction(lower_bound(mdp, target, prices)) <= value


@pytest.mark.parametrize("seed", range(15))
def test_logarithms_hold_the_exact_reachability_and_visits(seed):
    case = Extreme(seed)
    policy = case.spread(case.decades)
    policy /= policy.sum(axis=2, keepdims=True)
    reach, visits = log_reachability(case.mdp), log_occupancy(case.mdp, policy.ravel())
    assert holds(reach, case.reach()) and (reach.high - reach.low).max() < 1e-9
    assert holds(visits, case.visits(exact(policy)).ravel())


@pytest.mark.parametrize("seed", range(30))
def test_gaps_are_within_their_stated_error(seed):
    case = Extreme(seed)
    q, found = case.q([case.rewards] * H), value_gaps(case.mdp)
    scale = max(1, case.rewards.max() - case.rewards.min())
    gaps = (q.max(axis=2, keepdims=True) - q).ravel() / scale
    assert ((found.scaled > 0) == (gaps > 0)).all()
    assert (abs(exact(found.scaled) - gaps) <= exact(found.error)).all()


def test_bracket_arithmetic_rounds_outwards():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        x, y = rng.uniform(1, 2, 2) * 2.0 ** rng.choice([-1070, -540, 0, 500], 2)
        error, one, other = 10 ** rng.uniform(-18, 0), Bracket(x, x), Bracket(y, y)
        x, y, share = Fraction(x), Fraction(y), Fraction(error)
        for found, low, high in (
            (one + other, x + y, x + y),
            (one * other, x * y, x * y),
            (one.widened(error), x * (1 - share), x * (1 + share)),
        ):
            assert Fraction(found.lower) <= low and high <= Fraction(found.upper)
    assert Bracket.of(10**400).upper == math.inf > Bracket.of(10**400).lower > 1e308


def test_sums_and_exponentials_of_logarithms_round_outwards():
    rng = np.random.default_rng(0)
    for _ in range(300):
        logs = rng.choice([-740, -0.7, 0, 700]) + rng.normal(size=2) * 10 ** rng.uniform(-9, 0)
        total, found = SIXTY.add(*(SIXTY.exp(Decimal(x)) for x in logs)), LogRange(logs, logs)
        (low,), (high,) = found.sums(np.zeros(1, np.int64))
        assert Decimal(low) <= SIXTY.ln(total) <= Decimal(high)
        assert Decimal(found.total().lower) <= total <= Decimal(found.total().upper)


def test_printed_ends_hold_the_number():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        number = float(rng.choice([-1, 1]) * 10 ** rng.uniform(-323, 308))
        digits = int(rng.integers(1, 18))
        assert float(show(number, DOWN, digits)) <= number <= float(show(number, UP, digits))
