"""From an elimination order to a tree of dense fronts, and what factoring by it would cost.

Each column of A is a clique of A·Aᵀ, and is assembled in the front of its first row. Rows join a
front while the zeros that this stores cost less than another front would.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.numerics.arrays import Indices, Ints
from phistar.solvers.numerics.cholesky.lapack import CONSTANTS
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import inlined, kernel

# Costs are rough nanoseconds for one factorisation and its few solves.
_FLOP, _ENTRY, _FRONT, _UPDATE_ENTRY, _PAIR = 0.02, 2.3, 400.0, 0.8, 0.8
_SCALARS = len(CONSTANTS)


class Tree(NamedTuple):
    """The elimination tree of an order, by position in it."""

    order: Indices
    parent: Ints  # -1 at a root
    below: Ints  # entries of the factor under each pivot
    cost: float  # inf if the factor has too many entries


class Elimination(NamedTuple):
    """Fronts in postorder. A front's rows are its pivots, then the rest, in elimination order."""

    pivots: Ints
    first_row: Ints
    row: Indices
    place_in_parent: Indices  # parallel to `row`
    first_child: Ints  # -1 ends a list of children
    next_sibling: Ints
    first_column: Ints
    column: Indices  # the columns of A that each front assembles
    place: Indices  # by entry of A: the place of its row in its column's front
    dense_span: Ints  # by front: places [from, to) to assemble by BLAS, or [0, 0)
    panel: Ints  # offsets into the store
    update: Ints
    scratch: int
    size: int
    cost: float


def eliminate_in(columns: Columns, order: Indices, most_entries: int) -> Tree:
    return Tree(order, *_grow_tree(columns, order, most_entries))


def plan_fronts(columns: Columns, tree: Tree) -> Elimination:
    order, pivots, rest, first_child, next_sibling, depth = _merge_fronts(
        tree.order, tree.parent, tree.below
    )
    first_row = np.append(0, np.cumsum(pivots + rest))
    row, place_in_parent, first_column, column, place, dense_span = _list_rows(
        columns, order, pivots, first_row, first_child, next_sibling
    )
    layout = _lay_out(pivots, rest, depth, first_child, first_column, dense_span)
    fronts = pivots, first_row, row, place_in_parent, first_child, next_sibling
    return Elimination(*fronts, first_column, column, place, dense_span, *layout, tree.cost)


@inlined
def _pivot_cost(below: float) -> float:
    return (_FLOP * below + _ENTRY) * below


@inlined
def _overhead(rest: float) -> float:
    return _FRONT + (_UPDATE_ENTRY * rest / 2 + 10) * rest


@kernel
def _leading_rows(columns: Columns, order: Indices) -> tuple[Indices, Indices]:
    """Each row's position in the order, and each column's earliest position."""
    position = np.empty(order.size, np.uint32)
    for i in range(order.size):
        position[order[i]] = i
    leading = np.empty(columns.first.size - 1, np.uint32)
    for j in range(leading.size):
        earliest = position[columns.row[columns.first[j]]]
        for k in range(columns.first[j], columns.first[j + 1]):
            earliest = min(earliest, position[columns.row[k]])
        leading[j] = earliest
    return position, leading


@kernel
def _grow_tree(columns: Columns, order: Indices, most_entries: int) -> tuple[Ints, Ints, float]:
    rows = order.size
    position, leading = _leading_rows(columns, order)
    first = np.zeros(rows + 2, np.uint32)
    for row in columns.row:
        first[position[row] + 2] += 1
    for i in range(rows):
        first[i + 2] += first[i + 1]
    linked = np.empty(columns.row.size, np.uint32)
    for j in range(leading.size):
        for k in range(columns.first[j], columns.first[j + 1]):
            i = position[columns.row[k]]
            linked[first[i + 1]] = leading[j]
            first[i + 1] += 1
    parent, below = np.full(rows, -1, np.int64), np.zeros(rows, np.int64)
    visited_by = np.zeros(rows, np.uint32)
    entries = 0
    for i in range(rows):
        # Row i of the factor is the union of the tree's paths from its columns' leading rows.
        visited_by[i] = i
        for k in range(first[i], first[i + 1]):
            j = int(linked[k])
            while visited_by[j] != i:
                visited_by[j] = i
                below[j] += 1
                entries += 1
                if parent[j] < 0:
                    parent[j] = i
                j = parent[j]
        if entries > most_entries:
            return parent, below, np.inf
    cost = 0.0
    for i in range(rows):
        cost += _pivot_cost(below[i])
    return parent, below, cost


