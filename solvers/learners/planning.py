"""The backward pass of every algorithm that plans in its estimated model.

An episode changes one count a stage. So the pass redoes only the cell that was visited and the
cells with an edge into a node whose values moved, and gives the numbers of a full pass.
"""

import math

import numpy as np

from phistar.solvers.learners import bpi_ucrl, covgame, rf_express, rf_ucrl, ucbvi
from phistar.solvers.learners.draws import uniform
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.records import (
    BEST_RESPONSE,
    BPI_UCRL,
    CHANGING_REWARDS,
    NONE,
    RF_EXPRESS,
    RF_UCRL,
    Record,
    Records,
)
from phistar.solvers.numerics.compiled import inlined, lean_kernel


@lean_kernel
def plan(learner: Learner) -> int:
    """Bring the values and the greedy policy up to date. Returns a measure of the work."""
    state = learner.registers[0]
    looks_at_unseen = state.rule == BPI_UCRL or not state.clip
    work = moved = 0
    for h in range(learner.cells.shape[0] - 1, -1, -1):
        whole = state.all_stale
        if looks_at_unseen and (whole or moved):
            whole |= _value_unseen(learner.nodes[h + 1], state.rule == BPI_UCRL)
        queued = learner.cells.shape[1] if whole else _queue_stale(learner, h, moved)
        # Given as a constant, the rule leaves no branch in the cheapest and most used update.
        if state.rule == RF_UCRL:
            moved = _update_nodes(learner, h, queued, whole, RF_UCRL)
        else:
            moved = _update_nodes(learner, h, queued, whole, state.rule)
        work += queued
    edges_a_node = learner.edges.size // (learner.rows.shape[0] * learner.rows.shape[1])
    return int(work * (learner.cells.shape[2] + edges_a_node))


@inlined
def _queue_stale(learner: Learner, h: int, moved: int) -> int:
    """Mark the cell visited at stage h and those that lead to a moved node; list their states."""
    cells, nodes, queue = learner.cells[h], learner.nodes[h], learner.worklists[0]
    first_into = learner.first_into[min(h, learner.rows.shape[0] - 1)]
    queued = 0
    if learner.path[h, 0] != NONE:
        queue[0], queued = learner.path[h, 0], 1
        cells[queue[0], learner.path[h, 1]].stale = nodes[queue[0]].queued = True
    for i in range(moved):
        index = first_into[learner.worklists[1, i]]
        while index != NONE:
            edge = learner.edges[index]
            cells[edge.state, edge.action].stale = True
            if not nodes[edge.state].queued:
                nodes[edge.state].queued = True
                queue[queued] = edge.state
                queued += 1
            index = edge.next_into
    return queued


@inlined
def _update_nodes(learner: Learner, h: int, queued: int, whole: bool, rule: int) -> int:
    """Redo the queued nodes of stage h, or all. List the states whose values moved."""
    state, horizon = learner.registers[0], learner.cells.shape[0]
    cells, rows = learner.cells[h], learner.rows[min(h, learner.rows.shape[0] - 1)]
    nodes, later = learner.nodes[h], learner.nodes[h + 1]
    moved = 0
    for i in range(queued):
        s = np.uint64(i if whole else learner.worklists[0, i])
        node = nodes[s]
        node.queued = False
        upper, lower, choice, ties = -math.inf, -math.inf, 0, 0
        for a in range(cells.shape[1]):
            cell = cells[s, a]
            if not cell.available:
                continue
            if whole or cell.stale:
                cell.stale = False
                _back_up(rule, state, cell, rows[s, a], learner.edges, later, h, horizon)
            lower = max(lower, cell.lower)
            if cell.upper == upper:
                ties += 1
                choice = a if uniform(state) * ties < 1 else choice
            else:
                better = cell.upper > upper
                choice, ties = a if better else choice, 1 if better else ties
                upper = max(upper, cell.upper)
        width, node.choice = cells[s, choice].width, choice
        if ties and (upper != node.upper or lower != node.lower or width != node.width):
            node.upper, node.lower, node.width = upper, lower, width
            learner.worklists[1, np.uint64(moved)] = s
            moved += 1
    return moved


@inlined
def _back_up(
    rule: int,
    state: Record,
    cell: Record,
    row: Record,
    edges: Records,
    later: Records,
    h: int,
    horizon: int,
) -> None:
    if rule == BPI_UCRL:
        bpi_ucrl.back_up(state, cell, row, edges, later)
        return
    unseen = later[later.size - 1]
    upper = unseen.upper if row.count == 0 else 0.0
    for k in range(row.first, row.last):
        upper += edges[k].count * later[edges[k].successor].upper
    upper *= row.share
    if rule == RF_UCRL:
        rf_ucrl.back_up(state, cell, row, upper, horizon - 1 - h)
    elif rule == RF_EXPRESS:
        rf_express.back_up(state, cell, row, upper, horizon)
    elif rule == BEST_RESPONSE:
        cell.upper = cell.reward + upper
    else:
        lower, width = (unseen.lower, unseen.width) if row.count == 0 else (0.0, 0.0)
        variance = 0.0
        for k in range(row.first, row.last):
            chance, node = edges[k].count * row.share, later[edges[k].successor]
            variance += chance * (node.upper - upper) * (node.upper - upper)
            lower += chance * node.lower
            width += chance * node.width
        if rule == CHANGING_REWARDS:
            covgame.back_up(state, cell, row, upper, variance, horizon - 1 - h)
        else:
            ucbvi.back_up(state, cell, row, (upper, lower, width), variance, horizon)


@lean_kernel
def _value_unseen(nodes: Records, extremes: bool) -> bool:
    """Give a stage's last node the extreme or the mean values of the others. True if they moved."""
    count, upper, lower, width = 0, 0.0, 0.0, 0.0
    best, worst = -math.inf, math.inf
    for s in range(nodes.size - 1):
        node = nodes[s]
        if node.possible:
            count += 1
            upper, lower, width = upper + node.upper, lower + node.lower, width + node.width
            best, worst = max(best, node.upper), min(worst, node.lower)
    if count == 0:
        return False
    upper, lower, width = upper / count, lower / count, width / count
    if extremes:
        upper, lower = best, worst
    unseen = nodes[nodes.size - 1]
    moved = upper != unseen.upper or lower != unseen.lower or width != unseen.width
    unseen.upper, unseen.lower, unseen.width = upper, lower, width
    return bool(moved)
