"""Factoring A·D·Aᵀ by a plan of dense fronts, and solving with the factor."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Indices, Ints, aligned
from phistar.solvers.numerics.cholesky import lapack, tiles
from phistar.solvers.numerics.cholesky.analysis import Elimination
from phistar.solvers.numerics.cholesky.tree import Fronts, overhead, pivot_cost
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import inlined, lean_kernel

_TILED = 300  # rows of a front, up to which LAPACK is slower
_BATCH = 2e8  # the work between two pauses, in the plan's cost units
_u = np.uint64  # indices of this type need no check for being negative, so their loops vectorise
_ONE = _u(1)


class Factor(NamedTuple):
    """`store` begins with the slots, so it is the vector that `columns` are multiplied with."""

    fronts: Fronts
    in_parent: Indices
    origin: Ints
    columns: Columns
    store: Floats
    scratch: int


def new_factor(plan: Elimination, columns: Columns) -> Factor:
    pattern, store = plan.pattern, aligned(np.zeros, plan.size, np.float64)
    arranged = Columns(pattern.first, pattern.slot, columns.value.take(pattern.entry))
    return Factor(plan.fronts, plan.in_parent, plan.origin, arranged, store, plan.scratch)


def factorise(factor: Factor, weight: Floats, shift: float) -> Generator[bool, None, bool]:
    """For D = `weight`, with the diagonal raised by the share `shift`.

    Yields False between batches of fronts. Returns whether all pivots were positive.
    """
    begin, count = 0, factor.fronts.size - 1
    while begin < count:
        if begin:
            yield False
        if (begin := _factor_fronts(factor, begin, _BATCH, weight, shift)) < 0:
            return False
    return True


@lean_kernel
def _factor_fronts(factor: Factor, begin: int, work: float, weight: Floats, shift: float) -> int:
    """From `begin`, for about this much work. Returns the next front, or -1 on a bad pivot."""
    fronts, in_parent, origin, columns, store, scratch = factor
    for own in range(begin, fronts.size - 1):
        front = fronts[own]
        pivots, rest = front.pivots, front.rows - front.pivots
        stride, size = tiles.padded(front.rows, pivots)
        update_stride, update_size = tiles.padded(rest, rest)
        _clear(store, front.panel, size)
        _clear(store, front.update, update_size)
        _add_columns(fronts, own, columns, weight, 1 + shift, origin, store, scratch)
        child = front.first_child
        while child >= 0:
            _add_update(fronts, child, in_parent, origin, store)
            child = fronts[child].next_sibling
        blocks = store, front.panel, stride, front.update, update_stride, pivots, rest
        if not (tiles.eliminate(*blocks) if front.rows <= _TILED else lapack.eliminate(*blocks)):
            return -1
        for j in range(pivots):
            diagonal = _u(front.panel + j * stride + j)
            store[diagonal] = 1 / store[diagonal]  # so that solving needs no division
        work -= overhead(rest) + pivots * pivot_cost(rest + pivots / 2)
        if work < 0:
            break
    return own + 1


@lean_kernel
def _add_columns(
    fronts: Fronts,
    own: int,
    columns: Columns,
    weight: Floats,
    raised: float,
    origin: Ints,
    store: Floats,
    scratch: int,
) -> None:
    first, slot, value = columns
    begin, end = fronts[own].first_column, fronts[own + 1].first_column
    low, span = fronts[own].dense_from, fronts[own].dense_span
    block = scratch + span * span
    _clear(store, block, span * (end - begin))
    for count in range(end - begin):
        j = _u(begin + count)
        head, last = _u(first[j]), _u(first[j + _ONE])
        lead, root = slot[head], np.sqrt(weight[j]) if span else 0.0
        scaled_lead = weight[j] * value[head]
        store[_u(origin[lead] + lead)] += scaled_lead * value[head] * raised
        for a in range(head + _ONE, last):
            one, scaled = slot[a], weight[j] * value[a]
            store[_u(origin[min(lead, one)] + max(lead, one))] += scaled_lead * value[a]
            if span:  # BLAS adds the pairs without the column's first entry
                store[_u(block + count * span + one - low)] = root * value[a]
                continue
            store[_u(origin[one] + one)] += scaled * value[a] * raised
            for b in range(a + _ONE, last):
                store[_u(origin[one] + slot[b])] += scaled * value[b]
    if span:
        lapack.outer_product(store, block, scratch, span, end - begin)
        for i in range(span):
            store[scratch + i * span + i] *= raised
            _add_run(store, origin[low + i] + low + i, scratch + i * span + i, span - i)


@inlined
def _clear(store: Floats, first: int, length: int) -> None:
    for i in range(_u(first), _u(first + length)):
        store[i] = 0.0


@inlined
def _add_run(store: Floats, into: int, source: int, length: int) -> None:
    for i in range(_u(length)):
        store[_u(into) + _u(i)] += store[_u(source) + _u(i)]


@lean_kernel
def _add_update(
    fronts: Fronts, child: int, in_parent: Indices, origin: Ints, store: Floats
) -> None:
    front = fronts[child]
    end = front.first_slot + front.rows
    for j in range(front.first_slot + front.pivots, end):
        slot = in_parent[_u(j)]
        into, source = origin[slot], origin[_u(j)]
        if in_parent[_u(end - 1)] - slot == end - 1 - j:
            _add_run(store, into + slot, source + j, end - j)
        else:
            for i in range(j, end):
                store[_u(into + in_parent[_u(i)])] += store[_u(source + i)]


@lean_kernel
def solve(factor: Factor) -> None:
    """A row's right-hand side is the sum of its slots, and each of them gets its solution."""
    fronts, in_parent, store = factor.fronts, factor.in_parent, factor.store
    for own in range(fronts.size - 1):
        front = fronts[own]
        tiles.solve_forward(store, front.panel, front.pivots, front.rows, front.first_slot)
        for i in range(front.first_slot + front.pivots, front.first_slot + front.rows):
            store[in_parent[_u(i)]] += store[_u(i)]
    for own in range(fronts.size - 2, -1, -1):
        front = fronts[own]
        for i in range(front.first_slot + front.pivots, front.first_slot + front.rows):
            store[_u(i)] = store[in_parent[_u(i)]]
        tiles.solve_backward(store, front.panel, front.pivots, front.rows, front.first_slot)
