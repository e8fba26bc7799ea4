"""UCBVI on a fixed budget, which recommends one of the policies played, drawn uniformly."""

import math

from phistar.solvers.learners.algorithms.bpi_ucbvi import BPIUCBVI
from phistar.solvers.learners.loop import Phases
from phistar.solvers.numerics.arrays import Ints


class UCBVI(BPIUCBVI):
    name, title = "ucbvi", "UCBVI"
    bounds = ("ucbvi_conversion",)
    stops = guaranteed = False
    most_by_default = 100_000

    def phases(self) -> Phases:
        """A reservoir of one policy, so the draw is uniform wherever the run is cut off."""
        learner, budget, ucbvi = self.learner, self.settings.max_episodes, self.start_ucbvi()
        random = learner.random()
        self._kept = learner.choices  # the first policy, once it is planned
        learner.begin(until=0)
        yield ucbvi
        while (played := self.episodes) < budget:
            policy = learner.choices.copy()
            learner.state["until"] = played + 1
            yield ucbvi
            self._kept = policy
            # The policy of episode t stays until episode u with probability t/u.
            stays_until = math.floor((played + 1) / (1 - random.random()))
            learner.state["until"] = min(stays_until, budget)
            yield ucbvi

    def recommend(self) -> Ints:
        return self._kept
