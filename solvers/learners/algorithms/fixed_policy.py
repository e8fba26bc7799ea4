"""The same policy in every episode, until the target is met."""

import numpy as np

from phistar.solvers.learners.covering import Coverer, wait_for
from phistar.solvers.learners.loop import FIXED_POLICY, Phase, Phases
from phistar.solvers.learners.settings import POLICY, TARGET, LearnerSettings
from phistar.solvers.mdp.by_triple import to_dense
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats, frozen


class FixedPolicy(Coverer):
    name, title = "policy", "Fixed policy"
    options = (TARGET, POLICY)
    counts_transitions = False

    @classmethod
    def tell(cls, mdp: MDP, settings: LearnerSettings) -> Floats:
        return frozen(to_dense(mdp, settings[POLICY]), np.float64)

    def phases(self) -> Phases:
        wait_for(self.learner)
        yield Phase(FIXED_POLICY, self.given)
