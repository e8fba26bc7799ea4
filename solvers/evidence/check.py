"""The check: what a plan's samples prove with probability 1−δ. docs/upper-bounds.md has the proof.

The plan must be fixed before its samples are drawn. Its bound has no slack: the values at single
nodes are no bounds, so nothing here may be clipped, and n is the quota and never the count so far.
"""

import math
from typing import NamedTuple

import numpy as np

from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.recursion import Recursion, back_up
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.machine import ROUNDOFF


class ReachTest(NamedTuple):
    """It lets a plan use w = `reach` at one node."""

    stage: int
    state: int
    reach: float
    theta: float


class CheckPlan(NamedTuple):
    """A policy gets the slack ρ·log(1/δ)/θ, where ρ is 1 plus the credit that it expects to
    collect. So w need only bound a node's visits over ρ, and the rows that only bad policies
    reach need few samples.
    """

    policy: Ints  # π̂, [h][s]: an available action wherever there is one
    quota: Floats  # by cell, in whole numbers
    theta: float
    credit: Floats | float = 0.0  # [h][s][a], at least 0. On π̂'s actions it counts as 0.
    tests: tuple[ReachTest, ...] = ()


def check(knowledge: Knowledge, plan: CheckPlan, samples: Outcomes, delta: float) -> float:
    """An upper bound on V* − V^π̂. `samples` is by cell, each within its quota."""
    made = Check(knowledge, plan, delta)
    return made.gap(samples)[0] if made.tests_pass(samples) else math.inf


class Check:
    """The parts of `check`. Each gives its bound, and the recursions for a planner to look at."""

    def __init__(self, knowledge: Knowledge, plan: CheckPlan, delta: float) -> None:
        self._knowledge, self._plan = knowledge, plan
        self._nats = -math.log(delta) * (1 + 1e-12)  # the excess is for the rounding of α
        chosen = plan.policy[..., None] == np.arange(knowledge.row.shape[2])
        available = knowledge.row >= 0
        assert ((chosen & available).any(axis=2) == available.any(axis=2)).all()
        credit, reach = np.where(chosen, 0.0, plan.credit), knowledge.reach.copy()
        for test in plan.tests:
            reach[test.stage, test.state] = test.reach
        self._reach = np.append(available / (1 / reach[..., None] + credit), 1.0)
        self._credit, self.chosen = np.append(credit, 0.0), np.append(chosen, True)
        self._never = np.full(reach.shape, -math.inf)

    def gap(self, samples: Outcomes) -> tuple[float, tuple[Recursion, ...]]:
        """It holds only if the tests pass. The recursions are U, −L and G."""
        theta, reach, chosen, never = self._plan.theta, self._reach, self.chosen, self._never
        # After they part, both policies may use a row of π̂. Gaussian noise then cancels.
        parted = reach if self._knowledge.sigma else reach * (1 + chosen)
        slack = self._nats / theta
        upper, upper_error = self._solved(samples, theta, parted, 1.0, slack, never)
        loss, loss_error = self._solved(samples, theta, parted * chosen, -1.0, 0.0, never)
        leaving = np.where(chosen, -math.inf, upper.q)[:-1].reshape(*never.shape, -1).max(axis=2)
        np.add(leaving, loss.value[:-1, :-1], out=leaving, where=leaving > -math.inf)
        gap, error = self._solved(samples, theta, reach * chosen, 0.0, 0.0, leaving)
        return float(gap.q[-1] + slack + upper_error + loss_error + error), (upper, loss, gap)

    def tests_pass(self, samples: Outcomes) -> bool:
        return all(self.test(samples, test)[0] <= test.reach for test in self._plan.tests)

    def test(self, samples: Outcomes, test: ReachTest) -> tuple[float, Recursion]:
        """U for the reward of being at the test's node, less the credit on the way."""
        slack, earlier = self._nats / test.theta, self._never[: test.stage]
        price = -max(test.reach - slack, 0.0)
        found, error = self._solved(samples, test.theta, self._reach, 0.0, price, earlier, test)
        return float(found.q[-1] + slack + error + 16 * ROUNDOFF), found

    def _solved(
        self,
        samples: Outcomes,
        theta: float,
        reach: Floats,
        sign: float,
        price: float,
        stop: Floats,
        goal: ReachTest | None = None,
    ) -> tuple[Recursion, float]:
        """With its rounding error, which adds up over stages: B moves no further than V does."""
        value, q = np.zeros((len(stop) + 1, stop.shape[1] + 1)), np.full(reach.size, -math.inf)
        if goal:
            value[goal.stage, goal.state] = 1.0
        found = Recursion(float(theta), reach, sign, price, self._credit, stop, value, q)
        scratch = np.empty((2, samples.state.size + 1))
        size = back_up(self._knowledge, self._plan.quota, samples, found, scratch) + bool(goal)
        return found, 16 * value.size * ROUNDOFF * size + abs(sign) * self._knowledge.error
