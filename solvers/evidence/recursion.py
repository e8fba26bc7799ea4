"""The backward recursion that every part of the check is an instance of.

    V_h(s) = max(stop, max over the actions with α > 0 of sign·r + price·credit + B(V_{h+1}; α))

B(V; α) = top − log(F)/α, where top is the largest value that an allowed outcome could have. An
observed reward is inside B. Where transitions are known, B is a mean, and α·σ²/2n for the noise.
"""

import math
from typing import NamedTuple

from phistar.solvers.evidence.backup import log_f
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.numerics.arrays import Bools, Floats, Ints
from phistar.solvers.numerics.compiled import inlined, lean_kernel


class Recursion(NamedTuple):
    theta: float
    reach: Floats  # by cell: α/θ
    sign: float
    price: float
    credit: Floats  # by cell
    stop: Floats  # [h][s], for as many stages as are backed up
    value: Floats  # [h][s], with the end. The caller sets the one stage more.
    q: Floats  # by cell, and -inf where α is 0. The last is the value at the start.


@lean_kernel
def back_up(
    knowledge: Knowledge, quota: Floats, samples: Outcomes, found: Recursion, scratch: Floats
) -> float:
    """Fills in `value` and `q`. Returns the size of the largest finite number that counted.

    `scratch` has two rows, each longer than any cell's samples.
    """
    _, reach, sign, price, credit, stop, value, q = found
    states, actions = knowledge.row.shape[1:]
    size = abs(sign) * max(-knowledge.reward_range[0], knowledge.reward_range[1])
    for h in range(len(stop) - 1, -1, -1):
        _write_backups(knowledge, quota, samples, found, scratch, h)
        prior = sign * knowledge.value_range[h, int(sign > 0)] if sign else math.inf
        for s in range(states):
            best = stop[h, s]
            for a in range(actions):
                cell = (h * states + s) * actions + a
                if reach[cell] > 0:
                    q[cell] += sign * knowledge.reward[h, s, a]
                    if quota[cell] == 0 and prior < math.inf:  # by the plan, and not by the data
                        q[cell] = prior
                    q[cell] = math.inf if math.isnan(q[cell]) else q[cell] + price * credit[cell]
                    best = max(best, q[cell])
            value[h, s] = best if best > -math.inf else 0.0
            size = max(size, abs(best)) if abs(best) < math.inf else size
    if knowledge.start.size:
        q[-1] = 0.0
        for s in range(states):
            q[-1] += knowledge.start[s] * value[0, s] if knowledge.start[s] else 0.0
    else:
        _write_backups(knowledge, quota, samples, found, scratch, -1)
    return size


@lean_kernel
def _write_backups(
    knowledge: Knowledge,
    quota: Floats,
    samples: Outcomes,
    found: Recursion,
    scratch: Floats,
    h: int,
) -> None:
    """B of the observed reward and the next value, at stage h, which is -1 for the start."""
    q, later = found.q, found.value[h + 1]
    (first, state, reward, count), support = samples, knowledge.support
    scale = found.sign * knowledge.weight[h] if h >= 0 else 0.0
    best_reward = max(scale * knowledge.reward_range[0], scale * knowledge.reward_range[1])
    highest = later[highest_allowed(later, knowledge.possible[h + 1])]
    begin, end = stage_cells(knowledge.row, h)
    a, times = scratch[0], scratch[1]
    for cell in range(begin, end):
        alpha = found.theta * found.reach[cell]
        if not alpha > 0:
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
                a[distinct], times[distinct] = alpha * below_top, count[k]
                distinct, seen = distinct + 1, seen + count[k]
        if knowledge.sigma:
            noise = scale * earned + alpha * (scale * knowledge.sigma) ** 2 / 2
            q[cell] = mean if scale == 0 else mean + noise / n if seen == n > 0 else math.inf
        elif distinct:
            a[distinct], times[distinct] = 0.0, n - seen  # at the top, or yet to come
            distinct += n > seen
            q[cell] = top - log_f(a[:distinct], times[:distinct], n) / alpha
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
