"""Uniform play, scored as a model: the baseline of Kaufmann et al. (ALT 2021, section 6)."""

from phistar.solvers.learners.algorithm import REWARD_FREE, Algorithm
from phistar.solvers.learners.loop import Phases
from phistar.solvers.learners.playing import play_policy
from phistar.solvers.learners.settings import POOLED_COUNTS


class RandomPlay(Algorithm):
    name, title, family = "random", "Uniform play", REWARD_FREE
    statistic = "none"
    options = (POOLED_COUNTS,)
    stops = guaranteed = False
    most_by_default = 100_000

    def phases(self) -> Phases:
        self.restart()
        self.learner.begin()
        yield play_policy(self.learner.uniform_policy())