@kernel
def _merge_fronts(
    order: Indices, parent: Ints, below: Ints
) -> tuple[Indices, Ints, Ints, Ints, Ints, Ints]:
    """Merge pivots into fronts, number those in postorder, and reorder the rows to match."""
    rows = order.size
    pivots, exact = np.ones(rows, np.int64), np.zeros(rows)
    subtree = np.ones(rows, np.int64)  # fronts under a pivot's front, itself included
    merged = np.zeros(rows, np.bool_)
    for j in range(rows):
        exact[j] += _pivot_cost(below[j])
        up = parent[j]
        if up < 0:
            continue
        k, u = pivots[j] + pivots[up], below[up]
        mean = u + (k - 1) / 2
        stored = k * (_pivot_cost(mean) + _FLOP * (k * k - 1) / 12)
        if stored - exact[j] - exact[up] - _pivot_cost(u) <= _overhead(below[j]):
            merged[j] = True
            pivots[up] = k
            exact[up] += exact[j]
        subtree[up] += subtree[j] - merged[j]
    fronts = rows - merged.sum()
    front_of, next_number = np.empty(rows, np.int64), np.empty(fronts, np.int64)
    sizes, rest, depth = (
        np.empty(fronts, np.int64),
        np.empty(fronts, np.int64),
        np.empty(fronts, np.int64),
    )
    first_child, next_sibling = np.full(fronts, -1, np.int64), np.full(fronts, -1, np.int64)
    next_root = fronts - 1
    for j in range(rows - 1, -1, -1):
        if merged[j]:
            front_of[j] = front_of[parent[j]]
            continue
        if parent[j] < 0:
            front = next_root
            next_root -= subtree[j]
            depth[front] = 0
        else:
            above = front_of[parent[j]]
            front = next_number[above]
            next_number[above] -= subtree[j]
            depth[front] = depth[above] + 1
            next_sibling[front], first_child[above] = first_child[above], front
        front_of[j], next_number[front] = front, front - 1
        sizes[front], rest[front] = pivots[j], below[j]
    next_number[0] = 0
    for front in range(1, fronts):
        next_number[front] = next_number[front - 1] + sizes[front - 1]
    reordered = np.empty(rows, np.uint32)
    for j in range(rows):
        reordered[next_number[front_of[j]]] = order[j]
        next_number[front_of[j]] += 1
    return reordered, sizes, rest, first_child, next_sibling, depth


@kernel
def _list_rows(
    columns: Columns,
    order: Indices,
    pivots: Ints,
    first_row: Ints,
    first_child: Ints,
    next_sibling: Ints,
) -> tuple[Indices, Indices, Ints, Indices, Indices, Ints]:
    fronts = pivots.size
    position, leading = _leading_rows(columns, order)
    front_at = np.empty(order.size, np.uint32)
    row = np.empty(first_row[-1], np.uint32)  # as positions, until the end
    done = 0
    for front in range(fronts):
        for i in range(pivots[front]):
            front_at[done], row[first_row[front] + i] = front, done
            done += 1
    first_column = np.zeros(fronts + 2, np.int64)
    for i in leading:
        first_column[front_at[i] + 2] += 1
    for front in range(fronts):
        first_column[front + 2] += first_column[front + 1]
    column = np.empty(leading.size, np.uint32)
    for j in range(leading.size):
        column[first_column[front_at[leading[j]] + 1]] = j
        first_column[front_at[leading[j]] + 1] += 1

    place_in_parent, place = np.zeros(row.size, np.uint32), np.empty(columns.row.size, np.uint32)
    dense_span = np.zeros((fronts, 2), np.int64)
    place_of = np.empty(order.size, np.uint32)
    for front in range(fronts):
        own = column[first_column[front] : first_column[front + 1]]
        end = first_row[front] + pivots[front]
        # Rows are marked as listed by pointing `front_at` here; a later front owns them still.
        for j in own:
            for k in range(columns.first[j], columns.first[j + 1]):
                i = position[columns.row[k]]
                if front_at[i] != front and i > row[first_row[front] + pivots[front] - 1]:
                    front_at[i], row[end] = front, i
                    end += 1
        child = first_child[front]
        while child >= 0:
            for i in row[first_row[child] + pivots[child] : first_row[child + 1]]:
                if front_at[i] != front and i > row[first_row[front] + pivots[front] - 1]:
                    front_at[i], row[end] = front, i
                    end += 1
            child = next_sibling[child]
        row[first_row[front] + pivots[front] : end].sort()
        for k in range(first_row[front], end):
            place_of[row[k]] = k - first_row[front]
        child = first_child[front]
        while child >= 0:
            for k in range(first_row[child] + pivots[child], first_row[child + 1]):
                place_in_parent[k] = place_of[row[k]]
            child = next_sibling[child]
        low, high, pairs = end, 0, 0.0
        for j in own:
            for k in range(columns.first[j], columns.first[j + 1]):
                place[k] = place_of[position[columns.row[k]]]
                if k > columns.first[j]:
                    low, high = min(low, np.int64(place[k])), max(high, place[k] + 1)
            pairs += (np.int64(columns.first[j + 1]) - columns.first[j] - 1) ** 2 / 2
        span = max(high - low, 0)
        if _PAIR * pairs > _overhead(span) + own.size * span * (_FLOP * span + _PAIR):
            dense_span[front, 0], dense_span[front, 1] = low, high
    for k in range(row.size):
        row[k] = order[row[k]]
    return row, place_in_parent, first_column, column, place, dense_span


@kernel
def _lay_out(
    pivots: Ints, rest: Ints, depth: Ints, first_child: Ints, first_column: Ints, dense_span: Ints
) -> tuple[Ints, Ints, int, int]:
    """Updates live on two stacks, by the parity of depth, so none is ever moved."""
    panel, update = np.empty(pivots.size, np.int64), np.empty(pivots.size, np.int64)
    top, peak = np.zeros(2, np.int64), np.zeros(2, np.int64)
    end, scratch = _SCALARS, 0
    for front in range(pivots.size):
        panel[front] = end
        end += pivots[front] * (pivots[front] + rest[front])
        side = depth[front] % 2
        update[front] = top[side]
        top[side] += rest[front] ** 2
        peak[side] = max(peak[side], top[side])
        if first_child[front] >= 0:
            top[1 - side] = update[first_child[front]]
        span = dense_span[front, 1] - dense_span[front, 0]
        scratch = max(scratch, span * (span + first_column[front + 1] - first_column[front]))
    for front in range(pivots.size):
        update[front] += end + depth[front] % 2 * peak[0]
    end += peak[0] + peak[1]
    return panel, update, end, end + scratch
