"""CovGame's policy player on the reward 1[n < c], over H so that returns stay within 1."""

from phistar.solvers.learners.covering import Coverer, wait_for
from phistar.solvers.learners.loop import Phases


class Indicator(Coverer):
    name, title = "indicator", "Indicator baseline"
    effort = 0.05

    def phases(self) -> Phases:
        learner, player = self.learner, self.policy_player()
        learner.cells["reward"] = (learner.cells["target"] > 0) / learner.sizes[2]
        wait_for(learner)
        yield player
