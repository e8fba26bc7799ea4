"""Factoring A·D·Aᵀ by a plan of fronts, and solving with the factor, a share of them at a time.

Each half may be worked on by its own thread. The top comes after them, or on the way back, before.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Indices, Ints, aligned_zeros
from phistar.solvers.numerics.cholesky import lapack, tiles
from phistar.solvers.numerics.cholesky.analysis import Elimination
from phistar.solvers.numerics.cholesky.tree import Fronts
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import inlined, lean_kernel

_TILED = 300  # rows of a front, up to which LAPACK is slower
_WIDE = 64  # rows of an update, from which it pays to clear only its lower half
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
    room: int  # of scratch space for each half


def new_factor(plan: Elimination, columns: Columns) -> Factor:
    (fronts, _, in_parent, origin), pattern = plan.layout, plan.pattern
    store = aligned_zeros(plan.size, np.float64)
    arranged = Columns(pattern.first, pattern.slot, columns.value.take(pattern.entry))
    room = (plan.size - plan.scratch) // 2
    return Factor(fronts, in_parent, origin, arranged, store, plan.scratch, room)


@lean_kernel
def factor_front(factor: Factor, own: int, half: int, weight: Floats, shift: float) -> bool:
    """With the diagonal raised by the share `shift`. False at a pivot that is not positive."""
    fronts, in_parent, origin, columns, store, scratch, room = factor
    front = fronts[own]
    pivots, rest = front.pivots, front.rows - front.pivots
    stride, size = tiles.padded(front.rows, pivots)
    update_stride, update_size = tiles.padded(rest, rest)
    _clear(store, front.panel, size)
    if rest < _WIDE:
        _clear(store, front.update, update_size)
    for j in range(0 if rest < _WIDE else update_size // update_stride):
        above = j // tiles.WIDTH * tiles.WIDTH  # no tile reaches these rows
        _clear(store, front.update + j * update_stride + above, update_stride - above)
    _add_columns(fronts, own, columns, weight, 1 + shift, origin, store, scratch + half * room)
    child = front.first_child
    while child >= 0:
        _add_update(fronts, child, in_parent, origin, store)
        child = fronts[child].next_sibling
    blocks = front.panel, stride, front.update, update_stride, pivots, rest
    if front.rows <= _TILED:
        positive = tiles.eliminate(store, *blocks)
    else:
        positive = lapack.eliminate(store, *blocks)
    for j in range(pivots):
        diagonal = _u(front.panel + j * stride + j)
        store[diagonal] = 1 / store[diagonal]  # so that solving needs no division
    return positive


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
            column, b = origin[one], a + _ONE
            store[_u(column + one)] += scaled * value[a] * raised
            while b < last:
                store[_u(column + slot[b])] += scaled * value[b]
                b += _ONE
                if b == last:  # two at a time, which keeps the compiler from unrolling it further
                    break
                store[_u(column + slot[b])] += scaled * value[b]
                b += _ONE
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
def solve_forward(fronts: Fronts, begin: int, end: int, in_parent: Indices, store: Floats) -> None:
    """A row's right-hand side is the sum of its slots."""
    for own in range(begin, end):
        front = fronts[own]
        below = front.first_child
        while below >= 0:
            child = fronts[below]
            for i in range(child.first_slot + child.pivots, child.first_slot + child.rows):
                store[in_parent[_u(i)]] += store[_u(i)]
            below = child.next_sibling
        tiles.solve_forward(store, front.panel, front.pivots, front.rows, front.first_slot)


@lean_kernel
def solve_backward(fronts: Fronts, begin: int, end: int, in_parent: Indices, store: Floats) -> None:
    """Each slot gets the solution for its row."""
    for own in range(end - 1, begin - 1, -1):
        front = fronts[own]
        for i in range(front.first_slot + front.pivots, front.first_slot + front.rows):
            store[_u(i)] = store[in_parent[_u(i)]]
        tiles.solve_backward(store, front.panel, front.pivots, front.rows, front.first_slot)
