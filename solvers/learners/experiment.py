"""An algorithm set up on an MDP: what all of its runs share."""

import math

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.learners import briefing
from phistar.solvers.learners.algorithm import BEST_POLICY, COVERAGE, Algorithm, Need
from phistar.solvers.learners.settings import MAX_EPISODES, POOLED_COUNTS, TARGET, LearnerSettings
from phistar.solvers.learners.world import build_world
from phistar.solvers.mdp.by_triple import nodes_to_dense
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats

_DEFAULT_STEPS = 1e8  # the work of a run that is given no cap: a second or a few


def default_max_episodes(mdp: MDP, algorithm: type[Algorithm]) -> int:
    """A round number that depends on the MDP's size alone, so that seeded runs repeat."""
    table = mdp.table
    transitions = table.next_state.size * (mdp.horizon if table.stage is None else 1)
    planning = algorithm.effort * (mdp.horizon * mdp.states * mdp.actions + transitions)
    episodes = max(100.0, _DEFAULT_STEPS / (mdp.horizon + planning))
    unit = 10 ** math.floor(math.log10(episodes))
    return int(min(episodes // unit * unit, algorithm.most_by_default))


def check(mdp: MDP, algorithm: type[Algorithm], settings: LearnerSettings, target: Floats) -> None:
    """Refuse what cannot be run, before anything large is allocated."""
    if algorithm.family is BEST_POLICY and mdp.rewards is None:
        raise InputError(
            f"{algorithm.name} looks for the best policy, but the MDP has no rewards. Add them."
        )
    if settings[POOLED_COUNTS]:
        briefing.check_pooling(mdp)
    if target.max() > MAX_EPISODES:
        raise LimitError(
            f"The target asks for {target.max():.3g} visits, but no run is longer than "
            f"{MAX_EPISODES:.0e} episodes. Lower it."
        )
    copies = _layers(mdp, algorithm, settings) if mdp.table.stage is None else 1
    briefing.check_size(mdp, max(copies, 1))
    algorithm.check(mdp, settings)


def learns_transitions(algorithm: type[Algorithm], settings: LearnerSettings) -> bool:
    return algorithm.counts_transitions and Need.TRANSITIONS not in algorithm.needs(settings)


def _layers(mdp: MDP, algorithm: type[Algorithm], settings: LearnerSettings) -> int:
    """How many stages' transitions the learner stores."""
    if not algorithm.counts_transitions:
        return 0
    shared = settings[POOLED_COUNTS] or Need.TRANSITIONS in algorithm.needs(settings)
    return 1 if shared and mdp.table.stage is None else mdp.horizon


class Experiment:
    """Its arguments must have passed `check`."""

    def __init__(self, mdp: MDP, algorithm: type[Algorithm], settings: LearnerSettings) -> None:
        self.mdp, self.algorithm, self.settings = mdp, algorithm, settings
        self.needs = needs = algorithm.needs(settings)
        self.rewards = rewards = briefing.unit_rewards(mdp)
        drawn = rewards.means if Need.REWARD_SAMPLES in needs else None
        self.world = build_world(mdp, drawn, algorithm.reward_noise(settings))
        learner = briefing.blank_learner(
            mdp, self.world, settings, _layers(mdp, algorithm, settings)
        )
        if Need.LIVE_TRIPLES in needs:
            briefing.tell_live(learner, mdp)
        if Need.REACHABILITY in needs:
            learner.nodes["reach"][:-1, :-2] = nodes_to_dense(mdp, mdp.reachability.values)
        if Need.TRANSITIONS in needs:
            briefing.tell_transitions(learner, mdp, self.world)
        if Need.MEAN_REWARDS in needs:
            learner.set_rewards(*rewards)
        if Need.REWARD_SAMPLES in needs:
            learner.state["ending_reward"] = rewards.ending
        if algorithm.family is COVERAGE:
            briefing.tell_by_triple(learner.cells, "target", mdp, settings[TARGET])
            learner.state["covers"] = True
        self.briefed, self.given = learner, algorithm.tell(mdp, settings)

    @property
    def bytes_per_run(self) -> int:
        return sum(array.nbytes for array in self.briefed)
