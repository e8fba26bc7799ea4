"""BPI-UCRL (Kaufmann et al., "Adaptive Reward-Free Exploration", ALT 2021, appendix D).

Upper and lower values take the best and worst transitions in the balls KL(p̂, p) ≤ β/n. It plays
the upper ones, stops when the two are within ε, and recommends by the lower ones.
"""

from phistar.solvers.learners.kl import extreme_mean
from phistar.solvers.learners.memory import Learner, Phases
from phistar.solvers.learners.records import BPI_UCRL, Record, Records
from phistar.solvers.learners.rf_ucrl import restart_with_kl_threshold
from phistar.solvers.learners.settings import LearnerSettings
from phistar.solvers.numerics.compiled import inlined


def phases(learner: Learner, settings: LearnerSettings) -> Phases:
    restart_with_kl_threshold(learner, BPI_UCRL, settings.delta)
    learner.begin(threshold=settings.epsilon)
    try:
        yield
    finally:
        learner.recommend_greedy("lower")


@inlined
def back_up(state: Record, cell: Record, row: Record, edges: Records, later: Records) -> None:
    # A ball's width grows as the root of its radius.
    radius = state.scale * state.scale * row.rate
    cell.upper = cell.reward + extreme_mean(row, edges, later, radius, 1.0)
    cell.lower = cell.reward + extreme_mean(row, edges, later, radius, -1.0)
