"""Factoring A·D·Aᵀ by a plan of fronts, and solving with the factor."""

from collections.abc import Iterator

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Indices, Ints
from phistar.solvers.numerics.cholesky.analysis import Elimination
from phistar.solvers.numerics.cholesky.lapack import CELLS, CONSTANTS, eliminate, outer_product
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import inlined, kernel

_SLICE = 5e9  # flops
_u = np.uint64  # indices of this type need no check for being negative, so their loops vectorise


def new_store(plan: Elimination) -> Floats:
    store = np.empty(plan.size)
    store[: len(CONSTANTS)] = CONSTANTS
    return store


def factor(
    plan: Elimination, columns: Columns, weight: Floats, shift: float, store: Floats
) -> Iterator[bool]:
    """Factor A·diag(weight)·Aᵀ with its diagonal raised by the share `shift`, in slices.

    Yields after each whether all is well so far.
    """
    front = 0
    while 0 <= front < plan.pivots.size:
        front = _factor_from(front, plan, columns, weight, shift, store)
        yield front >= 0


@kernel
def _factor_from(
    first_front: int,
    plan: Elimination,
    columns: Columns,
    weight: Floats,
    shift: float,
    store: Floats,
) -> int:
    """Returns the front to go on from, or -1 at a pivot that is not positive."""
    flops = 0.0
    cells = np.zeros(CELLS, np.int64)
    raised = np.zeros(plan.pivots.sum())
    origin = np.empty(raised.size, np.int64)  # entry (i, j) of a front is store[origin[j] + i]
    for j in range(weight.size):
        for k in range(columns.first[j], columns.first[j + 1]):
            raised[columns.row[k]] += shift * weight[j] * columns.value[k] ** 2
    for front in range(first_front, plan.pivots.size):
        if flops > _SLICE:
            return front
        pivots, rows = plan.pivots[front], plan.first_row[front + 1] - plan.first_row[front]
        rest = rows - pivots
        for j in range(rows):
            origin[j] = plan.panel[front] + j * rows
            if j >= pivots:
                origin[j] = plan.update[front] + (j - pivots) * rest - pivots
            for i in range(_u(origin[j] + j), _u(origin[j] + rows)):
                store[i] = 0.0
        for j in range(pivots):
            store[origin[j] + j] = raised[plan.row[plan.first_row[front] + j]]
        _add_columns(plan, front, columns, weight, origin, store, cells)
        child = plan.first_child[front]
        while child >= 0:
            first, last = plan.first_row[child] + plan.pivots[child], plan.first_row[child + 1]
            _add_block(store, plan.update[child], plan.place_in_parent[first:last], origin)
            child = plan.next_sibling[child]
        if not eliminate(store, plan.panel[front], plan.update[front], pivots, rest, cells):
            return -1
        flops += pivots * rows * rows
    return plan.pivots.size


@kernel
def _add_columns(
    plan: Elimination,
    front: int,
    columns: Columns,
    weight: Floats,
    origin: Ints,
    store: Floats,
    cells: Ints,
) -> None:
    first, value, place = columns.first, columns.value, plan.place
    own = plan.column[plan.first_column[front] : plan.first_column[front + 1]]
    low, span = plan.dense_span[front, 0], plan.dense_span[front, 1] - plan.dense_span[front, 0]
    for j in own:
        # With a dense span, only the pairs that involve a column's first entry are added here.
        for a in range(first[j], first[j] + 1 if span else first[j + 1]):
            scaled = weight[j] * value[a]
            for b in range(a, first[j + 1]):
                near, far = min(place[a], place[b]), max(place[a], place[b])
                store[_u(origin[near] + far)] += scaled * value[_u(b)]
    if span:
        block = plan.scratch + span * span
        for i in range(_u(block), _u(block + span * own.size)):
            store[i] = 0.0
        for count, j in enumerate(own):
            root = np.sqrt(weight[j])
            for k in range(first[j] + 1, first[j + 1]):
                store[_u(block + count * span + place[k] - low)] = root * value[k]
        outer_product(store, block, plan.scratch, span, own.size, cells)
        for j in range(span):
            _add_run(store, origin[low + j] + low + j, plan.scratch + j * span + j, span - j)


@inlined
def _add_run(store: Floats, into: int, source: int, length: int) -> None:
    for i in range(_u(length)):
        store[_u(into) + _u(i)] += store[_u(source) + _u(i)]


@kernel
def _add_block(store: Floats, block: int, place: Indices, origin: Ints) -> None:
    """Add the lower triangle of a square block, whose rows have the given places in the front."""
    size = place.size
    for j in range(size):
        into, source = origin[place[j]], block + j * size
        if place[size - 1] - place[j] == size - 1 - j:
            _add_run(store, into + place[j], source + j, size - j)
        else:
            for i in range(j, size):
                store[_u(into + place[_u(i)])] += store[_u(source + i)]


@kernel
def solve(plan: Elimination, store: Floats, vector: Floats) -> None:
    """Overwrite `vector` with (A·D·Aᵀ)⁻¹·vector."""
    local = np.empty(vector.size)
    for step in range(2 * plan.pivots.size):
        forward = step < plan.pivots.size
        front = step if forward else 2 * plan.pivots.size - 1 - step
        first, pivots = plan.first_row[front], plan.pivots[front]
        rows = plan.first_row[front + 1] - first
        for i in range(rows):
            local[i] = vector[plan.row[_u(first + i)]]
        if forward:
            for j in range(pivots):
                column = _u(plan.panel[front] + j * rows)
                solved = local[j] / store[column + _u(j)]
                local[j] = solved
                for i in range(_u(j + 1), _u(rows)):
                    local[i] -= solved * store[column + _u(i)]
        else:
            for j in range(pivots - 1, -1, -1):
                column = _u(plan.panel[front] + j * rows)
                known = 0.0
                for i in range(_u(j + 1), _u(rows)):
                    known += local[i] * store[column + _u(i)]
                local[j] = (local[j] - known) / store[column + _u(j)]
        for i in range(rows if forward else pivots):
            vector[plan.row[_u(first + i)]] = local[i]
