"""Two upper bounds on a row's mean, from its distinct values and how often each was seen.

Each searches for one number, and is valid wherever the search stops. docs/logs.md derives both.
"""

import math

from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import inlined, lean_kernel

_MOST_STEPS = 20
_USUAL_NATS = 9.0  # what a row's bet ends up using; it only picks the bet


@lean_kernel
def largest_mean(value: Floats, weight: Floats, top: float, nats: float) -> float:
    """Over the p with n·KL(p̂ ‖ p) ≤ nats, where outcomes that were not seen reach up to `top`.

    For any t ≥ top − peak, it is at most peak + t − exp(Σ p̂·log(peak + t − value) − nats/n).
    """
    n, mean, variance, peak = _moments(value, weight)
    if n == 0 or nats == 0:
        return mean if n else top
    radius, least, drop = nats / n, max(top - peak, 0.0), peak - mean
    if not variance > 0:
        return peak - least * math.expm1(-radius)
    t = max(least, math.sqrt(variance / (2 * radius)) - drop, drop * math.exp(-radius), 1e-100)
    best = peak + least
    for _ in range(_MOST_STEPS):
        logs = inverse = square = 0.0
        for k in range(value.size):
            ratio, chance = (peak - value[k]) / t, weight[k] / n
            logs += chance * math.log1p(ratio)
            inverse += chance / (1 + ratio)
            square += chance / (1 + ratio) ** 2
        best = min(best, peak - t * math.expm1(logs - radius))
        # The best t has divergence = radius, and 1/√divergence is nearly linear in t.
        divergence = logs + math.log(inverse)
        step = 2 * divergence * (math.sqrt(divergence / radius) - 1) / (square / inverse - inverse)
        moved = max(least, t * (1 + step), t / 10)
        if not abs(moved - t) > 0.01 * t:
            break
        t = moved
    return best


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
