"""The check: what a plan's samples prove with probability 1−δ. docs/upper-bounds.md has the proof.

The plan must be fixed before its samples are drawn. Its bound has no slack: the values at single
nodes are no bounds, so nothing here may be clipped, and n is the quota and never the count so far.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from phistar.solvers.evidence.backup import log_f
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.numerics.arrays import Bools, Floats, Ints
from phistar.solvers.numerics.compiled import inlined, kernel
from phistar.solvers.numerics.machine import ROUNDOFF

Claim = Literal["gap", "optimal_value", "policy_loss"]  # V* − V^π̂, V*, or −V^π̂


class ReachTest(NamedTuple):
    """It lets a plan use W ≤ `reach` at one node."""

    stage: int
    state: int
    reach: float
    theta: float


class Plan(NamedTuple):
    policy: Ints  # π̂, [h][s]: an available action wherever there is one
    quota: Floats  # by cell, in whole numbers
    theta: float
    tests: tuple[ReachTest, ...] = ()
    claim: Claim = "gap"


class Recursion(NamedTuple):
    """V = max(stop, max over the actions with α > 0 of sign·reward + B(next V; α))."""

    alpha: Floats  # by cell
    sign: float
    stop: Floats  # [h][s], up to the last stage that is needed
    value: Floats  # [h][s], with one more stage and the end
    q: Floats  # by cell; -inf where α is 0. The last is the value at the start.


def check(knowledge: Knowledge, plan: Plan, samples: Outcomes, delta: float) -> float:
    """An upper bound on the plan's claim. `samples` is by cell, each within its quota."""
    for test in plan.tests:
        found = reach_recursion(knowledge, plan, samples, test)
        if not at_start(knowledge, [found], test.theta, delta) <= test.reach:
            return math.inf
    return at_start(knowledge, recursions(knowledge, plan, samples), plan.theta, delta)


def recursions(knowledge: Knowledge, plan: Plan, samples: Outcomes) -> list[Recursion]:
    """Those that the claim rests on, and last its own: for the gap U, −L and G."""
    alpha, theta = plan.theta * _reach(knowledge, plan), plan.theta
    chosen = plan.policy[..., None] == np.arange(alpha.shape[2])
    never = np.full(alpha.shape[:2], -math.inf)
    given = knowledge, plan.quota, samples, theta
    if plan.claim == "optimal_value":
        return [_recursion(*given, alpha, 1.0, never)]
    if plan.claim == "policy_loss":
        return [_recursion(*given, alpha * chosen, -1.0, never)]
    # After they part, both policies may use a row of π̂. Gaussian noise then cancels.
    parted = alpha if knowledge.sigma else alpha * (1 + chosen)
    upper = _recursion(*given, parted, 1.0, never)
    loss = _recursion(*given, parted * chosen, -1.0, never)
    other = np.where(chosen, -math.inf, upper.q[:-1].reshape(alpha.shape)).max(axis=2)
    leaving = np.add(other, loss.value[:-1, :-1], out=never.copy(), where=other > -math.inf)
    return [upper, loss, _recursion(*given, alpha * chosen, 0.0, leaving)]


def reach_recursion(
    knowledge: Knowledge, plan: Plan, samples: Outcomes, test: ReachTest
) -> Recursion:
    """U for the reward of being at the test's node."""
    alpha = test.theta * _reach(knowledge, plan)
    alpha[test.stage :] = 0.0
    stop = np.zeros((test.stage + 1, alpha.shape[1]))
    stop[test.stage, test.state] = 1.0
    free = knowledge._replace(value_range=np.tile([-math.inf, math.inf], (len(alpha), 1)))
    return _recursion(free, plan.quota, samples, test.theta, alpha, 0.0, stop)


def at_start(knowledge: Knowledge, found: list[Recursion], theta: float, delta: float) -> float:
    """The last one's bound. Errors add up over stages, as B moves no further than its values."""
    size = sum(float(np.abs(one.value[np.isfinite(one.value)]).max()) for one in found)
    rounding = len(knowledge.reach) * (knowledge.reach.shape[1] + 16) * ROUNDOFF * size
    error = 2 * knowledge.error * any(one.sign for one in found)
    return float(found[-1].q[-1] - math.log(delta) / theta * (1 + 1e-12) + rounding + error)


