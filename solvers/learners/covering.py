"""Covering a target by CovGame (Al-Marjani, Tirinzoni and Kaufmann, COLT 2023, appendix C).

A weighted-majority player puts the reward λ on the least visited targets of the current group
X_k = {c > max(c_min, 1)·2^k}, and a policy player collects it. A phase lasts until all targets
outside the next group are met; the λ player then restarts.
"""

import math
from typing import Any, ClassVar

import numpy as np

from phistar.solvers.learners.algorithm import COVERAGE, Algorithm, Departure, Need
from phistar.solvers.learners.loop import (
    Observe,
    Phase,
    Phases,
    Rule,
    Think,
    kernel_of,
    observe_nothing,
    rule,
)
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.planning import moments, plan_best_response, planner
from phistar.solvers.learners.records import HUGE, NONE, Record, Records
from phistar.solvers.learners.settings import BONUS_OPTIONS, TARGET, LearnerSettings, Option
from phistar.solvers.learners.thresholds import bernstein_threshold
from phistar.solvers.numerics.arrays import Bools
from phistar.solvers.numerics.compiled import inlined, lean_kernel

KNOWN_TRANSITIONS = Option(
    "known_transitions",
    bool,
    False,
    "`covgame` and `indicator` play a best response in place of UCBVI.",
)

# Of the variance-tuned learning rate of Cesa-Bianchi, Mansour and Stoltz.
_RATE_CONSTANT = math.sqrt(2 * (math.sqrt(2) - 1) / (math.e - 2))


class Coverer(Algorithm):
    """An algorithm that has a policy player cover the user's target."""

    family = COVERAGE
    statistic, stops_at_epsilon = "missing visits", False
    options: ClassVar[tuple[Option[Any], ...]] = (TARGET, KNOWN_TRANSITIONS, *BONUS_OPTIONS)
    bounds: ClassVar[tuple[str, ...]] = COVERAGE.lower_bounds

    @classmethod
    def needs(cls, settings: LearnerSettings) -> Need:
        return Need.TRANSITIONS if settings[KNOWN_TRANSITIONS] else Need.NOTHING

    @classmethod
    def departures(cls, settings: LearnerSettings) -> list[Departure]:
        if not settings[KNOWN_TRANSITIONS]:
            return super().departures(settings)
        # A best response has neither counts nor bonuses.
        effect = "The learner is told the transitions, and plays a best response in place of UCBVI."
        return [Departure(KNOWN_TRANSITIONS.name, effect, keeps_guarantee=True)]

    def policy_player(self) -> Phase:
        if self.settings[KNOWN_TRANSITIONS]:
            return Phase(_BEST_RESPONSE)
        restart_optimist(self, self.settings.delta)
        return Phase(OPTIMIST)


def restart_optimist(algorithm: Algorithm, delta: float) -> None:
    """The policy player that is not told the transitions is UCBVI, at risk δ/2."""
    learner = algorithm.learner
    algorithm.restart(*bernstein_threshold(learner, learner.log_union(4, delta)))


def seek(algorithm: Algorithm, h: int, s: int, episodes: float, delta: float) -> None:
    """Begin a phase in which a fresh UCBVI is paid for being in s at stage h."""
    restart_optimist(algorithm, delta)
    rewards = algorithm.learner.cells["reward"]
    rewards[:], rewards[h, s] = 0, 1
    algorithm.learner.begin(until=algorithm.episodes + episodes)


def cover(learner: Learner, policy_player: Phase) -> Phases:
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
        yield policy_player
    state["reweighs"] = False


def wait_for(learner: Learner, awaited: Bools | bool = True) -> None:
    """Begin a phase that ends when the awaited targets are met."""
    cells = learner.cells
    missing = np.maximum(np.ceil(cells["target"]) - cells["visits"], 0)
    cells["due"] = awaited & (missing > 0)
    learner.state["missing"] = missing.sum()
    learner.begin(due=int(cells["due"].sum()))


@lean_kernel
def _reweigh(cells: Records, state: Record) -> None:
    """λ ∝ exp(−ξ·visits since the restart), given the last episode's gain."""
    state.variance += max(state.gain * (1 - state.gain), 0.0)
    least, size = math.inf, 0
    for cell in cells.flat:
        least = min(least, cell.recent)
        size += cell.recent < math.inf
    rate = 1.0
    if state.variance > 0:
        rate = min(rate, _RATE_CONSTANT * math.sqrt(math.log(size) / state.variance))
    total = 0.0
    for cell in cells.flat:
        if cell.recent < math.inf:
            cell.reward = math.exp(rate * (least - cell.recent))
            total += cell.reward
    scale = 1 / total
    for cell in cells.flat:
        cell.reward *= scale


@inlined
def _back_up(
    state: Record, cell: Record, row: Record, edges: Records, later: Records, h: int, horizon: int
) -> None:
    upper, _, _, variance = moments(row, edges, later)
    bonus = max(math.sqrt(8 * variance * row.rate), 8 * row.rate) if h < horizon - 1 else 0.0
    cell.upper = min(cell.reward + upper + state.scale * bonus, 1.0 if state.clip else HUGE)


@inlined
def _count_gain(learner: Learner) -> None:
    state = learner.registers[0]
    state.gain = 0.0
    for h in range(learner.path.size):
        step = learner.path[h]
        if step.state != NONE:
            cell = learner.cells[h, step.state, step.action]
            cell.recent += 1
            state.gain += cell.reward
            if cell.visits - 1 < cell.target <= cell.visits:
                cell.reward = 0.0  # a target that is met pays no more, unless λ is set anew


plan_optimistically = planner("optimist", _back_up)


def player(name: str, also: Observe = observe_nothing, plan: Think = plan_optimistically) -> Rule:
    """It collects the cells' rewards: λ's inside `cover`, and elsewhere those that were set.
    `also` takes something more from each episode."""

    @kernel_of(name)
    def think(learner: Learner, own: Any) -> int:
        state = learner.registers[0]
        if state.reweighs:
            _reweigh(learner.cells, state)
            state.all_stale = True
        return plan(learner, ())

    @kernel_of(name)
    def observe(learner: Learner, own: Any) -> None:
        _count_gain(learner)
        also(learner, own)

    return rule(name, think, observe=observe)


OPTIMIST = player("optimist")
_BEST_RESPONSE = player("best_response", plan=plan_best_response)
