"""The backward pass of every algorithm that plans in its estimated model.

An episode changes one count a stage. So the pass redoes only the cell that was visited and the
cells with an edge into a node whose values moved, and gives the numbers of a full pass.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from phistar.solvers.learners.loop import Think, kernel_of
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.records import NONE, Record, Records
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import inlined, lean_kernel
from phistar.solvers.numerics.draws import uniform

# Sets a cell's values from (state, cell, row, edges, the next stage's nodes, stage, horizon).
BackUp = Callable[[Record, Record, Record, Records, Records, int, int], None]
# The statistic, from the upper value, lower value and width at the start.
Accuracy = Callable[[float, float, float], float]


def planner(
    name: str, back_up: BackUp, accuracy: Accuracy | None = None, *, extremes: bool = False
) -> Think:
    """With `extremes`, an unseen successor is worth the best and the worst, and not the mean."""

    @kernel_of(name)
    def plan(learner: Learner, own: Any) -> int:
        """Bring the values and the policy, which is greedy for the upper ones, up to date."""
        state, edges, worklists = learner.registers[0], learner.edges, learner.worklists
        horizon, states, actions = learner.cells.shape
        layers = learner.rows.shape[0]
        work = moved = 0
        for h in range(horizon - 1, -1, -1):
            cells, rows = learner.cells[h], learner.rows[learner.layer[h]]
            nodes, later = learner.nodes[h], learner.nodes[h + 1]
            whole = state.all_stale
            if (extremes or not state.clip) and (whole or moved):
                whole |= _value_unseen(later, extremes)
            queued = states if whole else _queue_stale(learner, h, moved)
            work, moved = work + queued, 0
            for i in range(queued):
                s = np.uint64(i if whole else worklists[0, i])
                for a in range(actions):
                    cell = cells[s, a]
                    if cell.available and (whole or cell.stale):
                        cell.stale = False
                        back_up(state, cell, rows[s, a], edges, later, h, horizon)
                if _choose_greedily(state, nodes[s], cells[s]):
                    worklists[1, np.uint64(moved)] = s
                    moved += 1
        state.all_stale = state.learns and layers < horizon  # pooled counts move every stage
        work *= actions + edges.size // (layers * states)
        if accuracy is not None:
            state.statistic = accuracy(*_start_values(learner))
            work += states
        return int(work)

    return plan


@inlined
def _queue_stale(learner: Learner, h: int, moved: int) -> int:
    """Mark the cell visited at stage h and those that lead to a moved node; list their states."""
    cells, nodes, queue = learner.cells[h], learner.nodes[h], learner.worklists[0]
    first_into = learner.first_into[learner.layer[h]]
    queued = 0
    step = learner.path[h]
    if step.state != NONE:
        queue[0], queued = step.state, 1
        cells[step.state, step.action].stale = nodes[step.state].queued = True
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
def _choose_greedily(state: Record, node: Record, cells: Records) -> bool:
    """Give a node the values of its cells, breaking ties at random. True if they moved."""
    node.queued = False
    upper, lower, choice, ties = -math.inf, -math.inf, 0, 0
    for a in range(cells.size):
        cell = cells[a]
        if not cell.available:
            continue
        lower = max(lower, cell.lower)
        if cell.upper == upper:
            ties += 1
            choice = a if uniform(state) * ties < 1 else choice
        else:
            better = cell.upper > upper
            choice, ties = a if better else choice, 1 if better else ties
            upper = max(upper, cell.upper)
    width, node.choice = cells[choice].width, choice
    if ties and (upper != node.upper or lower != node.lower or width != node.width):
        node.upper, node.lower, node.width = upper, lower, width
        return True
    return False


@inlined
def _start_values(learner: Learner) -> tuple[float, float, float]:
    upper = lower = width = 0.0
    for s in range(learner.start.size):
        chance, node = learner.start[s], learner.nodes[0, s]
        upper += chance * node.upper
        lower += chance * node.lower
        width += chance * node.width
    return upper, lower, width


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


@inlined
def mean_upper(row: Record, edges: Records, later: Records) -> float:
    """The mean of the next upper values under p̂."""
    upper = later[later.size - 1].upper if row.count == 0 else 0.0
    for k in range(row.first, row.last):
        upper += edges[k].count * later[edges[k].successor].upper
    return float(upper * row.share)


@inlined
def moments(row: Record, edges: Records, later: Records) -> tuple[float, float, float, float]:
    """Under p̂, the mean upper value, lower value and width, and the variance of the first."""
    unseen, upper = later[later.size - 1], mean_upper(row, edges, later)
    lower, width = (unseen.lower, unseen.width) if row.count == 0 else (0.0, 0.0)
    variance = 0.0
    for k in range(row.first, row.last):
        chance, node = edges[k].count * row.share, later[edges[k].successor]
        variance += chance * (node.upper - upper) * (node.upper - upper)
        lower += chance * node.lower
        width += chance * node.width
    return upper, lower, width, variance


@inlined
def _back_up_plainly(
    state: Record, cell: Record, row: Record, edges: Records, later: Records, h: int, horizon: int
) -> None:
    cell.upper = cell.reward + mean_upper(row, edges, later)


plan_best_response = planner("best_response", _back_up_plainly)


def best_response(learner: Learner, rewards: Floats, ending_reward: float = 0.0) -> Ints:
    """A view of the policy, [h][s], that is optimal in p̂ for rewards [h][s][a] or [s][a]."""
    learner.set_rewards(rewards, ending_reward)
    learner.state["all_stale"] = True
    plan_best_response(learner, ())
    return learner.choices
