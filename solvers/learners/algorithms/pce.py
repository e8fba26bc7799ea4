"""PCE (Al-Marjani, Tirinzoni and Kaufmann, COLT 2023, Algorithms 2 and 5).

It brackets each state's reachability W, then has CovGame collect 2^k·W visits in phase k, until
√(H·β·2^(4−k)) ≤ ε. Every call of UCBVI or CovGame starts from no data, as in the paper; the model
that is returned pools the data of all CovGames.
"""

import itertools
import math
from collections.abc import Generator

import numpy as np

from phistar.solvers.learners.algorithm import REWARD_FREE, Algorithm, Need
from phistar.solvers.learners.counts import Counts
from phistar.solvers.learners.covering import OPTIMIST, cover, restart_optimist, seek
from phistar.solvers.learners.loop import Phase, Phases
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.settings import BONUS_OPTIONS, BONUS_SCALE, LearnerSettings, Option
from phistar.solvers.numerics.arrays import Floats

EXACT_REACHABILITY = Option(
    "exact_reachability",
    bool,
    False,
    "Hand `pce` the true reachability, which it otherwise estimates.",
    departure="PCE is handed the true reachability, and spends no episodes on it.",
)


class PCE(Algorithm):
    name, title, family = "pce", "PCE", REWARD_FREE
    statistic = "√(H·β·2^(4−k)) after phase k"
    options = (*BONUS_OPTIONS, EXACT_REACHABILITY)
    bounds = (*REWARD_FREE.lower_bounds, "pce", "reward_free", "minimax_rfe")
    effort = 0.2

    _pooled: Counts | None = None  # the data of the CovGames before the latest

    @classmethod
    def needs(cls, settings: LearnerSettings) -> Need:
        return Need.REACHABILITY if settings[EXACT_REACHABILITY] else Need.NOTHING

    @classmethod
    def warnings(cls, learner: Learner, settings: LearnerSettings) -> list[str]:
        needed = estimation_episodes(learner, settings)
        if settings[EXACT_REACHABILITY] or needed <= settings.max_episodes:
            return []
        return [
            f"PCE's first step, estimating reachability, alone takes {needed:.2g} episodes. "
            "exact_reachability skips it."
        ]

    def phases(self) -> Phases:
        learner, settings = self.learner, self.settings
        states, _, horizon = learner.sizes
        learner.state["statistic"] = _accuracy(learner, settings, 0, 0)
        if settings[EXACT_REACHABILITY]:
            lower = upper = learner.nodes["reach"][:-1, :-2]
        else:
            lower, upper = yield from self._estimate_reachability()
        # Whatever ε is, a state that has never been seen is no target.
        easy = (lower >= settings.epsilon / (32 * states * horizon**2)) & (lower > 0)
        targeted = easy[:, :, None] & learner.cells["available"]
        first_episode = self.episodes
        for k in itertools.count():
            if k:
                self._pooled = Counts.of(learner).plus(self._pooled)
            restart_optimist(self, settings.delta / (6 * (k + 1) ** 2))
            learner.cells["target"] = targeted * (np.ldexp(upper[:, :, None], k) if k else 1.0)
            yield from cover(learner, Phase(OPTIMIST))
            accuracy = _accuracy(learner, settings, k, self.episodes - first_episode)
            learner.state["statistic"] = accuracy
            if k and accuracy <= settings.epsilon:
                return

    def model(self) -> Counts:
        latest = Counts.of(self.learner)
        return latest.plus(self._pooled) if self._pooled else latest

    def _estimate_reachability(self) -> Generator[Phase, None, tuple[Floats, Floats]]:
        """Lower and upper bounds on W by [h][s], from how often UCBVI gets to each in turn."""
        learner, cells = self.learner, self.learner.cells
        resolution, risk = _estimate_parameters(learner, self.settings)
        episodes = _episodes_per_estimate(learner, self.settings)
        frequency = np.zeros(cells.shape[:2])
        for h, s in learner.acting_nodes():
            seek(self, h, s, episodes, risk)
            yield Phase(OPTIMIST)
            frequency[h, s] = cells["visits"][h, s].sum() / episodes
        lower = np.maximum(frequency / 2 - resolution / 16, 0)
        return lower, np.minimum(2 * frequency + resolution / 4, 1)


def _accuracy(learner: Learner, settings: LearnerSettings, phase: int, episodes: int) -> float:
    states, actions, horizon = learner.sizes
    beta = 4 * horizon**2 * (math.log(3) - math.log(settings.delta))
    beta += 24 * states * horizon**3 * math.log(actions * (1 + episodes))
    return settings[BONUS_SCALE] * math.sqrt(horizon * beta * 2.0 ** (4 - phase))


def estimation_episodes(learner: Learner, settings: LearnerSettings) -> float:
    """What the first step costs, which is known in advance."""
    return len(learner.acting_nodes()) * _episodes_per_estimate(learner, settings)


def _episodes_per_estimate(learner: Learner, settings: LearnerSettings) -> float:
    """The least T with 4·R(T) + 6·log(4/δ') ≤ ε₀·T/4, where R is UCBVI's regret constant."""
    states, actions, horizon = learner.sizes
    resolution, risk = _estimate_parameters(learner, settings)
    regret = 65536 * states * actions * horizon**2 * (learner.log_union(4, risk) + 6 * states)
    regret *= settings[BONUS_SCALE] ** 2
    episodes, needed = 0.0, 1.0
    while episodes < needed:
        episodes = needed
        slack = 4 * regret * math.log(episodes + 1) ** 2 + 6 * (math.log(4) - math.log(risk))
        needed = float(np.ceil(4 * slack / resolution))
    return episodes


def _estimate_parameters(learner: Learner, settings: LearnerSettings) -> tuple[float, float]:
    """ε₀ and δ'."""
    states, _, horizon = learner.sizes
    return settings.epsilon / (4 * states * horizon**2), settings.delta / (3 * states * horizon)
