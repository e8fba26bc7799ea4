"""The search for a stage's lower end: column generation, with a local search for the columns.

A policy's value Σ q²/ρ is convex in q, so the best response to its gradient q/ρ is no worse. Each
round takes that step for a block of policies, with noise and with a rival action at each rewarded
node, and then updates the design against the pool. Some of the policies are from the pool, and the
others start at triples whose single columns still have weight.
"""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.design import Design, dual_bound
from phistar.solvers.mdp.budget import DEAREST, FREE
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.methods.deterministic import MOST_POLICIES
from phistar.solvers.measures.methods.pedel.mixes import BLOCK, KIND, log_rewards, policy_rewards
from phistar.solvers.measures.methods.pedel.stage import Stage
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.columns import compressed

_REWARDED, _BREADTH = 20, 3  # triples of a policy: at least, and for each that optimal play visits
_ENTRIES = 2.4  # of a column for each of those, in the search; the proof counts all
_SPARE = 128  # a proof has `_REWARDED` rewards for each triple of the stage, and this many more
_UPDATES = 5  # of the design, in a round
_MEMORY = 4  # updates, of the running mean of the prices
_LOSS = 0.01  # of the value, at most, to each of dropping policies and inexact prices
_MOST_ROUNDS, _MOST_PRICINGS = 40, 160  # of new columns, and updates to find the prices
_MOST_SHRINKS, _SHRINKING = 6, 0.06  # and the share of the pool's weight that each drops
_RESTARTS = 0.3  # the least share of new starts in a round
_NOISE = 0.5  # the largest deviation of the logarithm of a reward
_BASE = 0.02  # the reward that all policies share, over U/ρ
_NEW_WEIGHT = 0.15  # of a round's columns together
_PASSES, _PRICE_STEP = 4, 0.5  # of the search for a gap's price, and the power of Δ/ε' in a step
_LEAST_PRICE, _FIRST_PRICE, _MOST_PRICE = 1e-4, 0.3, 3.0  # times the mix's value over ε'


class PolicyPool(NamedTuple):
    """By policy: what it is the best response to, and its column's most valuable entries."""

    rewarded: Ints
    log_rewards: Ints
    prices: Floats
    triples: Ints
    squares: Floats

    def only(self, which: Ints | slice) -> "PolicyPool":
        return PolicyPool._make(part[which] for part in self)


