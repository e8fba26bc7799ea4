"""The interior-point method's main loop, for any program in standard form."""

from collections.abc import Iterator

import numpy as np

from phistar.solvers.flow.engines.newton import Iterate, Point, mehrotra_step
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.cholesky.analysis import Elimination
from phistar.solvers.numerics.cholesky.numeric import factorise, new_factor
from phistar.solvers.numerics.columns import Columns

MOST_ITERATIONS = 200
_SMALLEST_GAP = 1e-14  # relative; rounding allows no less
_FIRST_SHIFT, _LARGEST_SHIFT = 1e-15, 1e-6  # of the diagonal, raised when a pivot is not positive
_MOST_CORRECTORS = 4
_BETWEEN_PAUSES = 2e8  # in the plan's cost units


def central_path(
    columns: Columns,
    b: Floats,
    plan: Elimination,
    point: Point,
    reduced: Floats,
    tolerance: float,
    most: int = MOST_ITERATIONS,
) -> Iterator[bool]:
    """Move `point` towards the least x[-1] with A·x = b and x ≥ 0, until it can do no better.

    `reduced` is the costs less Aᵀ·y, for a first y. At each pause, yields whether the point is
    worth the price of a certificate.
    """
    factor, order = new_factor(plan, columns), plan.pattern.column.astype(np.int64)
    x, z, by_slot = point.x[order], point.z[order], np.zeros(factor.fronts["first_slot"][-1])
    by_slot[plan.pattern.pivot_slot] = b
    directions = (Point(x.copy(), x.copy()) for _ in range(2))
    iterate = Iterate(Point(x, z), by_slot, reduced[order] - z, x / z, x.copy(), *directions)
    # Correctors save iterations, and pay where a factorisation costs several solves.
    solve_cost = plan.size + 2 * columns.row.size + 6 * x.size
    correctors = min(_MOST_CORRECTORS, 1 + int(plan.cost / solve_cost / 1.5))
    pause_every = 1 + int(_BETWEEN_PAUSES / (plan.cost + solve_cost))
    gap, shift, shown, objective = float(x.dot(z)), _FIRST_SHIFT, 1.0, order.argmax()
    for iteration in range(1, most + 1):
        if (yield from factorise(factor, iterate.weight, shift)):
            gap = mehrotra_step(factor, iterate, gap, correctors)
        else:
            shift *= 100
        relative = gap / x[objective]
        last = not relative > _SMALLEST_GAP or shift >= _LARGEST_SHIFT or iteration == most
        pausing = iteration % pause_every == 0
        if last or relative <= 2 * tolerance or (pausing and relative <= shown / 3):
            shown, point.x[order], point.z[order] = relative, x, z
            yield True
        elif pausing:
            yield False
        if last:
            return
