"""BPI-UCRL (Kaufmann et al., "Adaptive Reward-Free Exploration", ALT 2021, appendix D).

Upper and lower values take the best and worst transitions in the balls KL(p̂, p) ≤ β/n. It plays
the upper ones, stops when the two are within ε, and recommends by the lower ones.
"""

from phistar.solvers.evidence.row_backups import largest_mean
from phistar.solvers.learners.algorithm import BEST_POLICY, Algorithm, Need
from phistar.solvers.learners.loop import Phase, Phases, rule
from phistar.solvers.learners.planning import planner
from phistar.solvers.learners.records import Record, Records
from phistar.solvers.learners.settings import BONUS_SCALE, POOLED_COUNTS
from phistar.solvers.learners.thresholds import kl_threshold
from phistar.solvers.numerics.arrays import Ints
from phistar.solvers.numerics.compiled import inlined, lean_kernel

_LAST_STEP = 1e-4  # of `largest_mean`


class BPIUCRL(Algorithm):
    name, title, family = "bpi_ucrl", "BPI-UCRL", BEST_POLICY
    statistic = "upper minus lower optimal value"
    options = (BONUS_SCALE, POOLED_COUNTS)
    bounds = (*BEST_POLICY.lower_bounds, "bpi_ucrl", "minimax_bpi")
    told = Need.MEAN_REWARDS
    effort = 0.4

    def phases(self) -> Phases:
        self.restart(*kl_threshold(self.learner, self.settings.delta))
        self.learner.begin(threshold=self.settings.epsilon)
        yield Phase(_RULE)

    def recommend(self) -> Ints:
        return self.learner.greedy("lower")


@lean_kernel
def extreme_mean(row: Record, edges: Records, later: Records, radius: float, sign: float) -> float:
    """The largest mean of the next upper values (sign 1), or the least of the lower ones (−1)."""
    seen, bound = edges[row.first : row.last], later["upper"] if sign > 0 else later["lower"]
    value = later["scratch"][: seen.size]
    for k in range(seen.size):
        value[k] = sign * bound[seen[k].successor]
    return sign * largest_mean(value, seen["count"], sign * bound[-1], radius, _LAST_STEP)


@inlined
def _back_up(
    state: Record, cell: Record, row: Record, edges: Records, later: Records, h: int, horizon: int
) -> None:
    # A ball's width grows as the root of its radius.
    radius = state.scale * state.scale * row.rate
    cell.upper = cell.reward + extreme_mean(row, edges, later, radius, 1.0)
    cell.lower = cell.reward + extreme_mean(row, edges, later, radius, -1.0)


@inlined
def _accuracy(upper: float, lower: float, width: float) -> float:
    return upper - lower


_RULE = rule("bpi_ucrl", planner("bpi_ucrl", _back_up, _accuracy, extremes=True))
