"""PCE (Al-Marjani, Tirinzoni and Kaufmann, COLT 2023, Algorithms 2 and 5).

It brackets each state's reachability W, then has CovGame collect 2^k·W visits in phase k, until
√(H·β·2^(4−k)) ≤ ε. Every call of UCBVI or CovGame starts from no data, as in the paper; the model
that is returned pools the data of all CovGames.
"""

import itertools
import math
from collections.abc import Generator

import numpy as np

from phistar.solvers.learners.covgame import cover, restart_policy_player
from phistar.solvers.learners.memory import Learner, Phases
from phistar.solvers.learners.settings import LearnerSettings
from phistar.solvers.numerics.arrays import Floats


def phases(learner: Learner, settings: LearnerSettings) -> Phases:
    cells, rows, edges, state = learner.cells, learner.rows, learner.edges, learner.state
    states, _, horizon = learner.sizes
    state["held"], state["statistic"] = True, accuracy(learner, settings, 0, 0)
    if settings.reachability is None:
        lower, upper = yield from _estimate_reachability(learner, settings)
    else:
        lower = upper = settings.reachability
    # Whatever ε is, a state that has never been seen is no target.
    easy = (lower >= settings.epsilon / (32 * states * horizon**2)) & (lower > 0)
    targeted = easy[:, :, None] & cells["available"]
    first_episode = int(state["episodes"])
    row_counts, edge_counts = np.zeros(rows.shape), np.zeros(edges.shape)
    try:
        for phase in itertools.count():
            restart_policy_player(learner, settings, settings.delta / (6 * (phase + 1) ** 2))
            cells["target"] = targeted * (np.ldexp(upper[:, :, None], phase) if phase else 1.0)
            try:
                yield from cover(learner)
            finally:
                row_counts += rows["count"]
                edge_counts += edges["count"]
            played = int(state["episodes"]) - first_episode
            state["statistic"] = accuracy(learner, settings, phase, played)
            if phase and state["statistic"] <= settings.epsilon:
                return
    finally:
        rows["count"], edges["count"] = row_counts, edge_counts
        rows["share"] = 1 / np.maximum(row_counts, 1)


def accuracy(learner: Learner, settings: LearnerSettings, phase: int, episodes: int) -> float:
    states, actions, horizon = learner.sizes
    beta = 4 * horizon**2 * (math.log(3) - math.log(settings.delta))
    beta += 24 * states * horizon**3 * math.log(actions * (1 + episodes))
    return settings.bonus_scale * math.sqrt(horizon * beta * 2.0 ** (4 - phase))


def estimation_episodes(learner: Learner, settings: LearnerSettings) -> float:
    """What the first step costs, which is known in advance."""
    estimates = int(learner.cells["available"].any(axis=2).sum())
    return estimates * _episodes_per_estimate(learner, settings)


def _episodes_per_estimate(learner: Learner, settings: LearnerSettings) -> float:
    """The least T with 4·R(T) + 6·log(4/δ') ≤ ε₀·T/4, where R is UCBVI's regret constant."""
    states, actions, horizon = learner.sizes
    resolution, risk = _estimate_parameters(learner, settings)
    regret = 65536 * states * actions * horizon**2 * (learner.log_union(4, risk) + 6 * states)
    regret *= settings.bonus_scale**2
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


def _estimate_reachability(
    learner: Learner, settings: LearnerSettings
) -> Generator[None, None, tuple[Floats, Floats]]:
    """Lower and upper bounds on W by [h][s], from how often UCBVI gets to each in turn."""
    cells = learner.cells
    resolution, risk = _estimate_parameters(learner, settings)
    episodes = _episodes_per_estimate(learner, settings)
    frequency = np.zeros(cells.shape[:2])
    for h, s in np.argwhere(cells["available"].any(axis=2)):
        restart_policy_player(learner, settings, risk)
        cells["reward"] = 0
        cells["reward"][h, s] = 1
        learner.begin(until=learner.state["episodes"] + episodes)
        yield
        frequency[h, s] = cells["visits"][h, s].sum() / episodes
    lower = np.maximum(frequency / 2 - resolution / 16, 0)
    return lower, np.minimum(2 * frequency + resolution / 4, 1)
