"""Where a log's gap comes from, and what would close it. No claim rests on this.

It runs the very bounds of `log_claims` on counts that it draws from the estimated model.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.log_model import LogModel, by_row, occupancy
from phistar.solvers.evidence.log_setting import LogSetting
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.row_sets import Recommendation, RowSets, greedy, one_hot
from phistar.solvers.mdp.policies import uniform_over
from phistar.solvers.numerics.arrays import Floats, lengths

MOST_EPISODES = 1e13
_AT_RANDOM = 0.1  # the share of a round's policy that is uniform, in case the model is wrong
_WORK, _LEAST_ROUNDS, _MOST_ROUNDS = 3e6, 5, 24  # work is rounds times outcomes of all triples
_MARGIN = 3.0  # for the share of visits that rest on guesses, which make far states look near
_STRIDE = 1.2  # the least ratio of two numbers of episodes that are tried in turn


class Next(NamedTuple):
    episodes: int
    policy: Floats
    counts: Floats  # by row, after those episodes


def shares_of_gap(known: Knowledge, model: LogModel, found: Recommendation) -> Floats:
    """By row, about how much of the gap is due to it."""
    blame = _blame(known, found, model.plain, model.seen)
    return np.asarray(blame / (blame.sum() or 1.0))


class Forecast:
    """`conclude` is what an assessment makes of counts by row."""

    def __init__(
        self,
        setting: LogSetting,
        model: LogModel,
        conclude: Callable[[Outcomes], Recommendation],
        seed: int,
    ) -> None:
        self._setting, self._seen, self._conclude, self._seed = setting, model.seen, conclude, seed
        self._posterior, self._logged = model.posterior(seed)
        self._mean, self._guessed = self._posterior.normalized(), model.mostly_guessed

    def search(self, epsilon: float) -> Iterator[Next | None]:
        """None after each step, and last the answer, unless it is past MOST_EPISODES.

        A row with n samples counts as costing c/√n. Each round takes c from the bounds, and moves
        the policy towards the actions that lower the total most. The episodes then rise until they
        suffice in each of a few models from the posterior.
        """
        known = self._setting.knowledge
        work = lengths(self._mean.first)[known.cell_row].sum()
        rounds = int(np.clip(_WORK / work, _LEAST_ROUNDS, _MOST_ROUNDS))
        uniform = uniform_over(known.row >= 0)
        policy, cost, tried = uniform, np.zeros(known.rows), [4 * self._seen[-1]]
        for done in range(rounds):
            found, drawn, counts = self._trial(policy, tried[-1], done)
            own = _blame(known, found, drawn, counts) * np.sqrt(counts + 1)
            cost += (own / (own.sum() or 1.0) - cost) / (1 + done / 3)
            change = np.clip(found.gap / epsilon, 0.5, 1e3 ** (1 / rounds + 0.05)) ** 2
            tried.append(np.clip(tried[-1] * change, 1, MOST_EPISODES))
            for _ in range(3):
                policy = self._improved(policy, tried[-1], cost)
            policy += _AT_RANDOM * (uniform - policy)
            yield None
        episodes = min(tried[-1 - rounds // 4 :]) / _STRIDE
        for draw in range(rounds, rounds + rounds // 4):
            while (gap := self._trial(policy, episodes, draw)[0].gap) > epsilon:
                episodes *= max(_STRIDE, min(gap / epsilon, 1e9) ** 1.5)
                if episodes > MOST_EPISODES:
                    return
                yield None
        samples = self._samples(self._mean, policy)
        episodes = math.ceil(episodes * (1 + _MARGIN * (samples @ self._guessed) / samples.sum()))
        yield Next(episodes, policy, self._seen + episodes * samples)

    def _trial(
        self, policy: Floats, episodes: float, draw: int
    ) -> tuple[Recommendation, Outcomes, Floats]:
        """What those episodes prove in a model from the posterior; that model; and the counts."""
        random, weight = np.random.default_rng([self._seed, draw]), self._posterior.weight
        # A tenth of the mean keeps small weights from vanishing.
        drawn = self._mean._replace(weight=random.gamma(weight) + weight / 10).normalized()
        added = episodes * self._samples(drawn, policy)
        counts = drawn.reweighted(self._logged + random.poisson(added[drawn.row] * drawn.weight))
        return self._conclude(counts), drawn, self._seen + added

    def _improved(self, policy: Floats, episodes: float, cost: Floats) -> Floats:
        known, mean = self._setting.knowledge, self._mean
        worth = cost / (self._seen + episodes * self._samples(mean, policy) + 1) ** 1.5
        paid = known._replace(
            reward=self._setting.worth_by_triple(worth / (worth.max() or 1.0)),
            weight=0 * known.weight,
            value_range=np.tile([-np.inf, np.inf], (len(policy), 1)),
        )
        gain = np.where(policy > 0, RowSets.exact(paid, mean).upper(policy).q, 0.0)
        policy = policy * (gain + 1e-30) ** (2 / 3)
        return np.asarray(policy / np.maximum(policy.sum(axis=2, keepdims=True), 1e-300))

    def _samples(self, model: Outcomes, policy: Floats) -> Floats:
        """By row, what one episode adds to its count."""
        known = self._setting.knowledge
        return self._setting.with_twins(by_row(known, occupancy(known, model, policy)))


def _blame(known: Knowledge, found: Recommendation, model: Outcomes, counts: Floats) -> Floats:
    """By row, the visits of the recommended and the optimistic policy, times the bonuses."""
    blame, hopeful = np.zeros(known.rows), greedy(known, found.upper.q)
    for values, chosen in (found.lower, found.policy), (found.upper, hopeful):
        visits = np.append(occupancy(known, model, one_hot(chosen, known.row.shape[2])), 1.0)
        cell = np.flatnonzero(visits)
        row = known.cell_row[cell]
        met, later = model.taken(row), np.pad(values.node, ((0, 1), (0, 2)))
        stage = np.append(cell[:-1] // known.row[0].size, -1)[met.row]  # -1 is the start
        earned = known.weight[stage] * met.reward + later[stage + 1, met.state]
        bound = np.append(values.q - known.reward, values.start)[cell]
        bonus = np.abs(bound - np.bincount(met.row, met.weight * earned, cell.size))
        # A guess that happens to be at the bound must not hide that a row was never tried.
        bonus += (counts[row] < 1) * (found.gap / len(known.row))
        blame += np.bincount(row, visits[cell] * bonus, known.rows)
    return blame
