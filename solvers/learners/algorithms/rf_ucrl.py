"""RF-UCRL (Kaufmann et al., "Adaptive Reward-Free Exploration", ALT 2021, equation 2).

E_h = min(H−h, (H−h)·√(2β/n) + p̂·max E_{h+1}) bounds the error of every policy's estimated value,
for every reward. It is played greedily until 2·E_1 ≤ ε.
"""

import math

from phistar.solvers.learners.algorithm import REWARD_FREE, Algorithm
from phistar.solvers.learners.loop import Phase, Phases, rule
from phistar.solvers.learners.planning import mean_upper, planner
from phistar.solvers.learners.records import HUGE, Record, Records
from phistar.solvers.learners.settings import BONUS_OPTIONS
from phistar.solvers.learners.thresholds import kl_threshold
from phistar.solvers.numerics.compiled import inlined


class RFUCRL(Algorithm):
    name, title, family = "rf_ucrl", "RF-UCRL", REWARD_FREE
    statistic = "2·E, twice the bound on the estimation error"
    options = BONUS_OPTIONS
    bounds = (*REWARD_FREE.lower_bounds, "rf_ucrl", "minimax_rfe")
    effort = 0.05

    def phases(self) -> Phases:
        self.restart(*kl_threshold(self.learner, self.settings.delta))
        self.learner.begin(threshold=self.settings.epsilon)
        yield Phase(_RULE)


@inlined
def _back_up(
    state: Record, cell: Record, row: Record, edges: Records, later: Records, h: int, horizon: int
) -> None:
    stages_left = horizon - 1 - h
    error = state.scale * stages_left * math.sqrt(2 * row.rate) + mean_upper(row, edges, later)
    cell.upper = min(error, stages_left if state.clip else HUGE)


@inlined
def _accuracy(upper: float, lower: float, width: float) -> float:
    return 2 * upper


_RULE = rule("rf_ucrl", planner("rf_ucrl", _back_up, _accuracy))
