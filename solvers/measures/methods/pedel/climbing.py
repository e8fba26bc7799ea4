"""The search for a mix of policies: a game between a design and a growing pool of columns.

A policy climbs by taking its own q/ρ as the rewards for the next, with an offer for one more action
at each node. New climbs begin at the triples whose single columns still have weight.
"""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.budget import DEAREST, FREE
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.methods.pedel.mixes import BLOCK, KIND, aimed, strength
from phistar.solvers.measures.methods.pedel.stage import (
    LEAST_VISITS,
    MOST_POLICIES,
    Stage,
    lower_bound,
)
from phistar.solvers.measures.methods.pedel.tuning import DESIGN, Tuned
from phistar.solvers.measures.methods.pedel.weighing import balance, column_values
from phistar.solvers.numerics.arrays import Floats, Ints

_AIMS = 20  # of a policy, at least
_BROAD = 3  # aims for each triple that optimal play spreads over
_ENTRIES = 48  # of a column, in the search; the proof counts all
_STEPS = 5  # of design and weights, in a round
_MOST_ROUNDS, _PATIENCE, _LONG_PATIENCE = 40, 2, 6
_SLIGHT = 0.017  # progress, which takes one more round to tell from luck
_LOSS = 0.01  # of the value, at most, to each of polishing and dropping policies
_MOST_POLISHES, _POLISH_STEPS = 16, 10  # after the last round
_FRESH = 0.3  # the least share of new climbs in a round
_NOISE = 0.5  # the largest deviation of the logarithm of a reward
_BASE = 0.02  # times U/ρ
_PROMISING = 0.95  # of the game's value, for a column to join
_NEW_WEIGHT = 0.15  # of a round's columns together
_MOST_SHRINKS, _SHRINKING = 6, 0.06  # and the share of the pool's weight that each drops
_SPARE = 128  # a proof has `_AIMS` aims for each triple of the stage, and for this many more
_PASSES, _GAIN = 4, 0.7  # of the search for a price, and the power of the overspending in a step
_LEAST_PRICE, _FIRST_PRICE, _MOST_PRICE = 1e-4, 0.3, 3.0  # times the game's value over ε'


class Pool(NamedTuple):
    """By policy: what makes it, and the largest entries of its column, the most valuable first."""

    aims: Ints
    strengths: Ints
    prices: Floats
    triples: Ints
    squares: Floats

    def only(self, which: Ints) -> "Pool":
        return Pool._make(part[which] for part in self)

    def plus(self, other: "Pool") -> "Pool":
        return Pool._make(map(np.concatenate, zip(self, other, strict=True)))


def best_responses(
    stage: Stage, inverse: Floats, worth: float, rewards: Floats, price: Floats, passes: int
) -> Generator[None, None, tuple[Floats, Floats]]:
    """The price and column of the best that each climb meets, on its way to a gap of ε'.

    `worth` is about that of a good column, at the design whose 1/ρ is `inverse`.
    """
    unit = min(worth / stage.budget, DEAREST / 2 / _MOST_PRICE)
    values, prices, squares = np.zeros(BLOCK), np.zeros(BLOCK), np.zeros(rewards.shape)
    tried, overspent = np.zeros((2, 2, BLOCK))  # logarithms, under the budget and over it
    for _ in range(passes):
        price = np.clip(price, _LEAST_PRICE * unit + FREE, _MOST_PRICE * unit + FREE)
        columns, gaps = stage.columns(rewards, price)
        value = columns @ inverse
        better = value > values
        values, prices = np.maximum(value, values), np.where(better, price, prices)
        squares[better] = columns[better]
        excess = np.log(np.clip(gaps / stage.budget, 0.3, 3.0)) + 1e-9
        at = (excess > 0).astype(np.int64), np.arange(BLOCK)
        tried[at], overspent[at] = np.log(price), excess
        near = np.abs(overspent[::-1]) + 0.3  # between false position and bisection
        between = (tried * near).sum(axis=0) / near.sum(axis=0)
        price = np.exp(np.where(overspent.all(axis=0), between, tried[at] + _GAIN * excess))
        yield
    return prices, squares


