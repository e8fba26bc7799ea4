"""The planner of `covgame` and `indicator` with known transitions, outside the episode loop."""

from phistar.solvers.learners import briefing
from phistar.solvers.learners.planning import plan_best_response
from phistar.solvers.learners.settings import LearnerSettings
from phistar.solvers.learners.world import build_world
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats, Ints


class EpisodePlanner:
    def __init__(self, mdp: MDP) -> None:
        briefing.check_size(mdp, 1)
        world, unused = build_world(mdp, None, None), LearnerSettings(1, 1, 1)
        self._learner = briefing.blank_learner(mdp, world, unused, len(world.row))
        briefing.tell_transitions(self._learner, mdp, world)

    def best_response(self, reward: Floats, seed: int) -> Ints:
        """An optimal policy, [h][s], for a reward [h][s][a] or [s][a]. The seed breaks ties."""
        learner = self._learner
        learner.cells["reward"] = reward
        learner.state["stream"], learner.state["all_stale"] = seed, True
        plan_best_response(learner, ())
        return learner.choices.copy()
