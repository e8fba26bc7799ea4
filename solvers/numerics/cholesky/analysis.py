"""From an elimination order to a tree of dense fronts, and what factoring by it would cost.

Each column of A is a clique of A·Aᵀ, and is assembled in the front of its first row. Rows join a
front while the zeros that this stores cost less than another front would.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Indices, Ints
from phistar.solvers.numerics.cholesky import tiles
from phistar.solvers.numerics.cholesky.halves import TOP, halved
from phistar.solvers.numerics.columns import Columns, grouped
from phistar.solvers.numerics.compiled import inlined, lean_kernel

# Costs are rough nanoseconds for one factorisation and its few solves.
_FLOP, _ENTRY, _FRONT, _UPDATE_ENTRY, _PAIR = 0.02, 2.3, 400.0, 0.8, 0.8
WORTH_HALVING = 2e5
_SCALARS = 16  # the store begins with LAPACK's constants and the tile of zeros


class Rows(NamedTuple):
    """The entries of A, row by row."""

    first: Indices
    entry: Indices
    column: Indices


class Tree(NamedTuple):
    """The elimination tree of an order, by position in it."""

    rows: Rows
    order: Indices
    leading: Indices  # by column: its earliest position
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
    dense_from: Ints  # by front: the first place to assemble by BLAS, and how many
    dense_span: Ints
    panel: Ints  # offsets into the store
    update: Ints
    schedule: Ints  # the fronts of one half, of the other, and of the top
    first_scheduled: Ints
    rows: int
    scratch: int  # an offset, of room for each half
    scratch_size: int
    size: int
    cost: float


def rows_of(columns: Columns, count: int) -> Rows:
    lengths = columns.first[1:] - columns.first[:-1]
    column = np.repeat(np.arange(lengths.size, dtype=np.uint32), lengths)
    first, entry = grouped(columns.row, count)
    return Rows(first, entry, column.take(entry))


def eliminate_in(
    columns: Columns, order: Indices, most_entries: int, rows: Rows | None = None
) -> Tree:
    """No column may be empty."""
    rows = rows or rows_of(columns, order.size)
    leading = np.full(columns.first.size - 1, order.size, np.uint32)
    parent, below = np.full(order.size, -1), np.zeros(order.size, np.int64)
    cost = _grow_tree(rows, order, most_entries, leading, parent, below, np.zeros_like(order))
    return Tree(rows, order, leading, parent, below, cost)


def plan_fronts(columns: Columns, tree: Tree) -> Elimination:
    front_of, pivots, rest, above, first_child, next_sibling = _merge_fronts(
        tree.parent, tree.below
    )
    fronts, first_row = pivots.size, np.zeros(pivots.size + 1, np.int64)
    np.cumsum(pivots + rest, out=first_row[1:])
    home = front_of[tree.leading]  # of each column
    first_column, column = grouped(home, fronts)
    row, place_in_parent = (np.empty(first_row[-1], np.uint32) for _ in range(2))
    dense_from, dense_span, panel, update = np.zeros((4, fronts), np.int64)
    share = np.full(fronts, TOP)
    if tree.cost > WORTH_HALVING:
        share = halved(
            _FRONT + pivots * np.square(_ENTRY / _FLOP / 2 + rest + pivots / 2) * _FLOP, above
        )
    plan = Elimination(
        pivots=pivots,
        first_row=first_row,
        row=row,
        place_in_parent=place_in_parent,
        first_child=first_child,
        next_sibling=next_sibling,
        first_column=first_column.astype(np.int64),
        column=column,
        place=np.empty_like(columns.row),
        dense_from=dense_from,
        dense_span=dense_span,
        panel=panel,
        update=update,
        schedule=share.argsort(kind="stable"),
        first_scheduled=np.bincount(share + 1, minlength=TOP + 2).cumsum(),
        rows=tree.order.size,
        scratch=0,
        scratch_size=0,
        size=0,
        cost=tree.cost,
    )
    order = tree.order[grouped(front_of, fronts)[1]]
    _list_rows(plan, tree.rows, order, home, above, first_row[:-1].copy(), first_row[:-1] + pivots)
    scratch, room = lay_out(plan, columns.first, above, share, *np.zeros((2, 6), np.int64))
    size = scratch + room * (2 if plan.first_scheduled[TOP] else 1)
    return plan._replace(scratch=scratch, scratch_size=room, size=size)


@inlined
def _pivot_cost(below: float) -> float:
    return (_FLOP * below + _ENTRY) * below


@inlined
def _overhead(rest: float) -> float:
    return _FRONT + (_UPDATE_ENTRY * rest / 2 + 10) * rest


@lean_kernel
def _grow_tree(
    rows: Rows,
    order: Indices,
    most_entries: int,
    leading: Indices,
    parent: Ints,
    below: Ints,
    visited_by: Indices,
) -> float:
    entries, cost = 0, 0.0
    for i in range(order.size):
        # Row i of the factor is the union of the tree's paths from its columns' leading rows.
        visited_by[i] = i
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
            return np.inf
    for i in range(order.size):
        cost += _pivot_cost(float(below[i]))
    return cost


def _merge_fronts(parent: Ints, below: Ints) -> tuple[Indices, Ints, Ints, Ints, Ints, Ints]:
    """Each pivot's front; and by front its pivots, other rows, parent, first child and sibling."""
    pivots, subtree = np.ones((2, parent.size), np.int64)
    _merge(parent, below, pivots, subtree, np.zeros(parent.size))
    tops = np.flatnonzero(pivots)
    front_of, links = np.empty(parent.size, np.uint32), np.full((4, tops.size), -1)
    above, first_child, next_sibling, free = links
    _number(parent, pivots, subtree, front_of, above, first_child, next_sibling, free)
    tops[front_of[tops]] = tops.copy()
    return front_of, pivots[tops], below[tops], above, first_child, next_sibling


