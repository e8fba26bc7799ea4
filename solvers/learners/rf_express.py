"""RF-Express (Ménard et al., "Fast active learning for pure exploration in RL", ICML 2021).

W_h = min(H, 15H²·β/n + (1 + 1/H)·p̂·max W_{h+1}) is played greedily until 2·(3e·√W_1 + W_1) ≤ ε.
"""

import math

from phistar.solvers.learners.memory import Learner, Phases
from phistar.solvers.learners.records import HUGE, RF_EXPRESS, Record
from phistar.solvers.learners.settings import LearnerSettings
from phistar.solvers.numerics.compiled import inlined

LOG_8E = math.log(8) + 1


def phases(learner: Learner, settings: LearnerSettings) -> Phases:
    restart_with_bernstein_threshold(learner, RF_EXPRESS, learner.log_union(3, settings.delta))
    learner.begin(threshold=settings.epsilon)
    yield


def restart_with_bernstein_threshold(learner: Learner, rule: int, log_union: float) -> None:
    """β(n) = log_union + S·log(8e·(n + 1))."""
    states = learner.sizes[0]
    learner.restart(rule, log_union + states * LOG_8E, states)


@inlined
def back_up(state: Record, cell: Record, row: Record, later: float, horizon: int) -> None:
    bound = state.scale * 15 * horizon * horizon * row.rate + (1 + 1 / horizon) * later
    cell.upper = min(bound, horizon if state.clip else HUGE)


@inlined
def accuracy(bound: float) -> float:
    return 2 * (3 * math.e * math.sqrt(bound) + bound)
