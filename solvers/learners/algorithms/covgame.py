"""CovGame (Al-Marjani, Tirinzoni and Kaufmann, COLT 2023, Algorithm 1) on the user's target."""

from phistar.solvers.learners.covering import Coverer, cover
from phistar.solvers.learners.loop import Phases


class CovGame(Coverer):
    name, title = "covgame", "CovGame"
    bounds = (*Coverer.bounds, "covgame")
    effort = 0.2

    def phases(self) -> Phases:
        yield from cover(self.learner, self.policy_player())
