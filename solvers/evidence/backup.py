"""A lower bound on log F, where F = E Π (1 + a_i/u) over n samples and u ~ Gamma(n + 1).

n!·F is the integral over u > 0 of exp φ(u), with φ(u) = −u + Σ log(u + a_i). For any density q, its
logarithm is at least E_q φ plus the entropy of q. Here q is a Gamma density, so any mean and shape
give a true bound, and good ones a tight one. docs/upper-bounds.md has the inequalities.

`a` holds the distinct values of a_i ≥ 0, and `count` how often each occurs.
"""

import math

from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import lean_kernel
from phistar.solvers.numerics.machine import ROUNDOFF


@lean_kernel
def log_f(a: Floats, count: Floats, n: float) -> float:
    """For n ≥ 1. Where all a_i are large, q fits better if the integral starts at −min a."""
    least, slope, curvature = math.inf, -1.0, 0.0
    for j in range(a.size):
        least = min(least, a[j])
        slope += count[j] / a[j]
        curvature += count[j] / (a[j] * a[j])
    # Unless the peak of φ is well inside u > 0, the bound on the part below 0 is too coarse.
    if not (20 * least > n and slope > 1.25 * math.sqrt(curvature)):
        return max(0.0, _variational(a, count, n, 0.0))
    whole = least + _variational(a, count, n, least)
    # φ is under its tangent at 0. The small terms are for rounding.
    below = n * (1 + 1e-12) - math.log(slope * math.sqrt(2 * math.pi * n)) + 1e-3
    for j in range(a.size):
        below += count[j] * math.log(a[j] / n)
    return whole + math.log1p(-math.exp(below - whole)) if below < whole - 1 else 0.0


@lean_kernel
def peak(a: Floats, count: Floats, n: float, shift: float) -> tuple[float, float]:
    """The u at which u·exp φ(u) is largest, for a − shift, and its curvature there in log u."""
    u, curvature = n + 1 + shift, 1.0
    for j in range(a.size):
        u -= count[j] * a[j] / n
    u = max(u, 1.0)
    for _ in range(40):  # Newton's method on 1/total, which is concave
        total, curvature = 1 / u, 1 / (u * u)
        for j in range(a.size):
            inverse = 1 / (u + (a[j] - shift))
            total += count[j] * inverse
            curvature += count[j] * inverse * inverse
        if (total - 1) ** 2 < 1e-5 * curvature:
            break
        u = max(u + (total - 1) * total / curvature, 1.0)
    return u, max(u * u * curvature, 1.0)


@lean_kernel
def _variational(a: Floats, count: Floats, n: float, shift: float) -> float:
    mean, shape = peak(a, count, n, shift)
    variance, small = mean * mean / shape, 1 / shape
    entropy = 0.5 * math.log(variance / n) + 0.5 - small * (1 / 3 + small * (1 / 12 + small / 90))
    total, size = entropy - 1 / (12 * n) + n - mean, n + mean + shift + 50
    for j in range(a.size):
        # E log(u + a) is at least that of the Gamma law with the same mean and variance.
        level = mean + (a[j] - shift)
        spread = variance / (level * level)
        term = count[j] * (math.log(level / n) - spread * (0.5 + spread / 12))
        total, size = total + term, size + abs(term)
    return total - (a.size + 16) * ROUNDOFF * size
