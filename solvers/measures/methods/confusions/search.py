"""The search for confusions: column generation against the design that they call for.

It starts from the best stage's `partition`. Then each round shapes some confusions for the present
design, from seeds or from the heaviest so far, and the design moves. Values are in units of ε, the
noise is 1, so σ does not change what is found. No step looks at a clock.
"""

import math
from collections.abc import Generator, Iterator
from contextlib import suppress

import numpy as np

from phistar.solvers.measures.evaluation.proofs import Refuted
from phistar.solvers.measures.methods.confusions.check import (
    Confusion,
    divergence_factors,
    least_episodes,
)
from phistar.solvers.measures.methods.confusions.fitting import Fit, Fitter
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses
from phistar.solvers.measures.methods.confusions.instances import (
    Instance,
    RewardChooser,
    paying_one_state,
    search_unit,
)
from phistar.solvers.measures.methods.confusions.numbering import renumbered
from phistar.solvers.measures.methods.confusions.partition import partition
from phistar.solvers.measures.methods.confusions.pool import SETTLING, Pool
from phistar.solvers.measures.methods.confusions.pricing import Pricing
from phistar.solvers.numerics.arrays import quietly

# The search is for these δ in turn, until one is at most the true δ. So a smaller δ gets all the
# certificates of a larger, and as each then proves more, the bound is monotone in δ.
_DELTAS = 0.05, 0.002, 1e-8
# Work is counted in the entries that a pass over the MDP reads.
_WORK = 100_000  # of the stages that may change, at first
_FULL_WORK = 5000  # past it, tries get fewer in proportion, and smaller gains are left
_BRIEF = 500  # work, up to which a whole round is one step
_PARTITION_WORK = 1.2e7  # for the tries of all partitions
_EARLY = 0.125  # the share of the work whose stages are searched first, where it is large
_TRIES = (90, 4), (600, 0.2)  # the lesser of a + b·triples; choosing rewards triples the first
_LATER_TRIES = 0.5  # the share of it for a search that builds on another
_ROUNDS, _FEWEST_ROUNDS = 30, 4
_FEWEST_TRIES = 300  # at the full work, before a lack of gain means anything
_CLOSING = 0.15  # as many rounds again only shape the heaviest confusions for the last design
_SMOOTHING = 0.42, 0.02  # of the design, in the first round and the last
_GAIN = 0.01  # of the later half of the rounds over the earlier, to go on at the full work
_SURE_EFFORT = 16  # up to which an exhaustive search goes on without a gain
_TOLERANCE = 0.002, 0.01  # of the weights, up to the full work and past it

Steps = Iterator[list[Confusion] | None]  # None after each short step, or a certificate


def best_confusions(
    hypotheses: Hypotheses, exhaustive: bool, floor: float
) -> Iterator[tuple[float, list[Confusion]]]:
    """After each short step, a bound and the confusions that prove it; mostly 0 and none.

    It gives up where it will not reach `floor`, a bound that is known already.
    """
    copy, restored = renumbered(hypotheses)
    best, effort, depth = 0.0, 1, 1
    while True:
        with np.errstate(all="ignore"):
            search, before = Search(copy, effort, depth * _WORK, 0.0 if exhaustive else floor), best
        for found in quietly(search.run()):
            yield (proved := _proved(hypotheses, list(map(restored, found or ()))))
            best = max(best, proved[0])
        if not (best or floor or search.is_whole):
            depth *= 8
        elif not (best or floor) and effort == 1 and search.is_brief:
            effort = 4
        elif exhaustive and (effort < _SURE_EFFORT or best > (1 + _GAIN) * before):
            effort, depth = 4 * effort, 2 * depth
        else:
            return


def _proved(hypotheses: Hypotheses, confusions: list[Confusion]) -> tuple[float, list[Confusion]]:
    """Near the ends of floating point, the check can refuse what the search has found."""
    with suppress(Refuted):
        return least_episodes(hypotheses, confusions), confusions
    sound = []
    for confusion in confusions:
        with suppress(Refuted):
            least_episodes(hypotheses, [confusion])
            sound.append(confusion)
    return least_episodes(hypotheses, sound), sound


