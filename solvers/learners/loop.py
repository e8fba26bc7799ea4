"""The one episode loop: plan, check the goal, play an episode, count it."""

import numpy as np

from phistar.solvers.learners import covgame, eprl, planning, rf_express, rf_ucrl
from phistar.solvers.learners.draws import gaussian, uniform
from phistar.solvers.learners.memory import Learner, count_transition
from phistar.solvers.learners.records import (
    BPI_UCRL,
    EPRL,
    FIXED_POLICY,
    NONE,
    RF_EXPRESS,
    RF_UCRL,
    UCBVI,
    Record,
    Records,
)
from phistar.solvers.learners.world import World, draw_successor
from phistar.solvers.numerics.compiled import inlined, lean_kernel

# The episodes after which the statistic is traced: ten a decade, past any possible run.
CHECKPOINTS = np.append(0, np.unique(np.round(np.logspace(0, 16, 161)))).astype(np.int64)


@lean_kernel
def play(world: World, dice: Records, learner: Learner, max_episodes: int, work: int) -> bool:
    """Play until the phase's goal is met (True), or `max_episodes` or the work allowed run out.

    All state is in `learner` and `dice`, so how a run is cut into calls makes no difference.
    """
    state = learner.registers[0]
    while True:
        if not state.planned:
            work -= _think(learner, state)
            state.planned = True
            if state.episodes == CHECKPOINTS[state.traced]:
                learner.trace[state.traced] = state.statistic
                state.traced += 1
        if state.due == 0 or state.statistic <= state.threshold or state.episodes >= state.until:
            return True
        if state.episodes >= max_episodes or work <= 0:
            return False
        _play_episode(world, dice[0], learner, state)
        work -= learner.cells.shape[0]


@inlined
def _think(learner: Learner, state: Record) -> int:
    """Update the policy and the statistic. Returns a measure of the work."""
    if state.rule == EPRL:
        eprl.plan(learner)
        return learner.cells.size
    work = 0
    if state.reweighs:
        covgame.reweigh(learner.cells, state)
    if state.rule != FIXED_POLICY:
        work = planning.plan(learner)
    pooled = state.learns and learner.rows.shape[0] < learner.cells.shape[0]
    state.all_stale = pooled or state.reweighs
    if RF_UCRL <= state.rule <= UCBVI:
        upper = lower = width = 0.0
        for s in range(learner.start.size):
            chance, node = learner.start[s], learner.nodes[0, s]
            upper += chance * node.upper
            lower += chance * node.lower
            width += chance * node.width
        work += learner.start.size
        if state.rule == RF_UCRL:
            state.statistic = rf_ucrl.accuracy(upper)
        elif state.rule == RF_EXPRESS:
            state.statistic = rf_express.accuracy(upper)
        else:
            state.statistic = upper - lower if state.rule == BPI_UCRL else width
    elif not state.held:
        state.statistic = state.missing
    return work


@inlined
def _play_episode(world: World, dice: Record, learner: Learner, state: Record) -> None:
    horizon, ended, _ = learner.cells.shape
    state.gain = 0.0
    s = draw_successor(world, world.first_outcome.size - 2, dice)
    for h in range(horizon):
        if s == ended:
            learner.path[h, 0] = NONE
            continue
        a = learner.nodes[h, s].choice
        if state.rule == FIXED_POLICY:
            a = _draw_action(learner.cells, h, s, state)
        successor = draw_successor(world, world.row[min(h, world.row.shape[0] - 1), s, a], dice)
        learner.path[h, 0], learner.path[h, 1] = s, a
        cell = learner.cells[h, s, a]
        _count_visit(state, cell)
        if state.learns:
            count_transition(learner, h, s, a, successor)
        elif state.rule == EPRL:
            eprl.count_reward(state, cell, world.reward[h, s, a] + world.sigma * gaussian(dice))
        s = successor
    state.episodes += 1
    state.planned = False


@inlined
def _count_visit(state: Record, cell: Record) -> None:
    was_short = cell.visits < cell.target
    cell.visits += 1
    cell.recent += 1
    state.gain += cell.reward
    if was_short:
        state.missing -= 1
        if cell.visits >= cell.target:
            state.due -= cell.due
            cell.reward = 0.0  # the indicator's rule; CovGame sets every reward anew


@inlined
def _draw_action(cells: Records, h: int, s: int, state: Record) -> int:
    chance, action = uniform(state), 0
    for a in range(cells.shape[2]):
        if cells[h, s, a].weight > 0:
            action = a
            chance -= cells[h, s, a].weight
            if chance < 0:
                break
    return action
