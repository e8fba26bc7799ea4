"""An algorithm set up on an MDP, and its seeded runs."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.learners import briefing
from phistar.solvers.learners.loop import CHECKPOINTS, play
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.records import HUGE
from phistar.solvers.learners.scoring import Score
from phistar.solvers.learners.settings import MAX_EPISODES, LearnerSettings
from phistar.solvers.learners.table import ALGORITHMS, BEST_POLICY, COVERAGE
from phistar.solvers.learners.world import DICE, build_world
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats, Ints

_SLICE = 300_000  # work between two looks at the clock: some milliseconds, or tens of them
_DEFAULT_STEPS = 1e8  # the work of a run that is given no cap: a second or a few
_DEFAULT_BUDGET = 100_000  # at most, for `ucbvi`, which always uses it up


def default_max_episodes(mdp: MDP, name: str) -> int:
    """A round number that depends on the MDP's size alone, so that seeded runs repeat."""
    table = mdp.table
    transitions = table.next_state.size * (mdp.horizon if table.stage is None else 1)
    planning = ALGORITHMS[name].effort * (mdp.horizon * mdp.states * mdp.actions + transitions)
    episodes = max(100.0, _DEFAULT_STEPS / (mdp.horizon + planning))
    unit = 10 ** math.floor(math.log10(episodes))
    return int(min(episodes // unit * unit, _DEFAULT_BUDGET if name == "ucbvi" else math.inf))


def check(mdp: MDP, name: str, settings: LearnerSettings, target: Floats | None) -> None:
    """Refuse what cannot be run, before anything large is allocated."""
    algorithm = ALGORITHMS[name]
    if algorithm.family is BEST_POLICY and mdp.rewards is None:
        raise InputError(f"{name} looks for the best policy, but the MDP has no rewards. Add them.")
    if name == "eprl" and not mdp.deterministic:
        raise InputError(
            "eprl needs deterministic transitions, and this MDP has random ones. "
            "Use bpi_ucrl or bpi_ucbvi."
        )
    if settings.pooled_counts:
        briefing.check_pooling(mdp)
    if target is not None and target.max() > MAX_EPISODES:
        raise LimitError(
            f"The target asks for {target.max():.3g} visits, but no run is longer than "
            f"{MAX_EPISODES:.0e} episodes. Lower it."
        )
    copies = _layers(mdp, name, settings) if mdp.table.stage is None else 1
    briefing.check_size(mdp, max(copies, 1))


def _knows_transitions(name: str, settings: LearnerSettings) -> bool:
    return settings.known_transitions or name == "eprl"


def _layers(mdp: MDP, name: str, settings: LearnerSettings) -> int:
    """How many stages' transitions the learner stores."""
    if name == "policy":
        return 0
    shared = settings.pooled_counts or _knows_transitions(name, settings)
    return 1 if shared and mdp.table.stage is None else mdp.horizon


class Experiment:
    """What all runs share. `target` and `policy` are by live triple, for those that take them."""

    def __init__(
        self,
        mdp: MDP,
        name: str,
        settings: LearnerSettings,
        target: Floats | None = None,
        policy: Floats | None = None,
    ) -> None:
        check(mdp, name, settings, target)
        self.mdp, self.algorithm, self.settings = mdp, ALGORITHMS[name], settings
        rewards, ending_reward = briefing.unit_rewards(mdp)
        self.world = build_world(mdp, rewards if name == "eprl" else None, settings.sigma)
        learner = briefing.blank_learner(mdp, self.world, settings, _layers(mdp, name, settings))
        if _knows_transitions(name, settings):
            briefing.tell_transitions(learner, mdp, self.world)
        if self.algorithm.family is BEST_POLICY:
            briefing.tell_ending_reward(learner, ending_reward)
            if name != "eprl":
                learner.cells["reward"] = rewards
        if target is not None:
            briefing.tell_by_triple(learner.cells, "target", mdp, target)
        if policy is not None:
            briefing.tell_by_triple(learner.cells, "weight", mdp, policy)
        self.briefed = learner

    @property
    def bytes_per_run(self) -> int:
        return sum(array.nbytes for array in self.briefed)


@dataclass(frozen=True, eq=False)
class Trace:
    """The statistic, in the user's units, after some of the episodes and always the last."""

    episodes: Ints
    statistic: Floats


class Run:
    """One run. Its numbers depend on the seed and its index alone."""

    def __init__(self, experiment: Experiment, seed: int, index: int) -> None:
        self.experiment = experiment
        # As bytes, since NumPy copies records field by field.
        self.learner = Learner._make(
            array.view(np.uint8).copy().view(array.dtype) for array in experiment.briefed
        )
        self.stopped = False  # by its own rule
        self._dice = np.zeros(1, DICE)
        streams = np.random.SeedSequence(seed, spawn_key=(index,)).generate_state(2, np.uint64)
        self._dice["stream"], self.learner.registers["stream"] = streams

    def slices(self) -> Generator[None, None, None]:
        """Play, yielding after each short while. Close it to cut the run off."""
        world, settings = self.experiment.world, self.experiment.settings
        phases = self.experiment.algorithm.phases(self.learner, settings)
        with closing(phases):
            for phase, _ in enumerate(phases):
                if phase:
                    yield
                while not play(world, self._dice, self.learner, settings.max_episodes, _SLICE):
                    if self.episodes == settings.max_episodes:
                        return
                    yield
        self.stopped = True

    @property
    def episodes(self) -> int:
        return int(self.learner.state["episodes"])

    def trace(self) -> Trace:
        state = self.learner.state.copy()  # another thread may be playing
        earlier = np.count_nonzero(CHECKPOINTS[: state["traced"]] < state["episodes"])
        statistic = np.append(self.learner.trace[:earlier], state["statistic"])
        statistic[statistic > math.sqrt(HUGE)] = math.inf
        coverage = self.experiment.algorithm.family is COVERAGE
        unit = 1.0 if coverage else self.experiment.mdp.reward_scale
        return Trace(np.append(CHECKPOINTS[:earlier], state["episodes"]), statistic * unit)

    def score(self) -> Score:
        """For a run that is over. It reuses the learner's memory."""
        experiment = self.experiment
        return experiment.algorithm.family.score(experiment.mdp, experiment.world, self.learner)
