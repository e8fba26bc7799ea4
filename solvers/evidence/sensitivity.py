"""The gradient of a recursion's bound in the quotas, by one forward pass. Only the planner uses it.

The derivative of a backup in the next values is the law that is worst for it: p tilted towards
them, with some mass on the ceiling. Below about α·(top − V) samples a backup rises steeply, and
above that hardly at all. So slopes are taken over a wide step, and maxima are softened with a heavy
tail: the design must see such a rise before it gets there.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from phistar.solvers.evidence.backup import log_f, peak
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.recursion import Recursion, highest_allowed, stage_cells
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import inlined, kernel

_STEP = 1.5  # a slope is taken from n over this to n times this
_MISSING = 0.1  # outcomes that a quota is taken to lack
_VARIANCE_COST = 2.0  # in units of θ: nearly all trials must pass, so the bound's spread counts


class Gradient(NamedTuple):
    """By cell. Each pass adds to it."""

    gain: Floats  # how much one more sample lowers the bound
    penalty: Floats  # the bound's derivative in log α


def soft_weight(shortfall: Any) -> Any:
    """Of an entry that is this far below a maximum, in units of 1/θ."""
    return 1 / ((1 + shortfall) * (1 + shortfall) * (1 + shortfall))


_soft_weight = inlined(soft_weight)


@kernel
def add_gradient(
    knowledge: Knowledge,
    model: Outcomes,
    quota: Floats,
    found: Recursion,
    entering: Floats,
    gradient: Gradient,
) -> Floats:
    """`entering` is the derivative in each q, and is used up. Returns that in each `stop`."""
    theta, _, _, _, _, stop, value, q = found
    states, actions = knowledge.row.shape[1:]
    stopped, mass, soft = np.zeros(stop.shape), np.zeros(states + 1), np.empty(actions)
    contested = np.zeros(q.size)
    for h in range(-1, len(stop)):
        for s in range(states if h >= 0 else 0):
            first = (h * states + s) * actions
            total = leaving = _soft_weight(theta * (value[h, s] - stop[h, s]))
            for a in range(actions):
                soft[a] = _soft_weight(theta * (value[h, s] - q[first + a]))
                total += soft[a]
            if total > 0:
                stopped[h, s] = mass[s] * leaving / total
                for a in range(actions):
                    entering[first + a] += mass[s] * soft[a] / total
                    contested[first + a] = entering[first + a] * (1 - soft[a] / total)
        mass = _through_backups(knowledge, model, quota, found, entering, contested, gradient, h)
    return stopped


@kernel
def _through_backups(
    knowledge: Knowledge,
    model: Outcomes,
    quota: Floats,
    found: Recursion,
    entering: Floats,
    contested: Floats,
    gradient: Gradient,
    h: int,
) -> Floats:
    """Adds the gradient of stage h. Returns the derivative in the next values."""
    (first, state, reward, chance), support = model, knowledge.support
    later, allowed, theta = found.value[h + 1], knowledge.possible[h + 1], found.theta
    scale = found.sign * knowledge.weight[h] if h >= 0 else 0.0
    best_reward = max(scale * knowledge.reward_range[0], scale * knowledge.reward_range[1])
    exact = knowledge.sigma > 0 or (h < 0 and knowledge.start.size > 0)
    highest, (begin, end) = later[highest_allowed(later, allowed)], stage_cells(knowledge.row, h)
    a, times = np.empty((2, first[end] - first[begin] + 1))
    mass, ceiling = np.zeros(later.size), 0.0
    for cell in range(begin, end):
        own, n, alpha = entering[cell], max(quota[cell], 1.0), theta * found.reach[cell]
        offset, size = first[cell], first[cell + 1] - first[cell]
        if not (own > 1e-9 and alpha > 0 and size):
            continue
        top, top_state = highest, -1
        for k in range(support.first[cell], support.first[cell + 1]):
            if top_state < 0 or later[support.state[k]] > top:
                top, top_state = later[support.state[k]], support.state[k]
        mean = square = u = 0.0
        for j in range(size):
            depth = top + best_reward - scale * reward[offset + j] - later[state[offset + j]]
            a[j], times[j] = alpha * max(depth, 0.0), chance[offset + j] * n
            mean, square = mean + chance[offset + j] * depth, square + chance[offset + j] * depth**2
        variance = ((scale * knowledge.sigma) ** 2 if exact else max(square - mean**2, 0.0)) / n
        penalty, left = alpha * variance / 2, own
        if not exact:
            u = peak(a[:size], times[:size], n, 0.0)[0] - 0.999
            slope = _slope(a[:size], times[:size], n)
            penalty = slope / alpha + _MISSING * mean / (n + alpha * mean)
        for j in range(size):
            moved = min(left, own * chance[offset + j] * (1.0 if exact else n / (u + a[j])))
            mass[state[offset + j]], left = mass[state[offset + j]] + moved, left - moved
        if top_state < 0:
            ceiling += left
        else:
            mass[top_state] += left
        # Noise spreads the bound, and raises the mean of a maximum that is close.
        noise = _VARIANCE_COST * theta * own**2 * variance + 0.5 * contested[cell] * variance**0.5
        gradient.gain[cell] += (own * penalty + noise) / n
        gradient.penalty[cell] += own * penalty * (quota[cell] > 0)
    total = 1e-300
    for s in range(later.size):
        total += _soft_weight(theta * (highest - later[s])) if allowed[s] else 0.0
    for s in range(later.size):
        mass[s] += ceiling / total * _soft_weight(theta * (highest - later[s])) if allowed[s] else 0
    return mass


@inlined
def _slope(a: Floats, times: Floats, n: float) -> float:
    """Of log F in log n. It overwrites `times`."""
    for j in range(a.size):
        times[j] /= _STEP
    before = log_f(a, times, n / _STEP)
    for j in range(a.size):
        times[j] *= _STEP * _STEP
    return max(log_f(a, times, n * _STEP) - before, 0.0) / (2 * math.log(_STEP))
