"""Two upper bounds on a row's mean, from its distinct values and how often each was seen.

Each searches for one number, and is valid wherever the search stops. docs/logs.md uses both.
"""

import math

from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import inlined, lean_kernel

_MOST_STEPS = 60
_SMALLEST_T = 1e-12  # relative to the spread of the values, as is the error that it allows
_USUAL_NATS = 9.0  # what a row's bet ends up using; it only picks the bet


@lean_kernel
def largest_mean(
    value: Floats, count: Floats, top: float, radius: float, last_step: float
) -> float:
    """Over the p with KL(p̂ ‖ p) ≤ radius, where outcomes that were not seen reach up to `top`.

    With d = peak − value, duality bounds it by peak + t·(1 − exp(Σ p̂·log(1 + d/t) − radius)), for
    any t ≥ top − peak. That is exact where F(t) = Σ p̂·log(1 + d/t) + log Σ p̂/(1 + d/t), which falls
    from infinity to 0, is the radius. The error is about the square of the last step in log t.
    """
    n, mean, variance, peak = _moments(value, count)
    if n == 0 or radius == 0:
        return mean if n else top
    spread, share = peak - min(value), 1 / n
    floor = max(top - peak, _SMALLEST_T * spread)
    if spread == 0:
        return peak - floor * math.expm1(-radius)
    # For a small ball F ≈ variance / 2(t + peak − mean)², and always F ≤ spread² / 8t².
    low, high = floor, spread / math.sqrt(8 * radius)
    guess = math.sqrt(variance / (2 * radius)) - (peak - mean)
    t, floor_tried = max(floor, guess, min(high, spread) * math.exp(-radius) / 8), False
    for steps in range(_MOST_STEPS + 1):
        logs = inverse = square = 0.0
        for k in range(value.size):
            chance, drop = count[k] * share, peak - value[k]
            shrink = t / (t + drop)
            if drop > 0:
                logs += chance * math.log1p(drop / t)
            inverse += chance * shrink
            square += chance * shrink * shrink
        divergence, fall = logs + math.log(inverse), square / inverse - inverse  # F, −dF / d log t
        low, high = (t, high) if divergence > radius else (low, t)
        floor_tried |= t == floor
        # Newton's step in log t, on the scale where F is nearly straight: F if large, else log F.
        step = (divergence - radius) / fall
        if 0 < divergence < 1 and radius < 1:
            step = math.log(divergence / radius) * divergence / fall
        if abs(step) < last_step or high <= low * (1 + last_step) or steps == _MOST_STEPS:
            break
        t *= math.exp(step)
        if t <= floor and low == floor and not floor_tried:
            t = floor
        elif not low < t < high:
            t = math.sqrt(low) * math.sqrt(high)
    return peak - t * math.expm1(logs - radius)


@lean_kernel
def betting_mean(
    value: Floats, weight: Floats, low: float, high: float, ceiling: float, price: float
) -> float:
    """At least the largest m − price·E(m) with m ≤ ceiling, for values in [low, high], where
    E(m) = Σ_k Π (1 + (m − value)/t_k) / ((k + 1)(k + 2)), and t_k = 2^k·(high − low)."""
    n, mean, variance, peak = _moments(value, weight)
    if n < 2 or not (high > low and ceiling > mean):
        return ceiling
    wanted = math.sqrt(n * variance / (2 * _USUAL_NATS)) / (high - low)
    k = math.floor(math.log2(max(wanted, 1.0)) + 0.4)  # one term of E is enough
    t, log_price = (high - low) * 2.0**k, math.log(price / ((k + 1) * (k + 2)))
    best, m = ceiling, ceiling
    for _ in range(_MOST_STEPS):
        logs, inverse, square = log_price, 0.0, 0.0
        for j in range(value.size):
            logs += weight[j] * math.log1p((m - value[j]) / t)
            inverse += weight[j] / (t + m - value[j])
            square += weight[j] / (t + m - value[j]) ** 2
        cost, log_slope = math.exp(min(logs, 700.0)), logs + math.log(inverse)
        if log_slope < 1:  # E is convex, so it is above its tangent
            slope = 1 - cost * inverse
            tangent = m - cost + max(slope * (ceiling - m), slope * (low - m))
            best = min(best, max(tangent, low))
        if abs(log_slope) < 1e-6 or (log_slope < 0 and m == ceiling):
            break
        m = min(max(m - log_slope / (inverse - square / inverse), (m + peak - t) / 2), ceiling)
    return best


@inlined
def _moments(value: Floats, weight: Floats) -> tuple[float, float, float, float]:
    """Count, mean, variance and maximum."""
    n, drop, square, peak = 0.0, 0.0, 0.0, -math.inf
    for k in range(value.size):
        n, peak = n + weight[k], max(peak, value[k])
    for k in range(value.size):
        drop += weight[k] * (peak - value[k]) / n
    for k in range(value.size):
        square += weight[k] * (peak - value[k] - drop) ** 2 / n
    return n, peak - drop, square, peak
