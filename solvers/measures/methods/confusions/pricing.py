"""Column generation's pricing: tries at confusions that the pool's design does not cover."""

from collections.abc import Iterator

import numpy as np

from phistar.solvers.measures.methods.confusions.fitting import FAR_MIX, NEAR_MIX, Fit, Fitter
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses
from phistar.solvers.measures.methods.confusions.instances import Instance, RewardChooser
from phistar.solvers.measures.methods.confusions.pool import Pool
from phistar.solvers.measures.methods.confusions.seeds import Seeds, draw
from phistar.solvers.numerics.arrays import Floats

_CHILDREN = 0.5  # the chance that a try varies a confusion of the pool
_SAME_REWARDS = 0.4  # the chance that a try keeps the chosen rewards of one
_FAVOUR = 0.75  # the power of a confusion's weight in its odds of being varied
_PATIENCE = 3  # rounds that find nothing, before whole MDPs are pushed to their extremes
_SMALL_CHANGE = 0.1  # a divergence up to which shaping can improve a change at one node
_FAR_COVERED = 5  # times over; such a confusion is not worth improving
_MUTATION_WORK, _MOST_MUTATIONS = 4000, 50  # for one stationary confusion: entries, and steps


class Pricing:
    def __init__(
        self,
        hypotheses: Hypotheses,
        pool: Pool,
        fitter: Fitter,
        rewards: Instance | RewardChooser,
        random: np.random.Generator,
    ) -> None:
        self._hypotheses, self._pool, self._fitter = hypotheses, pool, fitter
        self._rewards, self._random, self._rounds = rewards, random, 0
        self._seeds = Seeds(hypotheses.model, pool.visits, random)
        self._node_tries = 0.5 if hypotheses.noisy else 1.5  # for each other try

    def tries(self, count: int) -> Iterator[Fit | None]:
        """A round: so many that spread their changes, and some that change a single node."""
        self._rounds += 1
        yield from (self._mutated(self._spread_try()) for _ in range(count))
        yield from map(self._mutated, self._tries_at_nodes(count))

    def heaviest_again(self, count: int) -> Iterator[Fit | None]:
        """The heaviest confusions, shaped for the present design."""
        for fit in self._pool.fits[:count]:
            yield self._mutated(self._child(fit, fit.instance, 0.0))

    def _spread_try(self) -> Fit | None:
        pool, is_child = self._pool, self._random.random() < _CHILDREN
        parent = self._parent()
        instance = self._instance(parent, is_child)
        if parent and is_child:
            return self._child(parent, instance, 0.5 * self._random.random())
        window = instance.window(pool.last)
        if is_child and self._rounds > _PATIENCE and not self._hypotheses.noisy:
            return self._fitter.scale(instance, pool.visits, *self._seeds.extreme(*window), FAR_MIX)
        seed = self._seeds.at_random(*window, self._all_visits(instance))
        return self._fitter.fit(instance, pool.visits, *seed, pool.episodes)

    def _child(self, parent: Fit, instance: Instance, spread: float) -> Fit | None:
        visits = self._pool.visits
        shift = self._seeds.like(parent, visits, spread)
        if self._hypotheses.pooled_counts and self._random.random() < 0.5:
            return self._fitter.scale(instance, visits, shift, parent.balance, NEAR_MIX)
        return self._fitter.fit(instance, visits, shift, parent.balance, self._pool.episodes)

    def _tries_at_nodes(self, others: int) -> Iterator[Fit | None]:
        """Where rows must change a lot, these decide the bound, and shaping would spoil them.

        Their number doubles after a round in which enough of them were not covered.
        """
        pool, fitter, noisy = self._pool, self._fitter, self._hypotheses.noisy
        instance = self._instance(self._parent(), True)
        count = 1 + round(others * self._node_tries)
        window, hits = instance.window(pool.last), 0
        for shift, balance in self._seeds.at_one_node(*window, self._all_visits(instance), count):
            if noisy:
                fit = fitter.fit(instance, pool.visits, shift, balance, pool.episodes / 10)
            else:
                fit = fitter.scale(instance, pool.visits, shift, balance, FAR_MIX)
                small = fit and fit.divergence[:2].max() < _SMALL_CHANGE
                if fit and small and fit.cost * pool.episodes < _FAR_COVERED:
                    fit = fitter.fit(instance, pool.visits, shift, fit.balance, 0.0) or fit
            hits += bool(fit and fit.cost * pool.episodes < 1)
            yield fit
        self._node_tries *= 2 if not pool.fits or (3 if noisy else 12) * hits > count else 0.7
        self._node_tries = min(max(self._node_tries, 0.1), 0.7 if noisy else 2)

    def _mutated(self, fit: Fit | None) -> Fit | None:
        """A (1+1) evolution strategy on a stationary confusion, which shaping only approaches."""
        pool, model, random, step = self._pool, self._hypotheses.model, self._random, 0.3
        if not (fit and self._hypotheses.pooled_counts and fit.cost * pool.episodes < _FAR_COVERED):
            return fit
        affordable = int(_MUTATION_WORK / model.pass_work(pool.visits.size))
        for _ in range(min(affordable, _MOST_MUTATIONS)):
            pairs, shift = model.ending.size, np.zeros((2, pool.visits.size))
            own, first = shift[:, :pairs], fit.triples < pairs
            own[:, fit.triples[first]] = fit.shift[:, first]
            noise = random.normal(size=own.shape) * (random.random(own.shape) < 0.5)
            instance = fit.instance
            if isinstance(self._rewards, RewardChooser) and random.random() < 0.5:
                instance = self._rewards.mutated(instance, step / 2)
            else:
                own += step * noise * (abs(own) + abs(own).mean())
            other = self._fitter.scale(instance, pool.visits, shift, fit.balance, NEAR_MIX)
            step *= 0.93
            if other and other.cost < fit.cost:
                fit, step = other, 1.4 * step  # it holds its size if a fifth of the steps gain
        return fit

    def _parent(self) -> Fit | None:
        pool = self._pool
        return pool.fits[draw(pool.weights**_FAVOUR, self._random)] if pool.fits else None

    def _instance(self, parent: Fit | None, related: bool) -> Instance:
        rewards, random = self._rewards, self._random
        if isinstance(rewards, Instance):
            return rewards
        if parent and random.random() < _SAME_REWARDS:
            return parent.instance
        related = related or random.random() < _SAME_REWARDS
        return rewards.draw(parent.instance.high if parent and related else None)

    def _all_visits(self, instance: Instance) -> Floats:
        """The design's visits in all its episodes, which a gap suggests until there is a pool."""
        pool = self._pool
        if pool.episodes:
            return pool.episodes * pool.visits
        gap = self._random.choice(instance.window(pool.last)[0].advantage) * self._hypotheses.noisy
        return np.asarray(4 / (2 - gap) ** 2 * pool.visits)
