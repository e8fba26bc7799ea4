"""Two simpler ways to cover a target than CovGame."""

from phistar.solvers.learners.covgame import restart_policy_player, wait_for
from phistar.solvers.learners.memory import Learner, Phases
from phistar.solvers.learners.records import FIXED_POLICY
from phistar.solvers.learners.settings import LearnerSettings


def indicator_phases(learner: Learner, settings: LearnerSettings) -> Phases:
    """CovGame's policy player on the reward 1[n < c], over H so that returns stay within 1."""
    restart_policy_player(learner, settings, settings.delta)
    learner.cells["reward"] = (learner.cells["target"] > 0) / learner.sizes[2]
    wait_for(learner)
    yield


def policy_phases(learner: Learner, settings: LearnerSettings) -> Phases:
    """The same policy in every episode."""
    learner.state["rule"] = FIXED_POLICY
    wait_for(learner)
    yield
