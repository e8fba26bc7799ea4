"""The same policy in every episode, until the target is met."""

from phistar.solvers.learners.covering import Coverer, wait_for
from phistar.solvers.learners.loop import Phases
from phistar.solvers.learners.playing import play_policy
from phistar.solvers.learners.settings import POLICY, TARGET, LearnerSettings
from phistar.solvers.mdp.by_triple import to_dense
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats


class FixedPolicy(Coverer):
    name, title = "policy", "Fixed policy"
    options = (TARGET, POLICY)
    counts_transitions = False

    @classmethod
    def tell(cls, mdp: MDP, settings: LearnerSettings) -> Floats:
        return to_dense(mdp, settings[POLICY])

    def phases(self) -> Phases:
        wait_for(self.learner)
        yield play_policy(self.given)