class Search:
    def __init__(self, hypotheses: Hypotheses, effort: int, most_work: float, floor: float) -> None:
        """`effort` multiplies the tries. Only the first stages change, as far as `most_work`."""
        self._hypotheses, self._effort, model = hypotheses, effort, hypotheses.model
        triples = model.first_triple_of_stage[1 : model.stage_starts.size + 1]
        self._work = triples * model.pass_work(1)
        self._last = self._last_stage(math.inf if hypotheses.pooled_counts else most_work)
        self.is_whole, self.is_brief = self._last == self._work.size - 1, self._work[-1] <= _BRIEF
        self._unit, self._random = search_unit(hypotheses, effort), np.random.default_rng(effort)
        self._rewards = (
            RewardChooser(hypotheses, self._unit, self._last, self._random)
            if hypotheses.reward_free or model.rewards is None
            else Instance(hypotheses, self._unit, model.rewards)
        )
        # The floor in the search's units, as the factor of 1 − 2δ.
        self._floor = floor / (1 - 2 * hypotheses.delta) * np.square(self._unit / hypotheses.sigma)

    def run(self) -> Steps:
        hypotheses = self._hypotheses
        for delta in _DELTAS:
            self._delta, self._fitter = delta, Fitter(hypotheses, self._unit, delta, self._random)
            if delta == _DELTAS[0]:
                found, share = yield from self._opening()
            pool = self._pool(self._last)
            yield from self._rounds(pool, found, share, hypotheses.delta)
            if hypotheses.delta >= delta:
                return
            found, share = pool.fits, _LATER_TRIES

    def _last_stage(self, work: float) -> int:
        return min(max(int(self._work.searchsorted(work, "right")) - 1, 1), self._work.size - 1)

    def _pool(self, last: int) -> Pool:
        return Pool(self._hypotheses, self._fitter.orders, last, self._effort)

    def _opening(self) -> Generator[list[Confusion] | None, None, tuple[list[Fit], float]]:
        """Confusions to start from, and the share of the usual tries that is left to make.

        Tries are cheap in the first stages, and what they find there still holds in the whole.
        """
        if self._hypotheses.pooled_counts:
            return [], 1.0
        work, start = self._work[self._last], self._pool(0)
        if not self._hypotheses.noisy:
            start = yield from self._best_partition(start)
            yield from self._certificate(start)
        early = max(self._last_stage(_EARLY * work), start.last)
        if work < 2 * _FULL_WORK or self._work[early] > work / 2:
            return start.fits, 1.0
        yield from self._rounds(pool := self._pool(early), start.fits, 1.0, self._delta)
        return pool.fits, _LATER_TRIES

    def _best_partition(self, best: Pool) -> Generator[None, None, Pool]:
        """Tries ever later stages, until two in turn gain nothing."""
        hypotheses, budget, stage, idle = self._hypotheses, self._effort * _PARTITION_WORK, 0, 0
        while stage < self._last and budget > 0 and idle < 2:
            pool, fits, instance = self._pool(stage + 1), [], self._rewards
            if not isinstance(instance, Instance):
                instance = paying_one_state(hypotheses, self._unit, stage, pool.visits)
            for fit in partition(hypotheses.model, instance, self._fitter, stage, pool.visits):
                fits += [fit] if fit else []
                yield None
                if (budget := budget - self._work[stage + 1]) < 0:
                    break
            pool.add(fits, 0.0, SETTLING)
            idle = 0 if pool.episodes >= best.episodes else idle + 1
            best = pool if pool.episodes > best.episodes else best
            stage += 1 + stage // 2
        return best

    def _rounds(self, pool: Pool, found: list[Fit], share: float, delta: float) -> Steps:
        """Column generation from what was found, with this share of the usual tries.

        It ends with a certificate, unless it gives up below what the floor would be at this δ.
        """
        pricing = Pricing(self._hypotheses, pool, self._fitter, self._rewards, self._random)
        pool.add(found, _SMOOTHING[0], SETTLING)
        excess, history = self._work[pool.last] / _FULL_WORK, [pool.episodes]
        few, many = (a + b * pool.visits.size for a, b in _TRIES)
        tries = min(few * (3 if self._hypotheses.reward_free else 1), many) / max(excess, 1.0)
        each = max(math.ceil(share * self._effort * tries / _ROUNDS), 4)
        rounds = max(round(share * self._effort * tries / each), _FEWEST_ROUNDS)
        # A bound by KL grows as (1 − 2δ)·log((1−δ)/δ), and the floor as 1 − 2δ.
        floor = self._floor / math.log(1 / delta - 1) / divergence_factors(1.0, self._delta)[1]
        for done, smoothing in enumerate(np.linspace(*_SMOOTHING, rounds), 1):
            yield from self._round(pool, pricing.tries(each), smoothing)
            history.append(pool.episodes)
            if done > 1 and max(history) * rounds / done < floor:
                return
            early, late = np.median(history[: done // 2 + 1]), np.median(history[done // 2 + 1 :])
            may_end = done >= _FEWEST_ROUNDS and done * each * excess > _FEWEST_TRIES
            if may_end and 0 < late < (1 + _GAIN * excess**2 / self._effort) * early:
                break
        for _ in range(math.ceil(done * _CLOSING)):
            yield from self._round(pool, pricing.heaviest_again(each), _SMOOTHING[1])
        yield from self._certificate(pool)

    def _round(self, pool: Pool, tries: Iterator[Fit | None], smoothing: float) -> Iterator[None]:
        fits = []
        for fit in tries:
            fits += [fit] if fit else []
            if not self.is_brief:
                yield None
        yield None
        pool.add(fits, smoothing)

    def _certificate(self, pool: Pool) -> Steps:
        """Its weights are scaled so that Σ μ·k at the true δ is what it was at the search's."""
        if not pool.fits:
            return
        tolerance = _TOLERANCE[int(self._work[pool.last] > _FULL_WORK)] / math.sqrt(self._effort)
        weighed = yield from pool.weighed(tolerance)
        rewards = {each: each.chosen_rewards() for each in {m.fit.instance for m, _ in weighed}}
        confusions, deltas = [], (self._delta, self._hypotheses.delta)
        for (fit, order, _), weight in weighed:
            found = self._fitter.confusion(fit, weight, order, rewards[fit.instance])
            then, now = (sum(divergence_factors(found.order, delta)) for delta in deltas)
            confusions.append(found._replace(weight=weight * (then / now)))
        yield confusions