def _breadth(stage: Stage) -> tuple[int, int]:
    """How many aims and entries a policy needs: more where even optimal play spreads widely."""
    optimal = np.sqrt(stage.columns(stage.reach[None, :], np.array([DEAREST]))[0][0])
    spread = optimal.sum() ** 2 / (optimal @ stage.reach + 1e-300)
    aims = max(int(_BROAD * spread), _AIMS)
    nodes = int(np.diff(stage.network.first_node[-2:])[0])  # a policy visits one triple of each
    return min(aims, nodes), min(aims * _ENTRIES // _AIMS, nodes)


class Climbing:
    def __init__(self, stage: Stage, earlier: "Climbing | None" = None) -> None:
        self._stage, self._earlier = stage, earlier
        self.design: Tuned = Tuned(stage, DESIGN, earlier.design if earlier else None)
        self._random = np.random.default_rng(stage.h)
        self._singles = np.square(stage.problem.attained[stage.triples]) * stage.counted
        self._weights = stage.reach / stage.reach.sum()  # of the singles, then of the pool
        self._value = 0.0  # of the mix, at the design
        self._mix, self._prices, self.base = np.zeros((3, stage.size))
        aims, entries = (np.zeros((0, count), np.int64) for count in _breadth(stage))
        self._loss = _LOSS
        self.pool = Pool(aims, aims, np.zeros(0), entries, np.zeros(entries.shape))

    def climb(self, progress: float | None, wanted: float = 0.0) -> Generator[None, None, Proof]:
        """For as long as a few rounds gain `progress`. Below a `wanted` value, it tries longer.

        With None, there are only the singles.
        """
        stage, earlier, self._earlier = self._stage, self._earlier, None
        self._loss = min(progress or _LOSS, _LOSS)
        if earlier:
            singles = stage.inherited(earlier._stage, earlier._weights[: earlier._stage.size])
            self._weights = singles + 1e-3 * self._weights
        else:
            yield from self._balance(2 * _STEPS, pace=1)
        irregular = self._random.lognormal(0.0, 0.1, stage.size)
        self.base = _BASE * stage.reach * self._tempered() * irregular
        if progress and earlier:
            yield from self._adopt(earlier)
        yield from self._balance(_STEPS, pace=1)
        values = [self._value]
        while progress and len(values) < _MOST_ROUNDS:
            yield from self._round()
            values.append(self._value)
            patience = _LONG_PATIENCE if self._value < wanted else _PATIENCE + (progress < _SLIGHT)
            if len(values) > patience and self._value < (1 + progress) * values[-1 - patience]:
                break
        yield from self._shrink()
        for _ in range(_MOST_POLISHES):
            yield from self._balance(_POLISH_STEPS, pace=1)
            proved = lower_bound(self._mix, self._prices, stage.best_value)
            if proved > (1 - self._loss) * self._value:
                break
        pool = self.pool
        arrays = {"stage": np.array(stage.h), "weights": self._weights, "prices": self._prices}
        arrays |= {"base": self.base, "aims": pool.aims, "strengths": pool.strengths}
        return Proof(KIND, arrays | {"gap_prices": pool.prices})

    def _balance(self, steps: int, pace: int) -> Iterator[None]:
        """Columns gain weight with their value. The prices are a mean of the last few steps'."""
        (*_, triples, squares), self._weights = self.pool, self._weights.copy()
        for step in range(steps):
            game = self._singles, triples, squares, self._weights, self._mix, self._prices
            self._value = balance(self.design.play, *game, pace > 1, 3 / (3 + step))
            yield

    def _values(self) -> Floats:
        return column_values(
            self._singles, self.pool.triples, self.pool.squares, self.design.inverse
        )

    def _tempered(self) -> Floats:
        """1/ρ, halfway to a ρ in proportion to U.

        The design starves what the pool does not visit, and climbs would chase nothing else.
        """
        visits, reach = self.design.visits, self._stage.reach
        halfway = (visits + reach * (visits.sum() / reach.sum())) / 2
        return np.asarray(self._stage.counted / np.maximum(halfway, LEAST_VISITS))

    def _thin(self, dropped: float, most: int = MOST_POLICIES) -> None:
        """The lightest policies go, with at most this share of the pool's weight."""
        singles, weights = np.split(self._weights, [self._stage.size])
        order = weights.argsort(kind="stable")
        kept = order[np.cumsum(weights[order]) > dropped * weights.sum()]
        kept = kept[-min(most, MOST_POLICIES) :]
        self.pool, self._weights = self.pool.only(kept), np.append(singles, weights[kept])

    def _shrink(self) -> Iterator[None]:
        """Fewer policies for the proof, for as long as the others make up for them."""
        room = (self._stage.size + _SPARE) * _AIMS // max(self.pool.aims.shape[1], _AIMS)
        self._thin(self._loss, room)
        yield from self._balance(_STEPS, pace=2)
        enough = (1 - self._loss / 2) * self._value
        for _ in range(_MOST_SHRINKS):
            before = self.pool, self._weights
            self._thin(_SHRINKING)
            yield from self._balance(_STEPS, pace=2)
            if self._value < enough:
                self.pool, self._weights = before
                return

    def _adopt(self, earlier: "Climbing") -> Iterator[None]:
        """Another stage's policies, with the same aims at this one."""
        stage, other, pool = self._stage, earlier._stage, earlier.pool
        kept = np.arange(self.pool.aims.shape[1]) % pool.aims.shape[1]
        # A triple that this stage lacks becomes its first, with a reward of about 0.
        moved = other.inherited(stage, np.arange(1.0, stage.size + 1))[pool.aims[:, kept]]
        aims = np.maximum(moved - 1, 0).astype(np.int64)
        strengths = np.where(moved, pool.strengths[:, kept], strength(np.zeros(1)))
        for begin in range(0, len(aims), BLOCK):
            block = slice(begin, begin + BLOCK)
            rewards = aimed(self.base, aims[block], strengths[block])
            squares, _ = stage.columns(rewards, pool.prices[block])
            self._take(aims[block], strengths[block], pool.prices[block], squares)
            yield
        self._weights = np.append(self._weights, earlier._weights[other.size :])

    def _take(self, aims: Ints, strengths: Ints, prices: Floats, squares: Floats) -> None:
        count, minus_worth = self.pool.triples.shape[1], squares * -self.design.inverse
        top = minus_worth.argpartition(count - 1, axis=1)[:, :count]
        top = np.take_along_axis(top, np.take_along_axis(minus_worth, top, 1).argsort(axis=1), 1)
        new = Pool(aims, strengths, prices, top, np.take_along_axis(squares, top, axis=1))
        self.pool = self.pool.plus(new)

    def _round(self) -> Iterator[None]:
        self._thin(self._loss)
        triples, visits, prices = self._starts()
        rivals, rewards = self._offers(triples, visits)
        climbs = self.design.inverse, self._value, rewards, prices
        prices, squares = yield from best_responses(self._stage, *climbs, _PASSES)
        values, new = np.unique(squares @ self.design.inverse, return_index=True)
        new = new[values > _PROMISING * self._value]
        # Without the offers that it declined, a policy is still the best response.
        taken = squares[new[:, None], rivals[new]] > squares[new[:, None], triples[new]]
        aims = np.where(taken, rivals[new], triples[new])
        strengths = strength(rewards[new[:, None], aims] - self.base[aims])
        self._take(aims, strengths, prices[new], squares[new])
        self._weights = np.append(self._weights, np.full(new.size, _NEW_WEIGHT / BLOCK))
        yield from self._balance(_STEPS, pace=2)

    def _starts(self) -> tuple[Ints, Floats, Floats]:
        """Triples and q on them, for each climb: new ones, and the pool's weighty policies."""
        stage, random, pool, count = self._stage, self._random, self.pool, self.pool.aims.shape[1]
        singles, pooled = np.split(self._weights * self._values() + 1e-300, [stage.size])
        worth = np.square(stage.reach) * self.design.inverse
        worth /= worth.sum()
        fresh = int(BLOCK * max(_FRESH, singles.sum() / (singles.sum() + pooled.sum())))
        # A new climb has one triple at its most, and some others at a random share of theirs.
        triples = random.choice(stage.size, (fresh, count), p=worth)
        wanted = singles / self._value + _FRESH * worth
        triples[:, 0] = random.choice(stage.size, fresh, p=wanted / wanted.sum())
        visits = stage.reach[triples]
        visits[:, 1:] *= 0.03 ** random.random((fresh, 1))
        prices = np.full(fresh, _FIRST_PRICE * self._value / stage.budget)
        if fresh == BLOCK:
            return triples, visits, prices
        old = pool.only(random.choice(pooled.size, BLOCK - fresh, p=pooled / pooled.sum()))
        triples = np.vstack((triples, old.triples[:, :count]))
        visits = np.vstack((visits, np.sqrt(old.squares[:, :count])))
        return triples, visits, np.append(prices, old.prices)

    def _offers(self, triples: Ints, visits: Floats) -> tuple[Ints, Floats]:
        """A rival from the node of each triple but a climb's first, and rewards for both."""
        stage, random = self._stage, self._random
        first_triple = stage.network.first_triple.astype(np.int64) - stage.triples.start
        node = stage.problem.mdp.triple_node[stage.triples][triples]
        rivals = random.integers(first_triple[node], first_triple[node + 1])
        rivals[:, 0] = triples[:, 0]
        both = np.hstack((triples, rivals))
        rewards = np.minimum(np.tile(visits, 2), stage.reach[both]) * self._tempered()[both]
        noise = _NOISE * random.random((len(triples), 1))  # a policy of many aims bears little
        strengths = strength(rewards * random.lognormal(0.0, noise, both.shape))
        return rivals, aimed(self.base, both, strengths)
