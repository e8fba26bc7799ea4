"""From an elimination tree to the plan of a factor: where each number lies in one flat store.

Each column of A is a clique of A·Aᵀ, and is assembled in the front of its first row. Each row of a
front has a *slot*, which holds its part of a vector while that is solved for.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.numerics.arrays import Indices, Ints
from phistar.solvers.numerics.cholesky import tiles
from phistar.solvers.numerics.cholesky.tree import FLOP, Fronts, RowIndex, Tree, fronts_of, overhead
from phistar.solvers.numerics.columns import Columns, grouped
from phistar.solvers.numerics.compiled import kernel, lean_kernel
from phistar.solvers.numerics.lanes import TILE

_PAIR = 0.8  # the cost of adding one product of two entries


class Pattern(NamedTuple):
    """A with its columns in the order of the fronts, and slots for rows."""

    first: Indices
    slot: Indices
    entry: Indices  # each one's place in A
    column: Indices
    pivot_slot: Indices  # by row of A


class Elimination(NamedTuple):
    fronts: Fronts
    in_parent: Indices  # by slot: that of the same row in the parent
    origin: Ints  # by slot: the entry for slots i ≥ j of a front is store[origin[j] + i]
    pattern: Pattern
    scratch: int  # an offset, of room for a front that BLAS assembles
    size: int
    cost: float


def plan_fronts(columns: Columns, tree: Tree) -> Elimination:
    fronts, front_of = fronts_of(tree)
    home = front_of.take(tree.leading)
    first_column, column = grouped(home, fronts.size - 1)
    fronts["first_column"] = first_column
    slots = int(fronts["rows"].sum()) + TILE * (1 + fronts.size)
    in_parent, origin = np.empty(slots, np.uint32), np.empty(slots, np.int64)
    order = tree.order.take(grouped(front_of, fronts.size - 1)[1])
    # A copy only gives room of the right size and type.
    first, slot, entry = columns.first.copy(), columns.row.copy(), columns.row.copy()
    pattern = Pattern(first, slot, entry, column, order.copy())
    scratch = _place_fronts(fronts, origin)
    room = _list_rows(
        fronts, in_parent, pattern, columns.first, tree.rows, order, home, home.copy(), home.copy()
    )
    return Elimination(fronts, in_parent, origin, pattern, scratch, scratch + room, tree.cost)


@kernel
def _place_fronts(fronts: Fronts, origin: Ints) -> int:
    """Updates live on two stacks, by the parity of depth, so none is moved. Returns their end."""
    height, peak = np.zeros(2, np.int64), np.zeros(2, np.int64)
    count, end = fronts.size - 1, tiles.ZEROS + TILE
    for own in range(count + 1):
        front = fronts[own]
        front.first_child, front.first_slot = -1, end
        end += tiles.padded(front.rows, front.pivots)[0]
    for own in range(count - 1, -1, -1):
        front = fronts[own]
        if front.parent >= 0:
            parent = fronts[front.parent]
            front.next_sibling, parent.first_child = parent.first_child, own
            front.stack = 1 - parent.stack
    for own in range(count):
        front = fronts[own]
        front.panel, front.update, rest = end, height[front.stack], front.rows - front.pivots
        end += tiles.padded(front.rows, front.pivots)[1]
        height[front.stack] += tiles.padded(rest, rest)[1]
        peak[front.stack] = max(peak[front.stack], height[front.stack])
        below = front.first_child
        while below >= 0:
            child = fronts[below]
            height[child.stack], below = min(height[child.stack], child.update), child.next_sibling
    for stack in range(peak.size):
        height[stack], end = end, end + peak[stack]
    for own in range(count):
        front = fronts[own]
        front.update += height[front.stack]
        at, stride = front.panel - front.first_slot, tiles.padded(front.rows, front.pivots)[0]
        for j in range(front.rows):
            if j == front.pivots:
                at, stride = front.update - front.first_slot - j, tiles.padded(front.rows - j, j)[0]
            origin[front.first_slot + j] = at
            at += stride
    return end


@lean_kernel
def _list_rows(
    fronts: Fronts,
    in_parent: Indices,
    pattern: Pattern,
    first_entry: Indices,
    rows: RowIndex,
    order: Indices,
    home: Indices,
    begin: Indices,  # by column of A: where its first entry goes
    free: Indices,  # and where its next other one does
) -> int:
    """Add each row in turn to the fronts on the paths from its columns' to its own.

    Returns the scratch space that a front needs.
    """
    i = room = 0
    for j in range(home.size):
        column, at = pattern.column[j], pattern.first[j]
        begin[column], free[column] = at, at + 1
        pattern.first[j + 1] = at + first_entry[column + 1] - first_entry[column]
    for own in range(fronts.size - 1):
        last = fronts[own]
        for slot in range(last.first_slot, last.first_slot + last.pivots):
            row = order[i]
            i += 1
            pattern.pivot_slot[row], last.free_slot, last.latest_row = slot, slot + 1, row
            for k in range(rows.first[row], rows.first[row + 1]):
                column, entry = rows.column[k], rows.entry[k]
                leads = entry == first_entry[column]
                at = np.int64(begin[column] if leads else free[column])
                free[column] += not leads
                pattern.entry[at], into, front = entry, pattern.slot, fronts[home[column]]
                while front.latest_row != row:
                    into[at] = front.free_slot
                    into, at = in_parent, front.free_slot
                    front.free_slot, front.latest_row = at + 1, row
                    front = fronts[front.parent]
                into[at] = front.free_slot - 1
    for own in range(fronts.size - 1):
        room = max(room, _choose_dense_span(fronts, own, pattern.first, pattern.slot))
    return room


@lean_kernel
def _choose_dense_span(fronts: Fronts, own: int, first: Indices, slot: Indices) -> int:
    """Returns the scratch space that it needs."""
    front, after = fronts[own], fronts[own + 1]
    low, high, pairs = after.first_slot, 0, 0.0
    for j in range(front.first_column, after.first_column):
        begin, end = first[j] + 1, first[j + 1]
        if begin < end:
            low, high = min(low, slot[begin]), max(high, slot[end - 1] + 1)
            pairs += (end - begin) * (end - begin) / 2
    span, count = max(high - low, 0), after.first_column - front.first_column
    if _PAIR * pairs <= overhead(span) + count * span * (FLOP * span + _PAIR):
        return 0
    front.dense_from, front.dense_span = low, span
    return int(span * (span + count))
