"""BPI-UCBVI (Ménard et al., ICML 2021, section 4 and appendix B).

It is UCBVI with Bernstein bonuses. It stops once its bound G on the current policy's gap is at most
ε, and recommends that policy.
"""

import math

from phistar.solvers.learners.algorithm import BEST_POLICY, Algorithm, Need
from phistar.solvers.learners.loop import Phase, Phases, rule
from phistar.solvers.learners.planning import moments, planner
from phistar.solvers.learners.records import HUGE, Record, Records
from phistar.solvers.learners.settings import BONUS_OPTIONS
from phistar.solvers.learners.thresholds import LOG_8E, bernstein_threshold
from phistar.solvers.numerics.compiled import inlined


class BPIUCBVI(Algorithm):
    name, title, family = "bpi_ucbvi", "BPI-UCBVI", BEST_POLICY
    statistic = "G, a bound on the current policy's gap"
    options = BONUS_OPTIONS
    bounds = (*BEST_POLICY.lower_bounds, "bpi_ucbvi", "minimax_bpi")
    told = Need.MEAN_REWARDS
    effort = 0.1

    def phases(self) -> Phases:
        ucbvi = self.start_ucbvi()
        self.learner.begin(threshold=self.settings.epsilon)
        yield ucbvi

    def start_ucbvi(self) -> Phase:
        log_union = self.learner.log_union(3, self.settings.delta)
        self.restart(*bernstein_threshold(self.learner, log_union))
        self.learner.state["fine_base"] = log_union + LOG_8E
        return Phase(_RULE)


@inlined
def _back_up(
    state: Record, cell: Record, row: Record, edges: Records, later: Records, h: int, horizon: int
) -> None:
    upper, lower, width, variance = moments(row, edges, later)
    deviation = state.scale * math.sqrt(variance * row.share * (state.fine_base + row.growth))
    correction = state.scale * (horizon * horizon) * row.rate
    bonus = 3 * deviation + 14 * correction + (upper - lower) / horizon
    ceiling = horizon if state.clip else HUGE
    cell.upper = min(cell.reward + upper + bonus, ceiling)
    cell.lower = max(cell.reward + lower - bonus, 0.0 if state.clip else -HUGE)
    cell.width = min(6 * deviation + 36 * correction + (1 + 3 / horizon) * width, ceiling)


@inlined
def _accuracy(upper: float, lower: float, width: float) -> float:
    return width


_RULE = rule("ucbvi", planner("ucbvi", _back_up, _accuracy))
