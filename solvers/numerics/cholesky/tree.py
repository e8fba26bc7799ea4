"""The elimination tree of an order, what factoring by it would cost, and its dense fronts.

Rows join a front while the zeros that this stores cost less than another front would.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phistar.solvers.numerics.arrays import Indices, Ints, lengths
from phistar.solvers.numerics.columns import Columns, grouped
from phistar.solvers.numerics.compiled import inlined, kernel

# Costs are rough nanoseconds for one factorisation and its few solves.
FLOP, _ENTRY, _FRONT, _UPDATE_ENTRY = 0.02, 2.3, 400.0, 0.8

_FIELDS = (
    "pivots",
    "rows",  # its pivots, then the rest, in elimination order
    "parent",  # -1 at a root
    "first_child",  # -1 ends a list of children
    "next_sibling",
    "first_column",  # of those that it assembles
    "first_slot",  # this and the next two are offsets into the store
    "panel",
    "update",
    "dense_from",  # the first slot to assemble by BLAS, and how many
    "dense_span",
    "stack",  # this and the next two serve only while the plan is made
    "free_slot",
    "latest_row",
)
_FRONT_TYPE = np.dtype([(name, np.int64) for name in _FIELDS])
Fronts = Annotated[NDArray[np.void], _FRONT_TYPE]  # children first, and one more at the end


class RowIndex(NamedTuple):
    """The entries of A, row by row."""

    first: Indices
    entry: Indices
    column: Indices
    columns: int  # their number


class Tree(NamedTuple):
    """By position in the order."""

    rows: RowIndex
    order: Indices
    leading: Indices  # by column: its earliest position
    parent: Ints  # -1 at a root
    below: Ints  # entries of the factor under each pivot
    cost: float  # inf if the factor has too many entries


def rows_of(columns: Columns, count: int) -> RowIndex:
    column = np.arange(columns.first.size - 1, dtype=np.uint32).repeat(lengths(columns.first))
    first, entry = grouped(columns.row, count)
    return RowIndex(first, entry, column.take(entry), columns.first.size - 1)


def eliminate_in(rows: RowIndex, order: Indices, most_entries: int) -> Tree:
    """No column may be empty."""
    return Tree(rows, order, *_grow_tree(rows, order, most_entries))


def fronts_of(tree: Tree) -> tuple[Fronts, Indices]:
    """In postorder, with their sizes and parents; and each pivot's front."""
    pivots, subtree = _merge(tree.parent, tree.below)
    fronts = np.zeros(np.count_nonzero(pivots) + 1, _FRONT_TYPE)
    return fronts, _number(tree.parent, tree.below, pivots, subtree, fronts)


@inlined
def pivot_cost(below: float) -> float:
    return (FLOP * below + _ENTRY) * below


@inlined
def overhead(rest: float) -> float:
    return _FRONT + (_UPDATE_ENTRY * rest / 2 + 10) * rest


@kernel
def _grow_tree(
    rows: RowIndex, order: Indices, most_entries: int
) -> tuple[Indices, Ints, Ints, float]:
    leading, visited_by = np.empty(rows.columns, np.uint32), np.empty(order.size, np.uint32)
    parent, below = np.zeros(order.size, np.int64), np.zeros(order.size, np.int64)
    leading[:], entries, cost = order.size, 0, 0.0
    for i in range(order.size):
        # Row i of the factor is the union of the tree's paths from its columns' leading rows.
        visited_by[i], parent[i] = i, -1
        for k in range(rows.first[order[i]], rows.first[order[i] + 1]):
            column = rows.column[k]
            if leading[column] > i:
                leading[column] = i
            j = np.uint64(leading[column])
            while visited_by[j] != i:
                visited_by[j] = i
                below[j] += 1
                entries += 1
                if parent[j] < 0:
                    parent[j] = i
                j = np.uint64(parent[j])
        if entries > most_entries:
            return leading, parent, below, np.inf
    for i in range(order.size):
        cost += pivot_cost(float(below[i]))
    return leading, parent, below, cost


@kernel
def _merge(parent: Ints, below: Ints) -> tuple[Ints, Ints]:
    """At each front's last pivot: the number of its pivots, and of the fronts in its subtree."""
    pivots, subtree = np.zeros(parent.size, np.int64), np.zeros(parent.size, np.int64)
    exact = np.zeros(parent.size)
    for j in range(parent.size):
        exact[j] = pivot_cost(float(below[j]))
    for j in range(parent.size):
        pivots[j] += 1
        subtree[j] += 1
        up = parent[j]
        if up >= 0:
            k, u = pivots[j] + pivots[up] + 1, float(below[up])
            stored = k * (pivot_cost(u + (k - 1) / 2) + FLOP * (k * k - 1) / 12)
            if stored - exact[j] - exact[up] <= overhead(below[j]):
                pivots[j], pivots[up] = 0, k - 1
                exact[up] += exact[j]
            subtree[up] += subtree[j] - (pivots[j] == 0)
    return pivots, subtree


@kernel
def _number(parent: Ints, below: Ints, pivots: Ints, subtree: Ints, fronts: Fronts) -> Indices:
    """From the last. Meanwhile a front's `first_child` is the next number for a child."""
    front_of, next_root = np.empty(parent.size, np.uint32), fronts.size - 2
    for j in range(parent.size - 1, -1, -1):
        up = parent[j]
        if pivots[j] == 0:
            front_of[j] = front_of[up]
            continue
        if up < 0:
            own, above = next_root, -1
            next_root -= subtree[j]
        else:
            above = front_of[up]
            own = fronts[above].first_child
            fronts[above].first_child -= subtree[j]
        front_of[j], front = own, fronts[own]
        front.pivots, front.rows = pivots[j], pivots[j] + below[j]
        front.parent, front.first_child = above, own - 1
    return front_of
