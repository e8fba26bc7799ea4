"""Small MDPs, and a look into a learner's memory after some episodes."""

from dataclasses import dataclass
from itertools import chain, pairwise
from unittest import mock

import numpy as np

from phistar import MDP
from phistar.solvers.learners.experiment import Experiment
from phistar.solvers.learners.registry import ALGORITHMS
from phistar.solvers.learners.run import Run
from phistar.solvers.learners.scoring import score
from phistar.solvers.learners.settings import LearnerSettings

FORK = {
    "horizon": 2,
    "layout": "state_first",
    "transitions": [[[0.8, 0.2], [0.3, 0.7]], [[1, 0], [0, 1]]],
    "rewards": [[0, 0.2], [1, 0.5]],
}
DELTA = 0.1


def fork(**changes):
    return MDP.from_arrays(**(FORK | changes))


def start_run(mdp, name, episodes, *, target=None, seed=0, epsilon=1e-12, **options):
    if target is not None:
        options["target"] = np.broadcast_to(np.asarray(target, float), mdp.live_triples)
    settings = LearnerSettings(epsilon, DELTA, episodes, options)
    return Run(Experiment(mdp, ALGORITHMS[name], settings), seed, 0)


def played(mdp, name, episodes, **options):
    run = start_run(mdp, name, episodes, **options)
    for _ in run.slices():
        pass
    return run


def watched(run):
    """Plays a run. Returns its episodes, as lists of steps, in a list for each of its restarts."""
    episodes, restarts, restart = [], [], run.algorithm.restart
    run.algorithm.restart = lambda *terms: (restarts.append(run.episodes), restart(*terms))
    with mock.patch("phistar.solvers.learners.run._SLICE", 1):
        for _ in chain(run.slices(), [None]):
            if run.episodes > len(episodes):
                episodes.append([step for step in run.learner.path.tolist() if step[0] >= 0])
    assert len(episodes) == run.episodes
    return [episodes[begin:end] for begin, end in pairwise([*restarts, None])]


def tally(episodes, shape, quota=None):
    """Transitions [h][s][a][s'], with "ended" last, and summed rewards, of the first samples."""
    transitions, earned = np.zeros((*shape, shape[1] + 1)), np.zeros(shape)
    for episode in episodes:
        for h, (s, a, reward, successor) in enumerate(episode):
            if quota is None or transitions[h, s, a].sum() < quota[h, s, a]:
                transitions[h, s, a, successor] += 1
                earned[h, s, a] += reward
    return transitions, earned


def scored(run):
    return score(run.experiment, run.algorithm)


@dataclass
class Data:
    """A learner's counts as dense arrays. The last next state is "ended"."""

    transitions: np.ndarray  # [h][s][a][s']
    available: np.ndarray  # [h][s][a]
    may_end: bool

    @classmethod
    def of(cls, run, dense):
        learner = run.learner
        horizon, states, actions = dense.shape
        counts = np.zeros((*learner.rows.shape, states + 1))
        for place, row in np.ndenumerate(learner.rows):
            for edge in learner.edges[row["first"] : row["last"]]:
                counts[place][edge["successor"]] += edge["count"]
        counts = np.broadcast_to(counts, (horizon, states, actions, states + 1))
        available = dense.available & ~dense.terminal[:, None]
        return cls(counts, available, run.experiment.mdp.can_end_early)

    @property
    def sizes(self):
        horizon, states, actions = self.available.shape
        return states + self.may_end, actions, horizon

    @property
    def n(self):
        return self.transitions.sum(axis=-1)

    def possible(self, h):
        """The states that stage h could be in, for all that a learner is told."""
        last = h == len(self.available)
        acting = np.ones(self.available.shape[1], bool) if last else self.available[h].any(axis=1)
        return np.append(acting, self.may_end)

    def estimate(self, h):
        """p̂_h, uniform where there are no data."""
        n, possible = self.n[h][..., None], self.possible(h + 1)
        return np.where(n > 0, self.transitions[h] / np.maximum(n, 1), possible / possible.sum())

    def best(self, h, q, ended=0.0):
        """Values by next state."""
        value = np.where(self.available[h], q, -np.inf).max(axis=1)
        return np.append(np.where(np.isfinite(value), value, 0), ended)
