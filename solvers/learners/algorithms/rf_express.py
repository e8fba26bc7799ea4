"""RF-Express (Ménard et al., "Fast active learning for pure exploration in RL", ICML 2021).

W_h = min(H, 15H²·β/n + (1 + 1/H)·p̂·max W_{h+1}) is played greedily until 2·(3e·√W_1 + W_1) ≤ ε.
"""

import math

from phistar.solvers.learners.algorithm import REWARD_FREE, Algorithm
from phistar.solvers.learners.loop import Phase, Phases, rule
from phistar.solvers.learners.planning import mean_upper, planner
from phistar.solvers.learners.records import HUGE, Record, Records
from phistar.solvers.learners.settings import BONUS_OPTIONS
from phistar.solvers.learners.thresholds import bernstein_threshold
from phistar.solvers.numerics.compiled import inlined


class RFExpress(Algorithm):
    name, title, family = "rf_express", "RF-Express", REWARD_FREE
    statistic = "2·(3e·√w + w)"
    options = BONUS_OPTIONS
    bounds = (*REWARD_FREE.lower_bounds, "rf_express", "minimax_rfe")
    effort = 0.05

    def phases(self) -> Phases:
        learner = self.learner
        self.restart(*bernstein_threshold(learner, learner.log_union(3, self.settings.delta)))
        learner.begin(threshold=self.settings.epsilon)
        yield Phase(_RULE)


@inlined
def _back_up(
    state: Record, cell: Record, row: Record, edges: Records, later: Records, h: int, horizon: int
) -> None:
    bonus = state.scale * (15 * horizon * horizon) * row.rate
    bound = bonus + (1 + 1 / horizon) * mean_upper(row, edges, later)
    cell.upper = min(bound, horizon if state.clip else HUGE)


@inlined
def _accuracy(upper: float, lower: float, width: float) -> float:
    return 2 * (3 * math.e * math.sqrt(upper) + upper)


_RULE = rule("rf_express", planner("rf_express", _back_up, _accuracy))
