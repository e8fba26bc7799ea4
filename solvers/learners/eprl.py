"""EPRL (Tirinzoni, Al-Marjani and Kaufmann, NeurIPS 2022), for a known graph and noisy rewards.

Each arc's mean has the bonus √(β/n), β = 2σ²·log(4n²·arcs/δ). An arc is dropped once no path
through it can match the best lower value of that path's start. It stops when the widest
confidence interval of an active path is within ε or one path is left, and recommends the active
path with the best upper value. An arc is active while its cell is `available`.
"""

import math

from phistar.solvers.learners.draws import uniform
from phistar.solvers.learners.memory import Learner, Phases
from phistar.solvers.learners.records import EPRL, HUGE, Record
from phistar.solvers.learners.settings import LearnerSettings
from phistar.solvers.numerics.compiled import inlined, lean_kernel

_ROUNDING = 1e-12  # a stage; keeps rounding from dropping the best path when σ is tiny


def phases(learner: Learner, settings: LearnerSettings) -> Phases:
    cells, state = learner.cells, learner.state
    state["rule"], state["max_coverage"] = EPRL, settings.sampling == "max_coverage"
    state["base"] = math.log(4 * cells["available"].sum()) - math.log(settings.delta)
    state["scale"] = settings.bonus_scale * settings.sigma
    cells["bonus"] = HUGE
    learner.begin(threshold=settings.epsilon)
    try:
        yield
    finally:
        learner.recommend_greedy("upper")


@inlined
def count_reward(state: Record, cell: Record, reward: float) -> None:
    """For a cell whose visit has been counted."""
    cell.reward += (reward - cell.reward) / cell.visits
    beta = 2 * (state.base + 2 * math.log(cell.visits))
    cell.bonus = state.scale * math.sqrt(beta / cell.visits)


@lean_kernel
def plan(learner: Learner) -> None:
    state, nodes = learner.registers[0], learner.nodes
    while True:
        _bound_paths(learner)
        if not _eliminate(learner):
            break
    state.statistic = 0.0
    for s in range(learner.cells.shape[1]):
        if learner.start[s] > 0 and nodes[0, s].forks:
            state.statistic += learner.start[s] * nodes[0, s].width


@lean_kernel
def _bound_paths(learner: Learner) -> None:
    """The best upper and lower value, width and sampling index of the active paths from a node."""
    cells, nodes, rows, state = learner.cells, learner.nodes, learner.rows, learner.registers[0]
    horizon, states, actions = cells.shape
    fewest_visits = math.inf
    for h in range(horizon if state.max_coverage else 0):
        for s in range(states):
            for a in range(actions):
                if cells[h, s, a].available:
                    fewest_visits = min(fewest_visits, cells[h, s, a].visits)
    for h in range(horizon - 1, -1, -1):
        for s in range(states):
            node = nodes[h, s]
            node.upper = node.lower = node.width = node.weight = node.lead = -math.inf
            node.forks = False
            ties = 0
            for a in range(actions):
                cell = cells[h, s, a]
                if not cell.available:
                    continue
                edge = learner.edges[rows[min(h, rows.shape[0] - 1), s, a].first]
                later = nodes[h + 1, edge.successor]
                cell.upper = cell.reward + cell.bonus + later.upper
                cell.lower = cell.reward - cell.bonus + later.lower
                cell.width = 2 * cell.bonus + later.width
                cell.weight = cell.width
                if state.max_coverage:
                    cell.weight = (cell.visits == fewest_visits) + later.weight
                node.forks |= later.forks or ties > 0
                node.upper, node.lower = max(node.upper, cell.upper), max(node.lower, cell.lower)
                node.width = max(node.width, cell.width)
                if cell.weight >= node.weight:
                    ties = ties + 1 if cell.weight == node.weight else 1
                    if ties == 1 or uniform(state) * ties < 1:
                        node.weight, node.choice = cell.weight, a


@lean_kernel
def _eliminate(learner: Learner) -> bool:
    """Drop the arcs that no possibly optimal path takes. True if there were any."""
    cells, nodes, rows = learner.cells, learner.nodes, learner.rows
    horizon, states, actions = cells.shape
    for s in range(states):
        if learner.start[s] > 0:
            nodes[0, s].lead = -nodes[0, s].lower
    dropped = False
    for h in range(horizon):
        for s in range(states):
            lead = nodes[h, s].lead
            for a in range(actions):
                cell = cells[h, s, a]
                if not cell.available:
                    continue
                if lead + cell.upper < -_ROUNDING * horizon:
                    cell.available, dropped = False, True
                else:
                    edge = learner.edges[rows[min(h, rows.shape[0] - 1), s, a].first]
                    later = nodes[h + 1, edge.successor]
                    later.lead = max(later.lead, lead + cell.reward + cell.bonus)
    return dropped