def _reach(knowledge: Knowledge, plan: Plan) -> Floats:
    """w by triple, and 0 where an action is not available."""
    reach = knowledge.reach.copy()
    for test in plan.tests:
        reach[test.stage, test.state] = test.reach
    return np.asarray(reach[..., None] * (knowledge.row >= 0))


def _recursion(
    knowledge: Knowledge,
    quota: Floats,
    samples: Outcomes,
    theta: float,
    alpha: Floats,
    sign: float,
    stop: Floats,
) -> Recursion:
    value = np.zeros((len(stop) + 1, stop.shape[1] + 1))
    q = np.full(quota.size, -math.inf)
    found = Recursion(np.append(alpha, theta), sign, stop, value, q)
    _back_up(knowledge, quota, samples, found)
    return found


@kernel
def _back_up(knowledge: Knowledge, quota: Floats, samples: Outcomes, found: Recursion) -> None:
    alpha, sign, stop, value, q = found
    states, actions = knowledge.row.shape[1:]
    for h in range(len(stop) - 1, -1, -1):
        _write_backups(knowledge, quota, samples, found, h)
        low, high = knowledge.value_range[h]
        prior = high if sign > 0 else -low if sign < 0 else high - low
        for s in range(states):
            best = stop[h, s]
            for a in range(actions):
                cell = (h * states + s) * actions + a
                if alpha[cell] > 0:
                    q[cell] += sign * knowledge.reward[h, s, a]
                    if quota[cell] == 0 and prior < math.inf:  # by the plan, and not by the data
                        q[cell] = prior
                    best = max(best, q[cell])
            value[h, s] = best if best > -math.inf else 0.0
    if knowledge.start.size:
        q[-1] = 0.0
        for s in range(states):
            q[-1] += knowledge.start[s] * value[0, s] if knowledge.start[s] else 0.0
    else:
        _write_backups(knowledge, quota, samples, found, -1)


@kernel
def _write_backups(
    knowledge: Knowledge, quota: Floats, samples: Outcomes, found: Recursion, h: int
) -> None:
    """B of the observed reward and the next value, at stage h, which is -1 for the start."""
    alpha, q, later = found.alpha, found.q, found.value[h + 1]
    (first, state, reward, count), support = samples, knowledge.support
    scale = found.sign * knowledge.weight[h] if h >= 0 else 0.0
    best_reward = max(scale * knowledge.reward_range[0], scale * knowledge.reward_range[1])
    highest = later[highest_allowed(later, knowledge.possible[h + 1])]
    begin, end = stage_cells(knowledge.row, h)
    a, times = np.empty((2, first[end] - first[begin] + 1))
    for cell in range(begin, end):
        if not alpha[cell] > 0:
            continue
        top = highest if support.first[cell] == support.first[cell + 1] else -math.inf
        mean = seen = earned = 0.0
        for k in range(support.first[cell], support.first[cell + 1]):
            top = max(top, later[support.state[k]])
            mean += support.weight[k] * later[support.state[k]]
        top, n, distinct = top + best_reward, quota[cell], 0
        for k in range(first[cell], first[cell + 1]):
            below_top = top - (scale * reward[k] + later[state[k]])
            earned += count[k] * reward[k]
            if count[k] > 0 and (below_top > 0 or knowledge.sigma):
                a[distinct], times[distinct] = alpha[cell] * below_top, count[k]
                distinct, seen = distinct + 1, seen + count[k]
        if knowledge.sigma:
            noise = scale * earned + alpha[cell] * (scale * knowledge.sigma) ** 2 / 2
            q[cell] = mean if scale == 0 else mean + noise / n if seen == n > 0 else math.inf
        elif distinct:
            a[distinct], times[distinct] = 0.0, n - seen  # at the top, or yet to come
            distinct += n > seen
            q[cell] = top - log_f(a[:distinct], times[:distinct], n) / alpha[cell]
        else:
            q[cell] = top


@inlined
def stage_cells(row: Ints, h: int) -> tuple[int, int]:
    width = row.shape[1] * row.shape[2]
    return (h * width, (h + 1) * width) if h >= 0 else (row.size, row.size + 1)


@inlined
def highest_allowed(values: Floats, allowed: Bools) -> int:
    """The end if nothing else is allowed."""
    best = -1
    for s in range(values.size):
        if allowed[s] and (best < 0 or values[s] > values[best]):
            best = s
    return best
