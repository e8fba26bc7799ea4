"""The best and worst mean of a value function over the ball KL(p̂, p) ≤ r.

With `top` the largest value that p̂ has seen and d = top − value, duality gives

    max p·value = top + min over t of  t·(1 − exp(Σ p̂·log(1 + d/t) − r)),

where top + t is at least the value of every state, seen or not. The minimum is at F(t) = r, with
F(t) = Σ p̂·log(1 + d/t) + log Σ p̂/(1 + d/t), which falls from infinity to 0. Every allowed t
gives an upper bound, so stopping early errs on the safe side.
"""

import math

from phistar.solvers.learners.records import Record, Records
from phistar.solvers.numerics.compiled import inlined, lean_kernel

_SMALLEST_T = 1e-12  # relative to the spread of the values, as is the error that it allows
_LAST_STEP = 1e-4  # in log t; the error of the result is about its square
_MAX_STEPS = 60


@inlined
def _signed_value(node: Record, sign: float) -> float:
    return float(node.upper if sign > 0 else -node.lower)


@lean_kernel
def extreme_mean(row: Record, edges: Records, nodes: Records, radius: float, sign: float) -> float:
    """The largest mean of a stage's upper values (sign 1), or the least of its lower ones (−1)."""
    unseen = _signed_value(nodes[nodes.size - 1], sign)
    if row.count == 0:
        return sign * unseen
    first, last = row.first, row.last
    top, bottom = -math.inf, math.inf
    for k in range(first, last):
        value = _signed_value(nodes[edges[k].successor], sign)
        top, bottom = max(top, value), min(bottom, value)
    spread = top - bottom
    floor = max(unseen - top, _SMALLEST_T * spread)
    if spread == 0:
        return sign * (top - floor * math.expm1(-radius))

    mean = square = 0.0
    for k in range(first, last):
        drop = (top - _signed_value(nodes[edges[k].successor], sign)) / spread
        mean += edges[k].count * row.share * drop
        square += edges[k].count * row.share * drop * drop
    # For a small ball F ≈ variance / 2(t + mean)², and always F ≤ spread² / 8t².
    low, high = floor, spread / math.sqrt(8 * radius)
    guess = math.sqrt(max(square - mean * mean, 0.0) / (2 * radius)) - mean
    t = max(floor, spread * guess, min(high, spread) * math.exp(-radius) / 8)
    floor_tried = False
    logs = 0.0
    for step_count in range(_MAX_STEPS + 1):
        logs = inverse = inverse_square = 0.0
        for k in range(first, last):
            chance = edges[k].count * row.share
            drop = top - _signed_value(nodes[edges[k].successor], sign)
            shrink = t / (t + drop)
            if drop > 0:
                logs += chance * math.log1p(drop / t)
            inverse += chance * shrink
            inverse_square += chance * shrink * shrink
        divergence = logs + math.log(inverse)
        fall = inverse_square / inverse - inverse  # −dF / d log t
        if divergence > radius:
            low = t
        else:
            high = t
        floor_tried |= t == floor
        if high <= low * (1 + _LAST_STEP) or step_count == _MAX_STEPS:
            break
        # Newton's step in log t, on the scale where F is nearly straight: F if large, else log F.
        step = (divergence - radius) / fall
        if 0 < divergence < 1 and radius < 1:
            step = math.log(divergence / radius) * divergence / fall
        if abs(step) < _LAST_STEP:
            break
        t *= math.exp(step)
        if t <= floor and low == floor and not floor_tried:
            t = floor
        elif not low < t < high:
            t = math.sqrt(low) * math.sqrt(high)
    return sign * (top - t * math.expm1(logs - radius))