@lean_kernel
def _merge(parent: Ints, below: Ints, pivots: Ints, subtree: Ints, exact: Floats) -> None:
    """A front's last pivot gets their number, and that of the fronts in its subtree."""
    for j in range(parent.size):
        exact[j] += _pivot_cost(float(below[j]))
        up = parent[j]
        if up >= 0:
            k, u = pivots[j] + pivots[up], float(below[up])
            stored = k * (_pivot_cost(u + (k - 1) / 2) + _FLOP * (k * k - 1) / 12)
            if stored - exact[j] - exact[up] - _pivot_cost(u) <= _overhead(below[j]):
                pivots[j], pivots[up] = 0, k
                exact[up] += exact[j]
            subtree[up] += subtree[j] - (pivots[j] == 0)


@lean_kernel
def _number(
    parent: Ints,
    pivots: Ints,
    subtree: Ints,
    front_of: Indices,
    above: Ints,
    first_child: Ints,
    next_sibling: Ints,
    free: Ints,
) -> None:
    """In postorder, from the last. `free` is the next number below each front."""
    next_root = above.size - 1
    for j in range(parent.size - 1, -1, -1):
        if pivots[j] == 0:
            front_of[j] = front_of[parent[j]]
            continue
        if parent[j] < 0:
            front = next_root
            next_root -= subtree[j]
        else:
            up = front_of[parent[j]]
            front = free[up]
            free[up] -= subtree[j]
            above[front], next_sibling[front], first_child[up] = up, first_child[up], front
        front_of[j], free[front] = front, front - 1


@lean_kernel
def _list_rows(
    plan: Elimination,
    rows: Rows,
    order: Indices,
    home: Indices,
    above: Ints,
    first: Ints,
    end: Ints,
) -> None:
    """Add each row in turn to the fronts on the paths from its columns' to its own."""
    i = 0
    for own in range(first.size):
        for place in range(plan.pivots[own]):
            row = plan.row[first[own] + place] = order[i]
            i += 1
            for k in range(rows.first[row], rows.first[row + 1]):
                front = np.int64(home[rows.column[k]])
                into, at = plan.place, np.int64(rows.entry[k])
                while front != own and plan.row[end[front] - 1] != row:
                    into[at] = end[front] - first[front]
                    into, at = plan.place_in_parent, end[front]
                    plan.row[at] = row
                    end[front] += 1
                    front = above[front]
                into[at] = place if front == own else end[front] - 1 - first[front]


@lean_kernel
def lay_out(
    plan: Elimination, first: Indices, stack: Ints, share: Ints, height: Ints, peak: Ints
) -> tuple[int, int]:
    """Updates live on two stacks for each share, by the parity of depth, so none is ever moved.

    `stack` comes as each front's parent. Returns where scratch space begins, and how much it needs.
    """
    end, scratch = _SCALARS, plan.rows
    for front in range(stack.size - 1, -1, -1):
        stack[front] = 2 * share[front] + (0 if stack[front] < 0 else 1 - stack[stack[front]] % 2)
    for front in plan.schedule:
        pivots, rows = plan.pivots[front], plan.first_row[front + 1] - plan.first_row[front]
        own, plan.panel[front] = stack[front], end
        end += tiles.padded(rows, pivots)[1]
        plan.update[front] = height[own]
        height[own] += tiles.padded(rows - pivots, rows - pivots)[1]
        peak[own] = max(peak[own], height[own])
        child = plan.first_child[front]
        while child >= 0:
            height[stack[child]] = min(height[stack[child]], plan.update[child])
            child = plan.next_sibling[child]
        scratch = max(scratch, _choose_dense_span(plan, first, front))
    for own in range(peak.size):
        height[own], end = end, end + peak[own]
    for front in range(stack.size):
        plan.update[front] += height[stack[front]]
    return end, scratch + tiles.SPARE


@lean_kernel
def _choose_dense_span(plan: Elimination, first: Indices, front: int) -> int:
    """Returns the scratch space that it needs."""
    low, high, pairs, count = plan.rows, 0, 0.0, 0
    for i in range(plan.first_column[front], plan.first_column[front + 1]):
        begin, end = first[plan.column[i]] + 1, first[plan.column[i] + 1]
        for k in range(begin, end):
            low, high = min(low, plan.place[k]), max(high, plan.place[k] + 1)
        pairs, count = pairs + (end - begin) * (end - begin) / 2, count + 1
    span = max(high - low, 0)
    if _PAIR * pairs <= _overhead(span) + count * span * (_FLOP * span + _PAIR):
        return 0
    plan.dense_from[front], plan.dense_span[front] = low, span
    return span * (span + count)
