"""A stage's bracket from two games between a design ρ and a growing set of columns.

The upper game's columns are U·q, for which a best response is exact. The lower game's are the
(q^π)² of real policies, found by climbing: a policy's q/ρ is the reward for the next. Both are
played by multiplicative updates to about 1%, which is little beside the gap between the two.
"""

import math
from collections.abc import Iterator

import numpy as np

from phistar.solvers.mdp.dynamic import backward_pass, forward_pass
from phistar.solvers.mdp.network import Network
from phistar.solvers.measures.methods.pedel.stage import FAINT, Stage, lower_bound
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.compiled import kernel

_MOST_ROUNDS = 60
_PATIENCE = 4  # rounds over which the bracket must narrow by `_PROGRESS` to go on
_PROGRESS = 0.025
_WIDE, _WIDE_PATIENCE = 1.9, 12  # a bracket wider than this is given longer
_UPDATES = 10  # of design and weights, between searches for columns
_SEARCH_TOLERANCE = 0.01
_LANES = 8  # rewards in a search, for each game
_NOISE = 0.6  # the deviation of the logarithm of a reward's variations
_UPPER_PRIOR, _LOWER_PRIOR = 2.0, 0.05  # in the first round
_NEW_WEIGHT = 0.02
_MOST_COLUMNS = 200
_MOST_ENTRIES = 4_000_000  # of all the columns together
_LEAST_CHANCE = 1e-7  # of an action, so that it can come back
_LEAST_VISITS = 1e-140


