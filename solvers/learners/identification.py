"""Plan and check: an (ε,δ)-PAC learner, apart from where its episodes come from.

Each round estimates a model from all data, and plans for the check. If the plan needs many more
episodes than the estimate rests on, the round only explores. Otherwise it is an attempt, with fresh
samples and its own δ. Row sets have a δ too, and stop the learner in the end whatever the plans do.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phistar.solvers.evidence.batches import filled_cells
from phistar.solvers.evidence.check import check
from phistar.solvers.evidence.estimate import pseudo_counts
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.row_sets import RowSets
from phistar.solvers.evidence.scheduler import AFFORDABLE_TESTS, EpisodeScheduler
from phistar.solvers.evidence.trials import Schedule
from phistar.solvers.numerics.arrays import Floats, Ints

_FIRST_ROUND = 32  # episodes
_TRUST, _TRUST_IN_GUESS = 5, 20  # an attempt has at most so many times the episodes so far
_ATTEMPT_SHARE = 0.6  # of the attempts' δ that is still unspent
_OVERTIME = 1.25  # an attempt goes on for so many times its episodes, to fill its quotas
_LOOKS = 16  # in a round


@dataclass
class Round:
    schedule: Schedule
    attempt: bool
    played: int
    taken: Floats  # [h][s][a]: whoever chooses the actions counts them here
    samples: Outcomes  # by cell


@dataclass
class Progress:
    """All that changes. With the arguments of `Identification`, it decides the rest of a run."""

    counts: Outcomes  # by row
    policy: Ints
    gap: float = math.inf  # of `policy`, with probability 1−δ at all times
    episodes: int = 0
    attempts: int = 0
    explored: tuple[int, int] = (_FIRST_ROUND // 2, 0)  # in the last such round; rows seen before
    round: Round | None = None


class Identification:
    """Until `done`: run `plan()`, play `due` episodes by the round's shares, and `record` them."""

    def __init__(
        self,
        knowledge: Knowledge,
        epsilon: float,
        delta: float,
        seed: int,
        guess: Outcomes | None = None,
    ) -> None:
        self._knowledge, self._epsilon, self._seed, self._guess = knowledge, epsilon, seed, guess
        # With pooled counts, row sets use each visit at every stage, and are often first.
        pooled = np.bincount(knowledge.row[knowledge.row >= 0]).max() > 1
        self._sets_delta = delta * (0.5 if pooled else 0.05)
        self._attempts_delta = delta - self._sets_delta
        self.progress = Progress(Outcomes.none(knowledge.rows), (knowledge.row >= 0).argmax(axis=2))
        self._look_at_row_sets()

    @property
    def done(self) -> bool:
        return self.progress.gap <= self._epsilon

    @property
    def due(self) -> int:
        """The episodes before the next look at the data."""
        current = self.progress.round
        assert current
        step = -(-current.schedule.episodes // (_LOOKS if current.attempt else 2))
        return step - current.played % step

    def plan(self) -> Iterator[None]:
        """Begins a round, unless one is under way."""
        progress, knowledge = self.progress, self._knowledge
        if progress.round:
            return
        random = np.random.default_rng([self._seed, progress.episodes])
        guess = None if progress.attempts else self._guess  # a failed attempt discredits it
        counts = pseudo_counts(knowledge, progress.counts, guess)
        # π̂ is tried on a draw from the posterior, so that the plan allows for its being wrong.
        drawn = counts._replace(weight=random.gamma(counts.weight) + 1e-9 * counts.weight)
        estimate, model = (one.normalized().taken(knowledge.cell_row) for one in (counts, drawn))
        most = (_TRUST_IN_GUESS if guess else _TRUST) * max(progress.episodes, 1)
        delta = self._attempt_delta(progress.attempts)
        scheduler = EpisodeScheduler(knowledge, model, self._epsilon, delta, random, estimate, most)
        yield from scheduler.optimise(60, patience=20)
        if scheduler.feasible and scheduler.test_work <= AFFORDABLE_TESTS:
            yield from scheduler.optimise(45, tested=True)
        yield from scheduler.calibrate(6)
        yield from scheduler.secure_tests()
        if attempt := scheduler.feasible:
            if progress.attempts:  # so that rounds grow, even if the model keeps misleading
                scheduler.episodes = max(scheduler.episodes, progress.episodes / 2)
            progress.attempts += 1
        else:
            # While new rows keep turning up, planning again helps more than a longer round.
            (length, before), seen = progress.explored, np.count_nonzero(progress.counts.totals)
            length = math.ceil(length * 1.2) if seen > 1.1 * before > 0 else 2 * length
            progress.explored = max(length, progress.episodes // 4), int(seen)
            scheduler.episodes = progress.explored[0]
        none = Outcomes.none(knowledge.row.size + 1)
        progress.round = Round(
            scheduler.schedule(), attempt, 0, np.zeros(knowledge.row.shape), none
        )

    def record(self, episodes: int, cell: Ints, next_state: Ints, reward: Floats) -> None:
        """At most `due` episodes, step by step in the order of play. Each begins with the start's
        cell, unless the start is known."""
        progress, knowledge, current = self.progress, self._knowledge, self.progress.round
        assert current
        row, plan, looks = knowledge.cell_row[cell], current.schedule.plan, episodes == self.due
        new = Outcomes.tally(knowledge.rows, row, next_state, reward)
        progress.counts = progress.counts.plus(new)
        progress.episodes, current.played = progress.episodes + episodes, current.played + episodes
        if current.attempt:
            cell = filled_cells(knowledge, plan.quota - current.samples.totals, row)
            used = cell[cell >= 0], next_state[cell >= 0], reward[cell >= 0]
            current.samples = current.samples.plus(Outcomes.tally(plan.quota.size, *used))
        if not looks:
            return
        if current.attempt:
            delta = self._attempt_delta(progress.attempts - 1)
            self._claim(check(knowledge, plan, current.samples, delta), plan.policy)
        self._look_at_row_sets(plan.policy)
        if current.played >= current.schedule.episodes * (_OVERTIME if current.attempt else 1):
            progress.round = None

    def _attempt_delta(self, earlier: int) -> float:
        return self._attempts_delta * _ATTEMPT_SHARE * (1 - _ATTEMPT_SHARE) ** earlier

    def _look_at_row_sets(self, policy: Ints | None = None) -> None:
        sets = RowSets.of(self._knowledge, self.progress.counts, self._sets_delta)
        found = sets.recommend()
        self._claim(found.gap, found.policy)
        if policy is not None:
            self._claim(sets.recommend(policy, found.upper).gap, policy)

    def _claim(self, gap: float, policy: Ints) -> None:
        if gap <= self.progress.gap:
            self.progress.gap, self.progress.policy = float(gap), policy
