"""RF-UCRL (Kaufmann et al., "Adaptive Reward-Free Exploration", ALT 2021, equation 2).

E_h = min(H−h, (H−h)·√(2β/n) + p̂·max E_{h+1}) bounds the error of every policy's estimated value,
for every reward. It is played greedily until 2·E_1 ≤ ε.
"""

import math

from phistar.solvers.learners.memory import Learner, Phases
from phistar.solvers.learners.records import HUGE, RF_UCRL, Record
from phistar.solvers.learners.settings import LearnerSettings
from phistar.solvers.numerics.compiled import inlined


def phases(learner: Learner, settings: LearnerSettings) -> Phases:
    restart_with_kl_threshold(learner, RF_UCRL, settings.delta)
    learner.begin(threshold=settings.epsilon)
    yield


def restart_with_kl_threshold(learner: Learner, rule: int, delta: float) -> None:
    """β(n) = log(2SAH/δ) + (S−1)·log(e·(1 + n/(S−1))), as in Theorems 5 and 11."""
    others = learner.sizes[0] - 1
    offset = max(others, 1)
    base = learner.log_union(2, delta) + others * (1 - math.log(offset))
    learner.restart(rule, base, others, offset)


@inlined
def back_up(state: Record, cell: Record, row: Record, later: float, stages_left: int) -> None:
    error = state.scale * stages_left * math.sqrt(2 * row.rate) + later
    cell.upper = min(error, stages_left if state.clip else HUGE)


@inlined
def accuracy(error: float) -> float:
    return 2 * error
