"""Proposes plans for the check, from a model that may be wrong. No claim rests on it.

Each step draws the quotas from the model, runs the check, and takes its gradient. That moves θ and
the tests, and gives each cell a cost c/n for n samples, by which the samples are shared out.
"""

import math
from dataclasses import dataclass

import numpy as np

from phistar.solvers.evidence.batches import Sampler
from phistar.solvers.evidence.check import Check, CheckPlan, ReachTest
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.recursion import Recursion
from phistar.solvers.evidence.sensitivity import Gradient, add_gradient, soft_weight
from phistar.solvers.numerics.arrays import Floats

_NO_SLACK = 1e15  # θ of a test that needs no samples
_CREDIT_SHARE, _FREE_SLACKS = 0.4, 2.0  # credit is this share of a gap, beyond so many slacks
_TEST_DEVIATIONS = 3.5  # w is so far above a test's mean bound, as all tests must pass
_TEST_TURNS = 3  # a step looks at one test in so many


def rates(steps: int) -> Floats:
    """The weight of each step's trial in the running means."""
    return np.geomspace(0.5, 0.05, steps)


@dataclass
class _Test:
    stage: int
    state: int
    least: float  # w in the model
    theta: float
    mean: float  # of its bound
    variance: float = 0.0


class Planner:
    """π̂ and the credit come from `estimate`, and the trials from `model`."""

    def __init__(
        self,
        knowledge: Knowledge,
        model: Outcomes,
        delta: float,
        theta: float,
        random: np.random.Generator,
        estimate: Outcomes | None = None,
    ) -> None:
        self._knowledge, self._model, self._delta, self.theta = knowledge, model, delta, theta
        self.sampler, self.nats = Sampler(knowledge, model, random), -math.log(delta)
        self.row, shape = np.maximum(knowledge.cell_row, 0), knowledge.row.shape
        self._open = knowledge.cell_row >= 0
        self.cost, self._tests, self._turn = np.zeros(self.row.size), list[_Test](), 0
        first = (knowledge.row >= 0).argmax(axis=2)
        blank = CheckPlan(first, self._open.astype(np.float64), 1.0, np.zeros(shape))
        told = knowledge.given(estimate or model)
        best = Check(told, blank, delta).gap(model)[1][0]
        q = best.q[:-1].reshape(shape)
        self._gaps = np.where(q > -math.inf, best.value[:-1, :-1, None] - q, 0.0)
        self._plan = blank._replace(policy=q.argmax(axis=2))
        stages = zip(best.value, knowledge.possible, strict=True)
        self.spread = max(float(np.ptp(v[allowed])) for v, allowed in stages if allowed.any())
        self._least_theta = 0.0

    def parts(self) -> Floats:
        """By cell, its share of its row's samples."""
        root = np.sqrt(self.cost)
        root = (root + 1e-3 * root.mean() + 1e-150) * self._open
        return np.asarray(root / np.maximum(np.bincount(self.row, root), 1e-300)[self.row])

    def plan(self, visits: Floats) -> CheckPlan:
        """For these visits by row, which should nearly surely be made."""
        quota = np.floor(visits[self.row] * self.parts() + 1e-9)
        if self._knowledge.sigma:  # one reward that is not seen leaves the bound infinite
            quota = np.maximum(quota, self._open)
        if not self._tests:
            slacks = np.clip(self._gaps * self.theta / self.nats - _FREE_SLACKS, 0.0, _NO_SLACK)
            self._plan = self._plan._replace(credit=_CREDIT_SHARE * slacks)
        known, tests = self._knowledge.reach, map(self._proposed, self._tests)
        useful = tuple(test for test in tests if test.reach < known[test.stage, test.state])
        return self._plan._replace(quota=quota, theta=self.theta, tests=useful)

    def trial(self, plan: CheckPlan, rate: float) -> tuple[float, Floats]:
        """Its bound, and by cell the gain from one more sample. It moves θ and the tests."""
        check, samples = Check(self._knowledge, plan, self._delta), self.sampler.full(plan.quota)
        bound, (upper, loss, gap) = check.gap(samples)
        gradient, shape = Gradient(*np.zeros((2, self.row.size))), self._gaps.shape
        leaving = np.append(self._add(plan, gap, self._at_start(), gradient).repeat(shape[2]), 0.0)
        other = np.maximum(np.where(check.chosen, -math.inf, upper.q), -1e60)[:-1].reshape(shape)
        soft = soft_weight(np.minimum(plan.theta * (other.max(axis=2)[..., None] - other), 1e9))
        soft /= soft.sum(axis=2, keepdims=True)
        self._add(plan, upper, leaving * np.append(soft, 0.0), gradient)
        self._add(plan, loss, leaving * check.chosen, gradient)
        balanced = self._balanced(plan.theta, gradient.penalty.sum(), rate)
        self.theta = max(balanced, self._least_theta)
        if not self._knowledge.sigma:
            self._turn += 1
            for test in self._tests[self._turn % _TEST_TURNS :: _TEST_TURNS]:
                self._try_test(test, plan, check, samples, gradient, min(2 * rate, 0.5))
        return bound, gradient.gain

    def charge(self, gain: Floats, amount: Floats, rate: float) -> None:
        """Updates `cost`, from the gain at these samples by cell."""
        self.cost += rate * (gain * amount**2 / max(float(gain @ amount), 1e-300) - self.cost)

    def add_test(self, stage: int, state: int, check: Check) -> None:
        """Unless it could gain little. `check` is `exact_check`. Add the later stages first."""
        self._least_theta = 0.8 * self.theta  # tests fix the credit, whose price rises as θ falls
        low, high = 1e-3, float(self._knowledge.reach[stage, state])
        while high > 1.05 * low:  # the least w that passes, which lies between any w and its bound
            tried = math.sqrt(low * high)
            bound, _ = check.test(self._model, ReachTest(stage, state, tried, _NO_SLACK))
            low, high = (tried, min(high, bound)) if bound > tried else (max(low, bound), tried)
        if self._knowledge.sigma:
            self._tests.append(_Test(stage, state, 1.001 * high, _NO_SLACK, 0.0))
        elif (guess := 1.2 * high + 0.12) < 0.9:
            self._tests.append(_Test(stage, state, 1.1 * high, 3 * self.nats / guess, guess))

    def raise_tests(self, plan: CheckPlan, batches: list[Outcomes]) -> None:
        """Raises each w that these batches, which were really played, leave in doubt."""
        check = Check(self._knowledge, plan, self._delta)
        for test in self._tests:
            bounds = np.array([check.test(one, self._proposed(test))[0] for one in batches])
            safe = max(bounds.mean() + _TEST_DEVIATIONS * bounds.std(), 1.05 * bounds.max())
            test.least = max(test.least, safe - self.nats / test.theta)

    def exact_check(self) -> Check:
        """Of the present plan, had the model been known."""
        return Check(self._knowledge.given(self._model), self._plan, self._delta)

    def _proposed(self, test: _Test) -> ReachTest:
        seen = test.mean + _TEST_DEVIATIONS * math.sqrt(test.variance)
        reach = max(test.least + self.nats / test.theta, seen)
        return ReachTest(test.stage, test.state, reach, test.theta)

    def _try_test(
        self,
        test: _Test,
        plan: CheckPlan,
        check: Check,
        samples: Outcomes,
        gradient: Gradient,
        rate: float,
    ) -> None:
        """A lower bound in a test lets w fall, and with it the penalties at its node."""
        proposed = self._proposed(test)
        bound, found = check.test(samples, proposed)
        test.variance += rate * ((bound - test.mean) ** 2 - test.variance)
        test.mean += rate * (bound - test.mean)
        penalties = gradient.penalty[:-1].reshape(self._gaps.shape)[test.stage, test.state]
        if (weight := penalties.sum() / proposed.reach) > 1e-6:
            own = Gradient(*np.zeros((2, self.row.size)))
            self._add(plan, found, self._at_start(), own)
            test.theta = self._balanced(test.theta, own.penalty.sum(), rate)
            for total, part in zip(gradient, own, strict=True):
                total += _TEST_TURNS * weight * part

    def _balanced(self, theta: float, penalty: float, rate: float) -> float:
        """A step towards the θ at which the slack equals the penalties."""
        return float(theta * min(max(self.nats / theta / (penalty + 1e-300), 0.5), 2) ** (rate / 2))

    def _at_start(self) -> Floats:
        return np.append(np.zeros(self.row.size - 1), 1.0)

    def _add(
        self, plan: CheckPlan, found: Recursion, entering: Floats, gradient: Gradient
    ) -> Floats:
        return add_gradient(self._knowledge, self._model, plan.quota, found, entering, gradient)
