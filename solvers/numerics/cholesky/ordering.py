"""Choosing the elimination order: a sweep from the last stage to the first, or nested dissection.

The sweep has no fill on trees and is best where a stage is not much wider than the horizon is long.
Dissection wins on chains and on wide stages whose transitions are local.
"""

import numpy as np

from phistar.solvers.numerics.arrays import Indices, Ints
from phistar.solvers.numerics.cholesky.analysis import Elimination, plan_fronts
from phistar.solvers.numerics.cholesky.tree import RowIndex, eliminate_in, rows_of
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import inlined, kernel, lean_kernel

_LARGEST_STORE = 150_000_000  # numbers of 8 bytes
_WORTH_DISSECTING = 20  # cost of the sweep, per entry of A
_LEAF = 24  # rows of a part that is not cut again
_MAY_WIN = 0.8  # a cut between sites scores about as it did in the part that this was cut from


def best_elimination(
    columns: Columns, sweep: Ints, stage: Ints, site: Indices, most_cost: float = np.inf
) -> Elimination | None:
    """The cheaper of `sweep` and its dissection, or None if neither is cheap enough and fits.

    The sweep ends with the rows of the last column. `stage` and `site` are by row, to cut at.
    """
    rows, order = rows_of(columns, sweep.size), sweep.astype(np.uint32)
    tree = eliminate_in(rows, order, _LARGEST_STORE)
    if most_cost == np.inf and tree.cost > _WORTH_DISSECTING * columns.row.size:
        order = _dissect(columns, rows, stage, site, order.copy())
        rival = eliminate_in(rows, order, int(tree.below.sum()))
        tree = min(tree, rival, key=lambda candidate: candidate.cost)
    if not tree.cost < most_cost:
        return None
    plan = plan_fronts(columns, tree)
    return plan if plan.size <= _LARGEST_STORE else None


@kernel
def _dissect(
    columns: Columns, by_row: RowIndex, stage: Ints, site: Indices, order: Indices
) -> Indices:
    """Cut each part at a stage or at a distance between sites, and put the cut after both sides."""
    rows = order.size
    level, queue = np.zeros(rows, np.int64), np.empty(rows, np.uint32)
    crossed = np.zeros(columns.first.size - 1, np.int64)
    latest, twin = np.zeros(site.max() + 1, np.uint32), np.empty(rows, np.uint32)
    starts = np.int64(columns.first[-1]) - columns.first[-2]  # one clique, which stays last
    parts, searches = [(0, rows - starts, 0.0)], 0
    while parts:
        begin, end, last_score = parts.pop()
        if end - begin <= _LEAF:
            continue
        part = order[begin:end]
        at_stage, stage_score = _thinnest_level(part, stage)
        at, score = 0, np.inf
        if min(stage_score, 1.0) > _MAY_WIN * last_score:
            for _ in range(2):  # links the part's rows of each site in a ring
                for row in part:
                    twin[row], latest[site[row]] = latest[site[row]], row
            origin = part[0]
            for _ in range(2):  # the second search starts where the first ended, far out
                searches += 1
                _search(columns, by_row, twin, part, origin, level, queue, crossed, searches)
                origin = queue[part.size - 1]
            at, score = _thinnest_level(part, level)
            last_score = score
        if min(score, stage_score) > 1:
            continue
        by, at = (stage, at_stage) if stage_score <= score else (level, at)
        moved = 0
        for side in (-1, 1, 0):
            side_begins = moved
            for row in part:
                if np.sign(by[row] - at) == side:
                    queue[moved] = row
                    moved += 1
            if side:
                parts.append((begin + side_begins, begin + moved, last_score))
        for i in range(part.size):
            part[i] = queue[i]
    return order


@lean_kernel
def _search(
    columns: Columns,
    by_row: RowIndex,
    twin: Indices,
    part: Indices,
    origin: int,
    level: Ints,
    queue: Indices,
    crossed: Ints,
    stamp: int,
) -> None:
    """Breadth-first levels of the sites in `part`, with an empty level between components."""
    for row in part:
        level[row] = -1
    queued = done = unseen = 0
    while queued < part.size:
        queued = _enqueue(
            origin, level[queue[queued - 1]] + 2 if queued else 0, twin, level, queue, queued
        )
        while done < queued:
            row = queue[done]
            done += 1
            for k in range(by_row.first[row], by_row.first[row + 1]):
                j = by_row.column[k]
                if crossed[j] != stamp:
                    crossed[j] = stamp
                    for entry in range(columns.first[j], columns.first[j + 1]):
                        other = columns.row[entry]
                        queued = _enqueue(other, level[row] + 1, twin, level, queue, queued)
        while unseen < part.size - 1 and level[part[unseen]] >= 0:
            unseen += 1
        origin = part[unseen]


@inlined
def _enqueue(row: int, at: int, twin: Indices, level: Ints, queue: Indices, queued: int) -> int:
    while level[row] < 0:
        level[row], queue[queued] = at, row
        queued += 1
        row = twin[row]
    return queued


@kernel
def _thinnest_level(part: Indices, level: Ints) -> tuple[int, float]:
    """The level with the least size per row on its smaller side, and that ratio."""
    lowest = highest = level[part[0]]
    for row in part:
        lowest, highest = min(lowest, level[row]), max(highest, level[row])
    size = np.zeros(highest - lowest + 1, np.int64)
    for row in part:
        size[level[row] - lowest] += 1
    best, best_score, before = 0, np.inf, 0
    for i in range(size.size):
        score = (size[i] + 0.5) / min(before, part.size - before - size[i])
        if score < best_score:
            best, best_score = lowest + i, score
        before += size[i]
    return best, best_score
