"""The work of an interior-point iteration, as jobs on one share of the fronts and their columns."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.cholesky.halves import TOP
from phistar.solvers.numerics.cholesky.numeric import (
    Factor,
    factor_front,
    solve_backward,
    solve_forward,
)
from phistar.solvers.numerics.columns import add_product, write_transposed_product
from phistar.solvers.numerics.compiled import lean_kernel
from phistar.solvers.numerics.lanes import quick_max

# Each of PREDICT, CENTRE and CORRECT begins a solve, and FINISH ends it.
FACTOR, PREDICT, CENTRE, CORRECT, FINISH, FORESEE, MOVE = range(1, 8)

_SLICE = 5e9  # flops
_u = np.uint64  # indices of this type need no check for being negative

SHARE = np.dtype(
    [(name, np.int64) for name in ("begin", "end", "unfactored")]  # fronts
    + [(name, np.float64) for name in ("primal", "dual", "products")]  # what its last job found
)
Shares = Annotated[NDArray[np.void], SHARE]
STATE = np.dtype(
    [
        ("shift", np.float64),  # the share by which the diagonal is raised
        ("failed", np.int64),  # at a pivot that is not positive
        ("swapped", np.int64),  # whether the second direction is the one kept
        ("centre", np.float64),  # what each x·z should become
        ("primal", np.float64),  # the steps along the kept direction
        ("dual", np.float64),
        ("products", np.float64),  # Σ x·z
        ("iterations", np.int64),
    ]
)
State = Annotated[Any, STATE]


class Point(NamedTuple):
    """An iterate or a direction."""

    x: Floats
    z: Floats


class System(NamedTuple):
    """dx + weight·dz = aim, A·(x + dx) = b and Aᵀ·dy + dz = residual."""

    b: Floats  # by slot
    point: Point
    residual: Floats  # costs − Aᵀ·y − z, which is all that matters of the multipliers y
    weight: Floats  # x/z
    aim: Floats  # the change wanted of x·z, over z
    first: Point  # one direction is kept, while a solve writes the other
    second: Point


@lean_kernel
def do_job(
    job: int, own: int, shares: Shares, state: State, system: System, factor: Factor
) -> None:
    """On the share `own`. The jobs are one kernel, as each more would add to the first call."""
    b, (x, z), residual, weight, aim, (dx, dz), (new_dx, new_dz) = system
    if state.swapped:
        dx, dz, new_dx, new_dz = new_dx, new_dz, dx, dz
    share, store = shares[own], factor.store
    first, last = factor.fronts[share.begin], factor.fronts[share.end]
    own_columns = first.first_column, last.first_column
    begin, end = _u(own_columns[0]), _u(own_columns[1])
    primal, dual, centre, products = state.primal, state.dual, state.centre, 0.0
    if job == FACTOR:
        ready = own < TOP or shares[0].unfactored + shares[1].unfactored == 0
        flops = 0.0
        while ready and share.unfactored and flops < _SLICE and not state.failed:
            at = share.end - share.unfactored
            if not factor_front(factor, at, own & 1, weight, state.shift):
                state.failed = True
            share.unfactored -= 1
            front = factor.fronts[at]
            flops += front.pivots * front.rows * front.rows
    elif job == FINISH:
        solve_backward(factor.fronts, share.begin, share.end, factor.in_parent, store)
        write_transposed_product(factor.columns, *own_columns, store, new_dz)
        primal = dual = 0.5
        for j in range(begin, end):
            along_z, inverse = residual[j] + new_dz[j], -1 / (x[j] * z[j])
            along_x = aim[j] - weight[j] * along_z
            primal = quick_max(primal, along_x * z[j] * inverse)
            dual = quick_max(dual, along_z * x[j] * inverse)
            new_dx[j], new_dz[j] = along_x, along_z
        share.primal, share.dual = 1 / primal, 1 / dual
    elif job == FORESEE:
        for j in range(begin, end):
            products += (x[j] + primal * dx[j]) * (z[j] + dual * dz[j])
    elif job == MOVE:
        for j in range(begin, end):
            moved_x, moved_z = x[j] + primal * dx[j], z[j] + dual * dz[j]
            x[j], z[j], products = moved_x, moved_z, products + moved_x * moved_z
        for j in range(begin, end):
            weight[j], aim[j], residual[j] = x[j] / z[j], -x[j], residual[j] * (1 - dual)
    else:
        for j in range(begin, end if job == CENTRE else begin):
            aim[j] += (centre - dx[j] * dz[j]) / z[j]
        # Pull the products that would stray back towards the centre.
        for j in range(begin, end if job == CORRECT else begin):
            product = (x[j] + primal * dx[j]) * (z[j] + dual * dz[j])
            wanted = min(max(product, 0.3 * centre), 3 * centre)
            aim[j] += max(wanted - product, -3 * centre) / z[j]
        for j in range(begin, end):
            new_dx[j] = x[j] + aim[j] - weight[j] * residual[j]
        # With the signs changed, so that the slots will hold −dy.
        for i in range(_u(first.first_slot), _u(last.first_slot)):
            store[i] = -b[i]
        add_product(factor.columns, *own_columns, new_dx, store)
        solve_forward(factor.fronts, share.begin, share.end, factor.in_parent, store)
    share.products = products
