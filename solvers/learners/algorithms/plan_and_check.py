"""Plan and check, on the episode loop. The learner itself is in `identification.py`."""

from typing import Any, NamedTuple

import numpy as np

from phistar.solvers.evidence.batches import next_action
from phistar.solvers.evidence.knowledge import Knowledge, model_of
from phistar.solvers.learners.algorithm import BEST_POLICY, Algorithm, Need
from phistar.solvers.learners.identification import Identification
from phistar.solvers.learners.loop import Phase, Phases, Place, rule
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.records import HUGE, NONE
from phistar.solvers.learners.settings import GUESS, KNOWN_SUPPORT, POOLED_COUNTS, LearnerSettings
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import inlined

_STEPS_HELD = 200_000


class _Batch(NamedTuple):
    shares: Floats
    taken: Floats
    cell: Ints  # by step
    next_state: Ints
    steps: Ints  # one number: how many are held


class PlanAndCheck(Algorithm):
    name, title, family = "plan_and_check", "Plan and check", BEST_POLICY
    statistic = "proved gap of the recommended policy"
    options = (POOLED_COUNTS, KNOWN_SUPPORT, GUESS)
    bounds = BEST_POLICY.lower_bounds
    told = Need.MEAN_REWARDS

    @classmethod
    def tell(cls, mdp: MDP, settings: LearnerSettings) -> Any:
        knowledge = Knowledge.of(mdp, settings[POOLED_COUNTS], settings[KNOWN_SUPPORT])
        return knowledge, settings[GUESS] and model_of(settings[GUESS])

    @classmethod
    def departures(cls, settings: LearnerSettings) -> list[Any]:
        return []

    def __init__(self, learner: Learner, settings: LearnerSettings, given: Any) -> None:
        super().__init__(learner, settings, given)
        epsilon = min(max(settings.epsilon, 1e-30), 1e30) * settings.unit
        seed = int(learner.state["stream"])
        self._core = Identification(given[0], epsilon, settings.delta, seed, given[1])

    def phases(self) -> Phases:
        core, learner, horizon = self._core, self.learner, len(self.learner.cells)
        held = max(_STEPS_HELD // horizon, 1)
        cell, next_state = np.empty((2, held * horizon), np.int64)
        self.restart()
        while True:
            learner.state["statistic"] = min(core.progress.gap / self.settings.unit, HUGE)
            if core.done:
                learner.begin(until=0)
                none = np.zeros((0, 0, 0))
                yield Phase(_RULE, _Batch(none, none, cell, next_state, cell))  # it only traces
                return
            yield from core.plan()
            current = core.progress.round
            assert current
            episodes, steps = min(core.due, held), np.zeros(1, np.int64)
            learner.begin(until=self.episodes + episodes)
            yield Phase(
                _RULE, _Batch(current.schedule.shares, current.taken, cell, next_state, steps)
            )
            core.record(episodes, cell[: steps[0]], next_state[: steps[0]], np.zeros(steps[0]))

    def recommend(self) -> Ints:
        return self._core.progress.policy


@inlined
def _choose(learner: Learner, batch: _Batch, h: int, s: int) -> Place:
    a = next_action(batch.shares[h, s], batch.taken[h, s])
    batch.taken[h, s, a] += 1
    return h, s, a


@inlined
def _observe(learner: Learner, batch: _Batch) -> None:
    horizon, states, actions = learner.cells.shape
    for h in range(horizon):
        step = learner.path[h]
        if step.state != NONE:
            batch.cell[batch.steps[0]] = (h * states + step.state) * actions + step.action
            batch.next_state[batch.steps[0]] = step.successor
            batch.steps[0] += 1


_RULE = rule("plan_and_check", choose=_choose, observe=_observe)