class Design:
    """A policy's visits to the stage, tuned against weighted columns."""

    def __init__(self, stage: Stage, column: Floats) -> None:
        self._stage = stage
        self._room = min(_MOST_COLUMNS, 1 + _MOST_ENTRIES // stage.size)
        self.columns, self.weights = column[None, :].copy(), np.ones(1)
        self._policy = np.ones(stage.triples.stop)
        self.visits, self.mix = np.ones(stage.size), column.copy()

    @property
    def safe_visits(self) -> Floats:
        return np.maximum(self.visits, _LEAST_VISITS)

    def add(self, columns: Floats) -> None:
        """Take in those that beat the present ones, and let the lightest go."""
        inverse = 1 / self.safe_visits
        values = columns @ inverse
        _, distinct = np.unique(values, return_index=True)
        new = distinct[values[distinct] > self.mix @ inverse]
        new = new[~np.isin(values[new], self.columns @ inverse)]
        kept = np.argsort(-self.weights, kind="stable")[: self._room]
        kept = kept[self.weights[kept] > 1e-6 * self.weights.max()]
        self.columns = np.concatenate((self.columns[kept], columns[new]))
        self.weights = np.append(self.weights[kept], np.full(new.size, _NEW_WEIGHT))

    def balance(self, prior: Floats) -> None:
        """`prior` is added to the mix of columns that the policy is tuned for."""
        network = self._stage.network
        _balance(network, self.columns, prior, self.weights, self._policy, self.visits, self.mix)


class Games:
    def __init__(self, stage: Stage, reach: Floats) -> None:
        """`reach` is U."""
        self._stage = stage
        self.counted = reach > FAINT
        self._reach = reach * self.counted
        self._lower, self._upper = 0.0, math.inf
        self.relaxed = Design(stage, np.square(self._reach) / stage.size)
        self.real = Design(stage, np.zeros(stage.size))
        self._random = np.random.default_rng(stage.h)

    def play(self, tolerance: float) -> Iterator[Bracket]:
        if not self.counted.any():
            yield self._stage.proven(0.0, 0.0)
            return
        # Until columns cover every triple, a fading prior keeps the designs from neglecting any.
        prior = np.square(self._reach) * (self._reach.max() / self._reach.sum())
        widths = [math.inf] * _WIDE_PATIENCE
        for round_ in range(1, _MOST_ROUNDS + 1):
            yield from self._round(prior / round_)
            widths.append(self._upper / self._lower if self._lower else math.inf)
            patience = _WIDE_PATIENCE if widths[-1] > _WIDE else _PATIENCE
            if widths[-1] <= 1 + tolerance or widths[-1] * (1 + _PROGRESS) > widths[-1 - patience]:
                return

    def _round(self, prior: Floats) -> Iterator[Bracket]:
        stage, relaxed, real = self._stage, self.relaxed, self.real
        for design, share in (relaxed, _UPPER_PRIOR), (real, _LOWER_PRIOR):
            design.balance(share * prior)
            yield stage.proven(self._lower, self._upper)
        self._lower = max(self._lower, lower_bound(real.mix, real.safe_visits, stage.best_value))
        for found in stage.search(self._rewards(), _SEARCH_TOLERANCE):
            if found:
                if (relaxed.visits[self.counted] >= _LEAST_VISITS).all():
                    self._upper = min(self._upper, float(found.upper[0]))
                relaxed.add(self._reach * found.mixes)
                real.add(np.square(found.policies) * self.counted)
            yield stage.proven(self._lower, self._upper)

    def _rewards(self) -> Floats:
        """The upper game's own reward first, variations of it, and the next step of some climbs."""
        random, real, reach, half = self._random, self.real, self._reach, _LANES // 2
        inverse = 1 / real.safe_visits
        best = (real.columns @ inverse).argmax()
        others = random.choice(real.weights.size, half - 1, p=real.weights)
        climbs = np.sqrt(real.columns[np.append(best, others)]) + 1e-3 * reach
        # New climbs begin at the triples that would be worth the most alone.
        worth = np.square(reach) * inverse
        fresh = np.tile(reach, (half, 1))
        fresh[np.arange(half), random.choice(reach.size, half, p=worth / worth.sum())] *= 10
        relaxed = np.tile(reach / self.relaxed.safe_visits, (_LANES, 1))
        rewards = np.concatenate((relaxed, climbs * inverse, fresh * inverse))
        noise = np.concatenate((np.linspace(0, 1, _LANES), np.linspace(0, 1, half), np.zeros(half)))
        return rewards * random.lognormal(0.0, _NOISE * noise[:, None], rewards.shape)


@kernel
def _balance(
    network: Network,
    columns: Floats,
    prior: Floats,
    weights: Floats,
    policy: Floats,
    visits: Floats,
    mix: Floats,
) -> None:
    """Columns gain weight with their value, and actions with theirs for the reward m/ρ²."""
    count, size = columns.shape
    first_triple, first = network.first_triple, policy.size - size
    rewards, inverse = np.zeros(policy.size), np.empty(size)
    for update in range(_UPDATES + 1):
        for node in range(first_triple.size - 1):
            total = 0.0
            for triple in range(first_triple[node], first_triple[node + 1]):
                total += policy[triple]
            for triple in range(first_triple[node], first_triple[node + 1]):
                policy[triple] /= total
        everywhere = forward_pass(network, policy)
        for i in range(size):
            visits[i] = everywhere[first + i]
            inverse[i] = 1 / max(visits[i], _LEAST_VISITS)
        if update == _UPDATES:
            return
        total = 0.0
        for j in range(count):
            value = 0.0
            for i in range(size):
                value += columns[j, i] * inverse[i]
            weights[j] *= value + 1e-300
            total += weights[j]
        for i in range(size):
            mix[i] = 0.0
        for j in range(count):
            weights[j] /= total
            weight = weights[j]
            for i in range(size):
                mix[i] += weight * columns[j, i]
        for i in range(size):
            rewards[first + i] = (mix[i] + prior[i]) * inverse[i] * inverse[i]
        values, q = backward_pass(network, rewards, policy)
        for node in range(first_triple.size - 1):
            if values[node] > 0:
                for triple in range(first_triple[node], first_triple[node + 1]):
                    chance = policy[triple] * np.sqrt(q[triple] / values[node])
                    policy[triple] = max(chance, _LEAST_CHANCE)
