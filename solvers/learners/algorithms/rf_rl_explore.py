"""RF-RL-Explore (Jin et al., ICML 2020), as Kaufmann et al. restate it (ALT 2021).

For each (stage, state), a regret minimiser plays N₀ episodes on the reward of being there. Its
policies, with the action there made uniform, form a mixture. p̂ comes from N episodes of that.
"""

import math
from collections.abc import Generator

import numpy as np

from phistar.solvers.errors import LimitError
from phistar.solvers.learners.algorithm import REWARD_FREE, Algorithm, Departure
from phistar.solvers.learners.counts import Counts
from phistar.solvers.learners.covering import player, seek
from phistar.solvers.learners.loop import Phase, Phases
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.playing import ANY_ACTION, play_mixture
from phistar.solvers.learners.settings import BONUS_SCALE, MAX_EPISODES, LearnerSettings, Option
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Indices, Ints
from phistar.solvers.numerics.compiled import inlined

_EPISODES = {"ge": 1, "le": MAX_EPISODES}
_BY_DEFAULT = "By default the paper's rate, with bonus_scale² for its unstated constant."
EPISODES_PER_GOAL: Option[int | None] = Option(
    "episodes_per_goal",
    int,
    None,
    f"N₀ of `rf_rl_explore`, for each stage and state. {_BY_DEFAULT}",
    limits=_EPISODES,
)
MODEL_EPISODES: Option[int | None] = Option(
    "model_episodes",
    int,
    None,
    f"N of `rf_rl_explore`, for its model. {_BY_DEFAULT}",
    limits=_EPISODES,
)

_MAX_POLICIES = 3_000_000  # that are stored
_MAX_CHOICES = 60_000_000  # those × stages × states


class RFRLExplore(Algorithm):
    name, title, family = "rf_rl_explore", "RF-RL-Explore", REWARD_FREE
    statistic = "steps left: one for each stage and state, and one for the model"
    options = (BONUS_SCALE, EPISODES_PER_GOAL, MODEL_EPISODES)
    bounds = ("rf_rl_explore", "minimax_rfe")
    stops_at_epsilon = False
    effort = 0.2
    changes = (
        Departure("constants", "The paper states no constants for N₀ and N, so none is certain."),
        Departure("explorer", "CovGame's UCBVI stands in for EULER.", keeps_guarantee=True),
    )

    _modelling = False

    @classmethod
    def check(cls, mdp: MDP, settings: LearnerSettings) -> None:
        sizes = mdp.states + mdp.can_end_early, mdp.actions, mdp.horizon
        (each, last), nodes = _lengths(sizes, settings), mdp.horizon * mdp.states
        stored = min(each * nodes, last, settings.max_episodes - each * mdp.network.site.size)
        if stored > (most := min(_MAX_POLICIES, _MAX_CHOICES // nodes)):
            raise LimitError(
                f"rf_rl_explore could store {stored:,} policies, and the limit on this MDP is "
                f"{most:,}. Lower episodes_per_goal or model_episodes."
            )

    @classmethod
    def warnings(cls, learner: Learner, settings: LearnerSettings) -> list[str]:
        each, last = _lengths(learner.sizes, settings, 1e300)
        total = each * len(learner.acting_nodes()) + last
        return [
            f"rf_rl_explore takes {total:.2g} episodes, with N₀ = {each:.2g} and N = {last:.2g}. "
            "Set episodes_per_goal and model_episodes."
        ] * (total > settings.max_episodes)

    def phases(self) -> Phases:
        learner, random = self.learner, self.learner.random()
        each, last = _lengths(learner.sizes, self.settings)
        policies = each * len(learner.acting_nodes())
        draws = min(last, max(0, self.settings.max_episodes - policies))
        # Only the policies that will be played are stored: those drawn, or else all.
        picked, order = np.empty(0, np.int64), np.empty(0, np.int64)
        if draws >= policies:
            picked = np.arange(policies)
        elif draws:
            picked, order = np.unique(random.integers(policies, size=draws), return_inverse=True)
        mixture = yield from self.explore(each, picked)
        self.restart()
        self._modelling = True
        learner.begin(until=self.episodes + last)
        yield play_mixture(mixture, order)
        learner.state["statistic"] = 0

    def model(self) -> Counts:
        return Counts.of(self.learner) if self._modelling else Counts.none(self.learner)

    def explore(self, each: int, picked: Ints) -> Generator[Phase, None, Indices]:
        """Returns the policies of the picked episodes, which must increase."""
        learner, goals = self.learner, self.learner.acting_nodes()
        mixture = np.zeros((picked.size, *learner.choices.shape), np.uint32)
        explorer = Phase(_RULE, (picked, mixture, np.zeros(1, np.int64)))
        for done, (h, s) in enumerate(goals):
            learner.state["statistic"] = len(goals) - done + 1
            seek(self, h, s, each, self.settings.delta / len(goals))
            yield explorer
        learner.state["statistic"] = 1
        mixture[np.arange(picked.size), *goals[picked // each].T] = ANY_ACTION
        return mixture


def _lengths(
    sizes: tuple[int, int, int], settings: LearnerSettings, most: float = MAX_EPISODES
) -> tuple[int, int]:
    """N₀ and N, or `most` where the paper's rate is more."""
    states, actions, horizon = sizes
    epsilon, size = settings.epsilon, settings[BONUS_SCALE] ** 2 * states**2 * actions * horizon**4
    rare = epsilon / (2 * states * horizon**2)  # a state that is harder to reach is ignored
    union = math.log(math.prod(sizes) / settings.delta)
    each = size * max(1, union - math.log(rare)) ** 3 / rare
    last = size * horizon * max(1, union - math.log(epsilon)) / epsilon / epsilon
    each, last = (math.ceil(min(max(1, rate), most)) for rate in (each, last))
    return settings[EPISODES_PER_GOAL] or each, settings[MODEL_EPISODES] or last


@inlined
def _store_policy(learner: Learner, own: tuple[Ints, Indices, Ints]) -> None:
    picked, mixture, stored = own
    if stored[0] < picked.size and picked[stored[0]] == learner.registers[0].episodes - 1:
        for h in range(mixture.shape[1]):
            for s in range(mixture.shape[2]):
                mixture[stored[0], h, s] = learner.nodes[h, s].choice
        stored[0] += 1


_RULE = player("rf_rl_explore", _store_policy)
