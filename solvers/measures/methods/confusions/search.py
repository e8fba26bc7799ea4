"""The search for confusions: column generation against the design that they call for.

Each round shapes some confusions for the present design, from seeds or from the heaviest so far,
and keeps those that it fails to cover. Then the design moves. Values are in units of ε and the
noise is 1, so what is found depends on σ not at all, and on ε only through the gaps. No step looks
at a clock.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from phistar.solvers.flow.covering.game import Game
from phistar.solvers.flow.covering.rows import stacked
from phistar.solvers.flow.covering.solve import polish
from phistar.solvers.measures.evaluation.proofs import Refuted
from phistar.solvers.measures.methods.confusions.check import (
    Change,
    Confusion,
    Hypotheses,
    Means,
    covering_row,
    least_episodes,
)
from phistar.solvers.measures.methods.confusions.fitting import Fit, Fitter
from phistar.solvers.measures.methods.confusions.seeds import Seeds, landscape
from phistar.solvers.measures.methods.confusions.shifts import Ground
from phistar.solvers.numerics.arrays import frozen

# Work is counted in entries read by one pass.
_WINDOW = 100_000  # only so many first stages are changed
_MOST_TRIES, _TRIES_AT = 1200, 3000  # on larger windows, the tries fall with the root of the work
_LARGE_WORK = 3e7  # of all the tries together
_ROUNDS, _FEWEST_ROUNDS = 48, 7
_GAIN = 0.005  # over the last half of the rounds, to go on
_MOST_ROWS, _MOST_ENTRIES = 400, 600_000
_CHILDREN = 0.5
_TOLERANCE = 0.001
_MOST_COST = 1.5e8  # of an iteration of the interior-point method
_LAST_ROUNDS = 16  # of the game, where that is too much
_QUIET_WORK = 3e5  # that is done before a first bound is worth proving


def best_confusions(
    hypotheses: Hypotheses, exhaustive: bool
) -> Iterator[tuple[float, list[Confusion]] | None]:
    """None after each short step, and each better bound with the confusions that prove it."""
    best, effort, depth = 0.0, 1, 1
    while True:
        search, before = Search(hypotheses, effort, depth), best
        for confusions in search.run():
            proved = _proved(hypotheses, confusions) if confusions else None
            yield proved if proved and proved[0] > best else None
            best = max(best, proved[0] if proved else 0.0)
        if not (best or search.sees_all):
            depth *= 8
        elif exhaustive and (effort == 1 or best > (1 + _TOLERANCE) * before):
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
            covering_row(hypotheses, confusion)
            sound.append(confusion)
    return least_episodes(hypotheses, sound), sound


class Search:
    def __init__(self, hypotheses: Hypotheses, effort: int, depth: int) -> None:
        """`effort` multiplies the tries, and `depth` the window."""
        self._hypotheses, self._effort = hypotheses, effort
        mdp = hypotheses.mdp
        ends = mdp.first_triple_of_stage[1:] * mdp.pass_work(1)
        stage = max(int(np.searchsorted(ends, depth * _WINDOW, side="right")) - 1, 1)
        stage = min(stage, mdp.stage_starts.size, mdp.horizon - 1)
        self.sees_all, self._work = ends[stage] == ends[-1], float(ends[stage])
        network, rewards = hypotheses.up_to(stage)
        largest = max(hypotheses.largest_value, (stage + 1) * hypotheses.reward_free)
        self._unit = (
            hypotheses.epsilon * (1 + 1e-5)
            + 3 * hypotheses.reading_error
            + 100 * mdp.rounding * largest
        )
        self._weights = mdp.stage_weights[mdp.triple_stage[: rewards.size]]
        noise = np.square(self._weights) if hypotheses.unknown == "rewards" else np.empty(0)
        rewards = np.maximum(rewards, -1e18 * self._unit) / self._unit
        ground = Ground(
            network,
            mdp.ending,
            mdp.can_end_early,
            rewards,
            rewards,
            frozen(noise * (noise > 1e-100), np.float64),
        )
        self._landscape = landscape(ground)
        self._fitter = Fitter(hypotheses.delta, mdp.rounding, int(np.clip(1e7 / self._work, 1, 8)))
        self._game = Game(network)
        self._seeds = Seeds(mdp, network, self._game.visits, effort)
        self._singles = 1.0  # tries of single rows, for each of the others
        self._pool: list[Fit] = []
        self._episodes = 0.0  # that the pool seems to prove

    def run(self) -> Iterator[list[Confusion] | None]:
        """None after each short step, and now and then the best confusions so far."""
        work = self._work
        tries = min(_MOST_TRIES * math.sqrt(min(1, _TRIES_AT / work)) ** 0.7, _LARGE_WORK / work)
        tries = self._effort * min(tries, 150 + 8 * self._game.visits.size)
        each = max(math.ceil(tries / _ROUNDS), 4)
        best, due = [], _QUIET_WORK
        for round_ in range(1, max(round(tries / each), 2) + 1):
            yield from self._round(each)
            best.append(self._episodes)
            if (
                round_ >= _FEWEST_ROUNDS * self._effort**0.5
                and max(best[round_ // 2 :]) <= (1 + _GAIN / self._effort) * best[round_ // 2 - 1]
                and not self._fresh
            ):
                break
            if round_ * each * work > due and round_ * each < tries / 2:
                due = 6 * round_ * each * work
                yield from self._weigh(30 * _TOLERANCE)
        yield from self._weigh(_TOLERANCE)

    def _round(self, tries: int) -> Iterator[None]:
        game, found = self._game, []
        for fit in self._tries(tries):
            if fit and fit.cost * self._episodes < 1.01:
                found.append(fit)
            yield None
        self._fresh = any(fit.cost * self._episodes < 0.98 for fit in found)
        self._pool += found
        if not self._pool:
            return
        game.weights = np.append(
            game.weights, np.full(len(found), max(0.003, 0.5 / len(self._pool)))
        )
        with np.errstate(all="ignore"):
            needs = game.cover(stacked([fit.row for fit in self._pool]))[0]
        self._episodes = float(game.weights @ needs)
        order = np.argsort(-needs, kind="stable")[: round(_MOST_ROWS * self._effort**0.5)]
        entries = np.cumsum([self._pool[j].row[0].size for j in order])
        kept = order[: 1 + np.searchsorted(entries, _MOST_ENTRIES * self._effort**0.5)]
        self._pool, game.weights = [self._pool[j] for j in kept], game.weights[kept]

    def _tries(self, count: int) -> Iterator[Fit | None]:
        for _ in range(count):
            with np.errstate(all="ignore"):
                fit = self._try()
            yield fit
        if self._hypotheses.unknown == "rewards":
            return
        land = self._pool[self._game.weights.argmax()].landscape if self._pool else self._landscape
        visits, hits = self._game.visits, 0
        with np.errstate(all="ignore"):
            singles = list(
                self._seeds.single_rows(
                    land, (self._episodes or 1) * visits, round(count * self._singles)
                )
            )
        for shift, balance in singles:
            fit = self._fitter.scale(land, visits, shift, balance, 3.0)
            hits += bool(fit and fit.cost * self._episodes < 1)
            yield fit
        self._singles = min(max(self._singles * (2 if 12 * hits > len(singles) else 0.7), 0.15), 3)

    def _try(self) -> Fit | None:
        seeds, random, visits = self._seeds, self._seeds.random, self._game.visits
        land, parent = self._landscape, None
        if self._pool:
            odds = np.cumsum(np.sqrt(self._game.weights))
            parent = self._pool[
                min(int(np.searchsorted(odds, random.random() * odds[-1])), odds.size - 1)
            ]
        inherits = random.random() < _CHILDREN
        if self._hypotheses.reward_free:
            if parent and random.random() < 0.6:
                land = parent.landscape
            else:
                high = (
                    parent.landscape.high
                    if parent and (inherits or random.random() < 0.4)
                    else None
                )
                land = seeds.rewards(land.ground, self._unit, high)
        if parent and inherits:
            shift, balance = np.zeros((2, visits.size)), parent.balance
            triples = parent.row[0]
            noise = random.lognormal(0, 0.5 * random.random(), triples.size)
            shift[:, triples] = parent.shift * noise * (parent.visits / visits[triples]) ** 0.5
        else:
            guess = self._episodes or 10 ** random.uniform(-16 if land.ground.noise.size else -2, 1)
            shift, balance = seeds.shifts(land, guess * visits)
        return self._fitter.fit(land, visits, shift, balance, self._episodes)

    def _weigh(self, tolerance: float) -> Iterator[list[Confusion] | None]:
        if not self._pool:
            return
        game, rows = self._game, stacked([fit.row for fit in self._pool])
        weights = game.weights
        for bracket in polish(game, rows, tolerance, _MOST_COST, _LAST_ROUNDS):
            weights = bracket.prices / (bracket.prices.sum() or 1.0)
            yield None
        order = np.argsort(weights, kind="stable")
        heavy = order[np.cumsum(weights[order]) > tolerance / 2][::-1]
        own: dict[int, Means] = {}  # confusions with the same rewards share them
        yield [self._confusion(self._pool[j], float(weights[j]), own) for j in heavy]

    def _confusion(self, fit: Fit, weight: float, own: dict[int, Means]) -> Confusion:
        hypotheses, (mix, order, _) = self._hypotheses, fit.balance
        changes = [Change(rows) for rows in fit.rows]
        if hypotheses.unknown == "rewards":
            for side, shift in enumerate(fit.shift):
                triple = fit.row[0][shift != 0]
                moved = shift[shift != 0] / self._weights[triple] * self._unit
                changes[side] = Change(means=Means(triple, hypotheses.given_means[triple] + moved))
        if not changes[1].triples.size:
            changes, mix = changes[::-1], 1 - mix
        rewards = None
        if hypotheses.reward_free:
            if id(fit.landscape) not in own:
                paid = np.minimum(fit.landscape.ground.rewards * self._unit, 1.0)
                own[id(fit.landscape)] = Means(np.flatnonzero(paid), paid[paid > 0])
            rewards = own[id(fit.landscape)]
        order = order if changes[0].triples.size else 1.0
        return Confusion(weight, order, mix, (changes[0], changes[1]), rewards)
