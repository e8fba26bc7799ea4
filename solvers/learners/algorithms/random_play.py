"""Uniform play, scored as a model: the baseline of Kaufmann et al. (ALT 2021, section 6)."""

import numpy as np

from phistar.solvers.learners.algorithm import REWARD_FREE, Algorithm
from phistar.solvers.learners.loop import FIXED_POLICY, Phase, Phases
from phistar.solvers.learners.settings import POOLED_COUNTS
from phistar.solvers.numerics.arrays import frozen


class RandomPlay(Algorithm):
    name, title, family = "random", "Uniform play", REWARD_FREE
    statistic = "none"
    options = (POOLED_COUNTS,)
    stops = guaranteed = False
    most_by_default = 100_000

    def phases(self) -> Phases:
        self.restart()
        self.learner.begin()
        yield Phase(FIXED_POLICY, frozen(self.learner.uniform_policy(), np.float64))