class MixSearch:
    def __init__(self, stage: Stage, earlier: "MixSearch | None" = None) -> None:
        """Starts from the solution for another stage, if there is one."""
        self._stage, self._earlier = stage, earlier
        policy = stage.shifted(earlier._stage, earlier.design.policy, 1.0) if earlier else None
        self.design: Design = Design(stage.network, policy)
        self._random = np.random.default_rng(stage.h)
        self._singles = np.square(stage.problem.attained[stage.triples]) * stage.counted
        self._weights = stage.reach / stage.reach.sum()  # of the singles, then of the pool
        self._values, self.base = np.zeros((2, stage.size))  # of those columns, at the design
        rewarded, entries = (np.zeros((0, count), np.int64) for count in _widths(stage))
        self.pool = PolicyPool(rewarded, rewarded, np.zeros(0), entries, np.zeros(entries.shape))

    def run(self, progress: float, patience: int) -> Generator[None, None, Proof]:
        """For as long as the last `patience` rounds gain `progress`."""
        stage, earlier, self._earlier = self._stage, self._earlier, None
        loss = min(progress, _LOSS)
        if earlier:
            singles = stage.inherited(earlier._stage, earlier._weights[: earlier._stage.size])
            self._weights = singles + 1e-3 * self._weights
        else:
            yield from self._update(2 * _UPDATES, power=1)
        irregular = self._random.lognormal(0.0, 0.1, stage.size)
        self.base = _BASE * stage.reach * self._tempered() * irregular
        if earlier:
            yield from self._adopt(earlier)
        yield from self._update(_UPDATES, power=1)
        values = [self._value]
        for _ in range(_MOST_ROUNDS):
            self._drop(loss)
            yield from self._round()
            values.append(self._value)
            if len(values) > patience and self._value < (1 + progress) * values[-1 - patience]:
                break
        yield from self._shrink(loss)
        prices = yield from self._prices(loss)
        arrays = {"stage": np.array(stage.h), "weights": self._weights, "prices": prices}
        arrays |= {"base": self.base, "aims": self.pool.rewarded, "gap_prices": self.pool.prices}
        return Proof(KIND, arrays | {"strengths": self.pool.log_rewards})

    @property
    def _value(self) -> float:
        """Of the mix, at the design."""
        return float(self._weights @ self._values) + 1e-300

    @property
    def _inverse(self) -> Floats:
        return self._stage.counted / self.design.occupancy[self._stage.triples]

    def _update(self, updates: int, power: int = 2) -> Iterator[None]:
        stage, pool, self._weights = self._stage, self.pool, self._weights.copy()
        sizes = np.repeat((1, pool.triples.shape[1]), (stage.size, len(pool.triples)))
        triples = stage.triples.start + np.append(np.arange(stage.size), pool.triples)
        self._columns = compressed(sizes, triples, np.append(self._singles, pool.squares))
        self._values = self.design.update(self._columns, self._weights, updates, power)
        yield

    def _prices(self, loss: float) -> Generator[None, None, Floats]:
        """λ = m/ρ², as a mean over the last few updates, once it proves most of the mix's value."""
        stage, prices = self._stage, np.zeros(self._stage.size)
        yield from self._update(0)
        for step in range(_MOST_PRICINGS):
            self._values = self.design.update(self._columns, self._weights, 1, power=1)
            singles, pooled = self._weights[: stage.size], self._weights[stage.size :, None]
            entries = self.pool.triples.ravel(), (pooled * self.pool.squares).ravel()
            mix = singles * self._singles + np.bincount(*entries, stage.size)
            prices += (mix * self._inverse**2 / self._value - prices) / min(1 + step, _MEMORY)
            yield
            due = step % _UPDATES == _UPDATES - 1
            if due and dual_bound(mix, prices, stage.best_value) > (1 - loss) * self._value:
                break
        return prices

    def _tempered(self) -> Floats:
        """1/ρ, halfway to a ρ in proportion to U.

        The design starves what the pool does not visit, and the search would chase nothing else.
        """
        visits, reach = self.design.occupancy[self._stage.triples], self._stage.reach
        return np.asarray(2 * self._stage.counted / (visits + reach * (visits.sum() / reach.sum())))

    def _drop(self, share: float, most: int = MOST_POLICIES) -> None:
        """The lightest policies go, with at most this share of the pool's weight."""
        size = self._stage.size
        order = self._weights[size:].argsort(kind="stable")
        total = self._weights[size + order].cumsum()
        kept = order[total > share * total[-1:]][-min(most, MOST_POLICIES) :]
        self.pool, kept = self.pool.only(kept), np.append(np.arange(size), size + kept)
        self._weights, self._values = self._weights[kept], self._values[kept]

    def _shrink(self, loss: float) -> Iterator[None]:
        """Fewer policies for the proof, for as long as the others make up for them."""
        each = max(self.pool.rewarded.shape[1], _REWARDED)
        self._drop(loss, (self._stage.size + _SPARE) * _REWARDED // each)
        yield from self._update(_UPDATES)
        enough = (1 - loss / 2) * self._value
        for _ in range(_MOST_SHRINKS):
            before = self.pool, self._weights
            self._drop(_SHRINKING)
            yield from self._update(_UPDATES)
            if self._value < enough:
                self.pool, self._weights = before
                return

    def _adopt(self, earlier: "MixSearch") -> Iterator[None]:
        """Another stage's policies, with the same rewards at this one."""
        stage, other, pool = self._stage, earlier._stage, earlier.pool
        kept = np.arange(self.pool.rewarded.shape[1]) % pool.rewarded.shape[1]
        # A triple that this stage lacks becomes its first, with a reward of about 0.
        moved = other.inherited(stage, np.arange(1.0, stage.size + 1))[pool.rewarded[:, kept]]
        rewarded = np.maximum(moved - 1, 0).astype(np.int64)
        logs = np.where(moved, pool.log_rewards[:, kept], log_rewards(np.zeros(1)))
        for begin in range(0, len(rewarded), BLOCK):
            block = slice(begin, begin + BLOCK)
            own, paid, prices = rewarded[block], logs[block], pool.prices[block]
            squares, _ = stage.columns(policy_rewards(self.base, own, paid), prices)
            self._add(own, paid, prices, squares)
            yield
        self._weights = np.append(self._weights, earlier._weights[other.size :])

    def _add(self, rewarded: Ints, logs: Ints, prices: Floats, squares: Floats) -> None:
        count, minus_values = self.pool.triples.shape[1], squares * -self._inverse
        rows = np.arange(len(squares))[:, None]
        top = minus_values.argpartition(count - 1)[:, :count]
        top = top[rows, minus_values[rows, top].argsort()]
        new = rewarded, logs, prices, top, squares[rows, top] * self._stage.counted[top]
        self.pool = PolicyPool._make(map(np.concatenate, zip(self.pool, new, strict=True)))

    def _round(self) -> Iterator[None]:
        stage, random = self._stage, self._random
        triples, visits, prices = self._starts()
        first, node = stage.network.first_triple, stage.problem.mdp.triple_node[stage.triples]
        begin, end = first[node[triples]], first[node[triples] + 1]
        rivals = random.integers(begin, end) - stage.triples.start
        rivals[:, 0] = triples[:, 0]
        both = np.hstack((triples, rivals))
        gradient = np.minimum(np.tile(visits, 2), stage.reach[both]) * self._tempered()[both]
        noise = _NOISE * random.random((BLOCK, 1))  # a policy of many rewards bears little
        logs = log_rewards(gradient * random.lognormal(0.0, noise, both.shape))
        rewards = policy_rewards(self.base, both, logs)
        prices, squares = yield from self._best_responses(rewards, prices)
        _, new = np.unique(squares @ self._inverse, return_index=True)
        # Without the rewards that it declined, a policy is still the best response.
        taken = squares[new[:, None], rivals[new]] > squares[new[:, None], triples[new]]
        rewarded = np.where(taken, rivals[new], triples[new])
        logs = log_rewards(rewards[new[:, None], rewarded] - self.base[rewarded])
        self._add(rewarded, logs, prices[new], squares[new])
        self._weights = np.append(self._weights, np.full(new.size, _NEW_WEIGHT / BLOCK))
        yield from self._update(_UPDATES)

    def _starts(self) -> tuple[Ints, Floats, Floats]:
        """For each search of a round: some triples, q on them, and a price for the gap."""
        stage, random, count = self._stage, self._random, self.pool.rewarded.shape[1]
        singles, pooled = np.split(self._weights * self._values + 1e-300, [stage.size])
        worth = np.square(stage.reach) * self._inverse
        worth /= worth.sum()
        fresh = int(BLOCK * max(_RESTARTS, singles.sum() / (singles.sum() + pooled.sum())))
        # A new start has one triple at its most, and some others at a random share of theirs.
        triples = random.choice(stage.size, (fresh, count), p=worth)
        wanted = singles / self._value + _RESTARTS * worth
        triples[:, 0] = random.choice(stage.size, fresh, p=wanted / wanted.sum())
        visits = stage.reach[triples]
        visits[:, 1:] *= 0.03 ** random.random((fresh, 1))
        prices = np.full(fresh, _FIRST_PRICE * self._value / stage.budget)
        if fresh == BLOCK:
            return triples, visits, prices
        old = self.pool.only(random.choice(pooled.size, BLOCK - fresh, p=pooled / pooled.sum()))
        triples = np.vstack((triples, old.triples[:, :count]))
        visits = np.vstack((visits, np.sqrt(old.squares[:, :count])))
        return triples, visits, np.append(prices, old.prices)

    def _best_responses(
        self, rewards: Floats, price: Floats
    ) -> Generator[None, None, tuple[Floats, Floats]]:
        """For each row, the price and column of the best response on the way to a gap of ε'."""
        stage, inverse = self._stage, self._inverse
        unit = min(self._value / stage.budget, DEAREST / 2 / _MOST_PRICE)
        values, prices, squares = np.zeros(BLOCK), np.zeros(BLOCK), np.zeros(rewards.shape)
        tried, overspent = np.zeros((2, 2, BLOCK))  # logarithms, under the budget and over it
        for _ in range(_PASSES):
            price = price.clip(_LEAST_PRICE * unit + FREE, _MOST_PRICE * unit + FREE)
            columns, gaps = stage.columns(rewards, price)
            better = (value := columns @ inverse) > values
            values, prices = np.maximum(value, values), np.where(better, price, prices)
            squares[better] = columns[better]
            excess = np.log((gaps / stage.budget).clip(0.3, 3.0)) + 1e-9
            at = (excess > 0).astype(np.int64), np.arange(BLOCK)
            tried[at], overspent[at] = np.log(price), excess
            near = np.abs(overspent[::-1]) + 0.3  # between false position and bisection
            between = (tried * near).sum(axis=0) / near.sum(axis=0)
            beyond = tried[at] + _PRICE_STEP * excess
            price = np.exp(np.where(overspent.all(axis=0), between, beyond))
            yield
        return prices, squares


def _widths(stage: Stage) -> tuple[int, int]:
    """How many rewards and entries a policy needs: more where even optimal play spreads widely."""
    optimal = np.sqrt(stage.columns(stage.reach[None, :], np.array([DEAREST]))[0][0])
    spread = optimal.sum() ** 2 / (optimal @ stage.reach + 1e-300)
    rewarded = max(int(_BREADTH * spread), _REWARDED)
    nodes = int(np.diff(stage.network.first_node[-2:])[0])  # a policy visits one triple of each
    return min(rewarded, nodes), min(int(_ENTRIES * rewarded), nodes)
