"""One seeded run of an experiment."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from phistar.solvers.learners.experiment import Experiment
from phistar.solvers.learners.loop import TRACED
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.records import HUGE
from phistar.solvers.learners.scoring import Checkpoint, checkpoint
from phistar.solvers.learners.world import RANDOM_STATE
from phistar.solvers.numerics.arrays import Floats, Ints

_SLICE = 300_000  # work between two looks at the clock: some milliseconds, or tens of them


@dataclass(frozen=True, eq=False)
class Trace:
    """The statistic, in the user's units, after some of the episodes and always the last."""

    episodes: Ints
    statistic: Floats


class Run:
    """Its numbers depend on the seed and its index alone, and not on its checkpoints."""

    def __init__(self, experiment: Experiment, seed: int, index: int) -> None:
        self.experiment = experiment
        self.learner = experiment.briefed.with_own(*Learner._fields)
        self._random = np.zeros(1, RANDOM_STATE)
        streams = np.random.SeedSequence(seed, spawn_key=(index,)).generate_state(2, np.uint64)
        self._random["stream"], self.learner.registers["stream"] = streams
        self.algorithm = experiment.algorithm(self.learner, experiment.settings, experiment.given)
        self.stopped = False  # by its own rule
        self.checkpoints: list[Checkpoint] = []

    def slices(self, checkpoints: Sequence[int] = ()) -> Generator[None, None, None]:
        """Play, yielding after each short while. The checkpoints must increase."""
        world, most = self.experiment.world, self.experiment.settings.max_episodes
        ahead = iter(checkpoints)
        due = next(ahead, most + 1)
        for count, phase in enumerate(self.algorithm.phases()):
            if count:
                yield
            while phase and not phase.rule(
                world, self._random, self.learner, phase.own, min(due, most), _SLICE
            ):
                if self.episodes == due:
                    self.checkpoints.append(checkpoint(self.experiment, self.algorithm))
                    due = next(ahead, most + 1)
                if self.episodes == most:
                    return
                yield
        if self.episodes == due:
            self.checkpoints.append(checkpoint(self.experiment, self.algorithm))
        self.stopped = self.algorithm.stops

    @property
    def episodes(self) -> int:
        return self.algorithm.episodes

    def trace(self) -> Trace:
        state = self.learner.state.copy()  # another thread may be playing
        earlier = np.count_nonzero(TRACED[: state["traced"]] < state["episodes"])
        statistic = np.append(self.learner.trace[:earlier], state["statistic"])
        statistic[statistic > math.sqrt(HUGE)] = math.inf
        statistic *= self.experiment.settings.unit
        return Trace(np.append(TRACED[:earlier], state["episodes"]), statistic)
