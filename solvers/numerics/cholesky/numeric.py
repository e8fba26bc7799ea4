"""Factoring A·D·Aᵀ by a plan of fronts, and solving with the factor."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Ints, aligned_zeros
from phistar.solvers.numerics.cholesky import lapack, tiles
from phistar.solvers.numerics.cholesky.analysis import Elimination
from phistar.solvers.numerics.cholesky.halves import TOP
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import inlined, lean_kernel
from phistar.solvers.numerics.spare_core import both

_SLICE = 5e9  # flops
_TILED = 300  # rows of a front, up to which LAPACK is slower
_u = np.uint64  # indices of this type need no check for being negative, so their loops vectorise
_ONE = _u(1)


def new_store(plan: Elimination) -> Floats:
    store = aligned_zeros(plan.size, np.float64)
    store[: len(lapack.CONSTANTS)] = lapack.CONSTANTS
    return store


def factor(
    plan: Elimination, columns: Columns, weight: Floats, shift: float, store: Floats
) -> Iterator[bool]:
    """Factor A·diag(weight)·Aᵀ with its diagonal raised by the share `shift`, in slices.

    Yields after each whether all is well so far.
    """

    def advance(at: int, share: int) -> int:
        own = plan._replace(scratch=plan.scratch + plan.scratch_size) if share == 1 else plan
        origin, cells = np.empty(plan.rows, np.int64), np.zeros(lapack.CELLS, np.int64)
        return factor_from(at, first[share + 1], own, columns, weight, shift, store, origin, cells)

    first = plan.first_scheduled.tolist()
    one, other, top = first[: TOP + 1]
    while min(one, other, top) >= 0 and [one, other, top] != first[1:]:
        if one < first[1] or other < first[2]:
            one, other = both(partial(advance, one, 0), partial(advance, other, 1))
        else:
            top = advance(top, TOP)
        yield min(one, other, top) >= 0


@lean_kernel
def factor_from(
    begin: int,
    end: int,
    plan: Elimination,
    columns: Columns,
    weight: Floats,
    shift: float,
    store: Floats,
    origin: Ints,
    cells: Ints,
) -> int:
    """Returns the place in the schedule to go on from, or -1 at a pivot that is not positive.

    Entry (i, j) of the front at hand is store[origin[j] + i].
    """
    flops = 0.0
    for at in range(begin, end):
        if flops > _SLICE:
            return at
        front = plan.schedule[at]
        pivots, rows = plan.pivots[front], plan.first_row[front + 1] - plan.first_row[front]
        rest, panel, update = rows - pivots, plan.panel[front], plan.update[front]
        stride, size = tiles.padded(rows, pivots)
        update_stride, update_size = tiles.padded(rest, rest)
        _clear(store, panel, size)
        _clear(store, update, update_size)
        for j in range(rows):
            beyond = update + (j - pivots) * update_stride - pivots
            origin[j] = panel + j * stride if j < pivots else beyond
        _add_columns(plan, front, columns, weight, 1 + shift, origin, store, cells)
        child = plan.first_child[front]
        while child >= 0:
            _add_update(plan, child, origin, store)
            child = plan.next_sibling[child]
        blocks = panel, stride, update, update_stride, pivots, rest
        if not (
            tiles.eliminate(store, *blocks)
            if rows <= _TILED
            else lapack.eliminate(store, *blocks, cells)
        ):
            return -1
        for j in range(pivots):
            store[origin[j] + j] = 1 / store[origin[j] + j]  # so that solving needs no division
        flops += pivots * rows * rows
    return end


@lean_kernel
def _add_columns(
    plan: Elimination,
    front: int,
    columns: Columns,
    weight: Floats,
    raised: float,
    origin: Ints,
    store: Floats,
    cells: Ints,
) -> None:
    first, value, place = columns.first, columns.value, plan.place
    begin, end = plan.first_column[front], plan.first_column[front + 1]
    low, span = plan.dense_from[front], plan.dense_span[front]
    block = plan.scratch + span * span
    _clear(store, block, span * (end - begin))
    for count in range(end - begin):
        j = _u(plan.column[_u(begin + count)])
        a, last = _u(first[j]), _u(first[j + _ONE])
        while a < last:
            scaled, own = weight[j] * value[a], place[a]
            store[_u(origin[own] + own)] += scaled * value[a] * raised
            a = b = a + _ONE
            while b < last:
                near, far = min(own, place[b]), max(own, place[b])
                store[_u(origin[near] + far)] += scaled * value[b]
                b += _ONE
            if span:  # BLAS adds the pairs without the column's first entry
                root = np.sqrt(weight[j])
                while a < last:
                    store[_u(block + count * span + place[a] - low)] = root * value[a]
                    a += _ONE
    if span:
        lapack.outer_product(store, block, plan.scratch, span, end - begin, cells)
        for i in range(span):
            store[plan.scratch + i * span + i] *= raised
            _add_run(store, origin[low + i] + low + i, plan.scratch + i * span + i, span - i)


@inlined
def _clear(store: Floats, first: int, length: int) -> None:
    for i in range(_u(first), _u(first + length)):
        store[i] = 0.0


@inlined
def _add_run(store: Floats, into: int, source: int, length: int) -> None:
    for i in range(_u(length)):
        store[_u(into) + _u(i)] += store[_u(source) + _u(i)]


@lean_kernel
def _add_update(plan: Elimination, child: int, origin: Ints, store: Floats) -> None:
    place, first = plan.place_in_parent, plan.first_row[child] + plan.pivots[child]
    size = plan.first_row[child + 1] - first
    stride, _ = tiles.padded(size, size)
    for j in range(size):
        own = place[_u(first + j)]
        into, source = origin[own], plan.update[child] + j * stride
        if place[_u(first + size - 1)] - own == size - 1 - j:
            _add_run(store, into + own, source + j, size - j)
        else:
            for i in range(j, size):
                store[_u(into + place[_u(first + i)])] += store[_u(source + i)]


@lean_kernel
def solve(plan: Elimination, store: Floats, vector: Floats) -> None:
    """Overwrite `vector` with (A·D·Aᵀ)⁻¹·vector."""
    local, fronts = plan.scratch, plan.pivots.size
    for step in range(2 * fronts):
        forward = step < fronts
        front = step if forward else 2 * fronts - 1 - step
        first, pivots = plan.first_row[front], plan.pivots[front]
        rows = plan.first_row[front + 1] - first
        for i in range(tiles.padded(rows, pivots)[0]):
            store[_u(local + i)] = vector[plan.row[_u(first + i)]] if i < rows else 0.0
        if forward:
            tiles.solve_forward(store, plan.panel[front], pivots, rows, local)
        else:
            tiles.solve_backward(store, plan.panel[front], pivots, rows, local)
        for i in range(rows if forward else pivots):
            vector[plan.row[_u(first + i)]] = store[_u(local + i)]
