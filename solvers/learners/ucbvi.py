"""UCBVI with the Bernstein bonuses of Ménard et al. (ICML 2021, section 4 and appendix B).

BPI-UCBVI stops once its bound G on the current policy's gap is at most ε, and recommends that
policy. The fixed-budget conversion recommends one of the policies played, drawn uniformly.
"""

import math

import numpy as np

from phistar.solvers.learners.memory import Learner, Phases
from phistar.solvers.learners.records import HUGE, UCBVI, Record
from phistar.solvers.learners.rf_express import LOG_8E, restart_with_bernstein_threshold
from phistar.solvers.learners.settings import LearnerSettings
from phistar.solvers.numerics.compiled import inlined


def adaptive_phases(learner: Learner, settings: LearnerSettings) -> Phases:
    _restart(learner, settings.delta)
    learner.begin(threshold=settings.epsilon)
    yield


def fixed_budget_phases(learner: Learner, settings: LearnerSettings) -> Phases:
    """A reservoir of one policy, so the draw is uniform wherever the run is cut off."""
    _restart(learner, settings.delta)
    random = np.random.default_rng(int(learner.state["stream"]))
    choice = learner.nodes["choice"]
    learner.begin(until=0)
    yield
    kept = choice.copy()
    try:
        while (played := int(learner.state["episodes"])) < settings.max_episodes:
            kept = choice.copy()
            # The policy of episode t stays until episode u with probability t/u.
            stays_until = math.floor((played + 1) / (1 - random.random()))
            learner.state["until"] = min(stays_until, settings.max_episodes)
            yield
    finally:
        choice[:] = kept


def _restart(learner: Learner, delta: float) -> None:
    log_union = learner.log_union(3, delta)
    restart_with_bernstein_threshold(learner, UCBVI, log_union)
    learner.state["fine_base"] = log_union + LOG_8E


@inlined
def back_up(
    state: Record,
    cell: Record,
    row: Record,
    later: tuple[float, float, float],
    variance: float,
    horizon: int,
) -> None:
    """`later` is the mean under p̂ of the next upper values, lower values and G."""
    upper, lower, width = later
    deviation = state.scale * math.sqrt(variance * (state.fine_base + row.growth) * row.share)
    correction = state.scale * horizon * horizon * row.rate
    bonus = 3 * deviation + 14 * correction + (upper - lower) / horizon
    ceiling = horizon if state.clip else HUGE
    cell.upper = min(cell.reward + upper + bonus, ceiling)
    cell.lower = max(cell.reward + lower - bonus, 0.0 if state.clip else -HUGE)
    cell.width = min(6 * deviation + 36 * correction + (1 + 3 / horizon) * width, ceiling)
