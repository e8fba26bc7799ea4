"""One iteration of Mehrotra's predictor-corrector, for min c·x with A·x = b and x ≥ 0.

The dual slacks are z = c − Aᵀ·y. Each Newton direction solves

    A·(x + dx) = b,    Aᵀ·dy + dz = c − Aᵀ·y − z,    z·dx + x·dz = the change wanted of x·z

by the normal equations A·(x/z)·Aᵀ. Gondzio's correctors then lengthen the step.
"""

from typing import NamedTuple

from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.cholesky.numeric import Factor, solve
from phistar.solvers.numerics.columns import add_product, write_transposed_product
from phistar.solvers.numerics.compiled import lean_kernel

_CENTRING_POWER = 5  # Mehrotra has 3; this takes fewer iterations on flows
_LONG_STEP = 0.9  # needs no corrector
_USEFUL_GAIN = 0.03  # in the sum of both step lengths, for which another corrector is tried
_LOW, _HIGH = 0.3, 3.0  # a corrector keeps each x·z within these multiples of their target


class Point(NamedTuple):
    """An iterate or a direction."""

    x: Floats
    z: Floats


class Iterate(NamedTuple):
    point: Point
    b: Floats  # by slot of the factor
    residual: Floats  # c − Aᵀ·y − z, which is all that matters of y
    weight: Floats  # x/z
    change: Floats  # wanted of x·z, over z
    direction: Point  # this and the next are working space
    trial: Point


@lean_kernel
def mehrotra_step(factor: Factor, iterate: Iterate, gap: float, correctors: int) -> float:
    """Move the iterate, whose normal equations are factored. Takes and returns its gap Σ x·z."""
    (x, z), _, residual, weight, change, direction, trial = iterate

    # The predictor aims at x·z = 0.
    for j in range(x.size):
        change[j] = -x[j]
    primal, dual = _newton_direction(factor, iterate, direction)
    (dx, dz), affine_gap = direction, 0.0
    for j in range(x.size):
        affine_gap += (x[j] + min(primal, 1.0) * dx[j]) * (z[j] + min(dual, 1.0) * dz[j])

    # The corrector aims at the central path, and allows for the predictor's second-order term.
    target = (affine_gap / gap) ** _CENTRING_POWER * gap / x.size
    for j in range(x.size):
        change[j] += (target - dx[j] * dz[j]) / z[j]
    primal, dual = _newton_direction(factor, iterate, direction)

    # Each of Gondzio's correctors pulls back the products that would stray on a longer step.
    for _ in range(correctors):
        if min(primal, dual) > _LONG_STEP:
            break
        (dx, dz), far_x, far_z = direction, min(1.0, 2 * primal + 0.25), min(1.0, 2 * dual + 0.25)
        for j in range(x.size):
            product = (x[j] + far_x * dx[j]) * (z[j] + far_z * dz[j])
            wanted = min(max(product, _LOW * target), _HIGH * target)
            change[j] += max(wanted - product, -_HIGH * target) / z[j]
        new_primal, new_dual = _newton_direction(factor, iterate, trial)
        gain = min(new_primal, 1.0) + min(new_dual, 1.0) - min(primal, 1.0) - min(dual, 1.0)
        if gain > 0:
            direction, trial, primal, dual = trial, direction, new_primal, new_dual
        if not gain > _USEFUL_GAIN:
            break

    # The step stops short of the boundary, by less as the steps near 1.
    fraction = max(0.92, 0.5 + 0.5 * min(primal, dual, 0.998))
    primal, dual = min(1.0, fraction * primal), min(1.0, fraction * dual)
    (dx, dz), gap = direction, 0.0
    for j in range(x.size):
        new_x, new_z = x[j] + primal * dx[j], z[j] + dual * dz[j]
        x[j], z[j], gap = new_x, new_z, gap + new_x * new_z
    for j in range(x.size):
        weight[j], residual[j] = x[j] / z[j], residual[j] * (1 - dual)
    return gap


@lean_kernel
def _newton_direction(factor: Factor, iterate: Iterate, direction: Point) -> tuple[float, float]:
    """Write it, and return the longest steps along it, up to 2, that keep x and z positive."""
    (x, z), b, residual, weight, change, _, _ = iterate
    (dx, dz), minus_dy = direction, factor.store
    for j in range(x.size):
        dx[j] = x[j] + change[j] - weight[j] * residual[j]
    for i in range(b.size):
        minus_dy[i] = -b[i]
    add_product(factor.columns, dx, minus_dy)
    solve(factor)
    write_transposed_product(factor.columns, minus_dy, dz)
    for j in range(x.size):
        dz[j] += residual[j]
        dx[j] = change[j] - weight[j] * dz[j]
    return _longest_step(x, dx), _longest_step(z, dz)


@lean_kernel
def _longest_step(values: Floats, direction: Floats) -> float:
    step = 2.0
    for j in range(values.size):
        if values[j] + step * direction[j] < 0:
            step = -values[j] / direction[j]
    return step
