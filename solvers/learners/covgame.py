"""CovGame (Al-Marjani, Tirinzoni and Kaufmann, COLT 2023, Algorithm 1 and appendix C).

A weighted-majority player puts the reward λ on the least visited targets of the current group
X_k = {c > max(c_min, 1)·2^k}, and a policy player collects it. A phase lasts until all targets
outside the next group are met; the λ player then restarts.
"""

import math

import numpy as np

from phistar.solvers.learners.memory import Learner, Phases
from phistar.solvers.learners.records import BEST_RESPONSE, CHANGING_REWARDS, HUGE, Record, Records
from phistar.solvers.learners.rf_express import restart_with_bernstein_threshold
from phistar.solvers.learners.settings import LearnerSettings
from phistar.solvers.numerics.arrays import Bools
from phistar.solvers.numerics.compiled import inlined, lean_kernel

# Of the variance-tuned learning rate of Cesa-Bianchi, Mansour and Stoltz.
_RATE_CONSTANT = math.sqrt(2 * (math.sqrt(2) - 1) / (math.e - 2))


def phases(learner: Learner, settings: LearnerSettings) -> Phases:
    restart_policy_player(learner, settings, settings.delta)
    yield from cover(learner)


def restart_policy_player(learner: Learner, settings: LearnerSettings, delta: float) -> None:
    """UCBVI at risk δ/2, or a best response."""
    if settings.known_transitions:
        learner.state["rule"] = BEST_RESPONSE
    else:
        restart_with_bernstein_threshold(learner, CHANGING_REWARDS, learner.log_union(4, delta))


def cover(learner: Learner) -> Phases:
    """Play the game until the cells' targets are met."""
    cells, state = learner.cells, learner.state
    target = cells["target"]
    group = target > 0
    level = 2 * max(target[group].min(initial=np.inf), 1.0)
    state["reweighs"] = True
    while (unmet := cells["visits"] < target).any():
        while not (unmet & (target <= level)).any():
            group = target > level
            level *= 2
        cells["recent"] = np.where(group, 0, np.inf)
        cells["reward"] = state["gain"] = state["variance"] = 0
        wait_for(learner, target <= level)
        yield
    state["reweighs"] = False


def wait_for(learner: Learner, awaited: Bools | bool = True) -> None:
    """Begin a phase that ends when the awaited targets are met."""
    cells = learner.cells
    missing = np.maximum(np.ceil(cells["target"]) - cells["visits"], 0)
    cells["due"] = awaited & (missing > 0)
    learner.state["missing"] = missing.sum()
    learner.begin(due=int(cells["due"].sum()))


@lean_kernel
def reweigh(cells: Records, state: Record) -> None:
    """λ ∝ exp(−ξ·visits since the restart), given the last episode's gain."""
    state.variance += max(state.gain * (1 - state.gain), 0.0)
    horizon, states, actions = cells.shape
    least, size = math.inf, 0
    for h in range(horizon):
        for s in range(states):
            for a in range(actions):
                least = min(least, cells[h, s, a].recent)
                size += cells[h, s, a].recent < math.inf
    rate = 1.0
    if state.variance > 0:
        rate = min(rate, _RATE_CONSTANT * math.sqrt(math.log(size) / state.variance))
    total = 0.0
    for h in range(horizon):
        for s in range(states):
            for a in range(actions):
                cell = cells[h, s, a]
                if cell.recent < math.inf:
                    cell.reward = math.exp(rate * (least - cell.recent))
                    total += cell.reward
    scale = 1 / total
    for h in range(horizon):
        for s in range(states):
            for a in range(actions):
                cells[h, s, a].reward *= scale


@inlined
def back_up(
    state: Record, cell: Record, row: Record, later: float, variance: float, stages_left: int
) -> None:
    bonus = max(math.sqrt(8 * variance * row.rate), 8 * row.rate) if stages_left else 0.0
    cell.upper = min(cell.reward + later + state.scale * bonus, 1.0 if state.clip else HUGE)
