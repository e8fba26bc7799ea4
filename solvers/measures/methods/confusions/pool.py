"""The confusions found so far, and the design that covers them: column generation's master."""

import math
from collections.abc import Generator, Iterable

import numpy as np

from phistar.solvers.flow.covering.game import Game
from phistar.solvers.flow.covering.rows import stacked
from phistar.solvers.flow.covering.solve import polish
from phistar.solvers.mdp.network import up_to_stage
from phistar.solvers.measures.methods.confusions.fitting import Fit
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.columns import times

_ALIKE = 0.04  # rows whose entries differ by less than this share count as copies
_MOST_ROWS, _MOST_ENTRIES = 400, 600_000
_MOST_COST = 5e7  # of an iteration of the interior-point method
_LAST_ROUNDS = 16  # of the game, where that is too much
SETTLING = 4  # rounds of the game, for confusions that are all new to it
_LATE_WEIGHT = 0.03  # that may be dropped with the late stages
_MEAN_STEP = 0.4  # of the running mean of the weights


class Pool:
    def __init__(self, hypotheses: Hypotheses, orders: Floats, last: int, effort: int) -> None:
        """For confusions within the stages up to `last`. `effort` makes room for more."""
        self._hypotheses, self.last, self._room = hypotheses, last, math.sqrt(effort)
        self._effort, self._orders = effort, orders
        self._game = Game(up_to_stage(hypotheses.mdp.network, last))
        self.fits: list[Fit] = []
        self._rows: list[tuple[Ints, Floats]] = []
        self._keys: list[bytes] = []
        self.weights = np.ones(0)  # a running mean, as those of the game oscillate
        self.episodes = 0.0  # that the confusions seem to prove
        self.visits = self.load = self._even = self._counted(self._game.visits)

    def add(self, fits: Iterable[Fit], smoothing: float, rounds: int = 1) -> None:
        """Adds them, and moves the design.

        The design alone would neglect what no confusion changes yet, and so make poor ones seem
        cheap. So `visits` has the share `smoothing` of an even design.
        """
        game, before = self._game, len(self.fits)
        place = {key: j for j, key in enumerate(self._keys)}
        for fit in fits:
            row = self._row(fit)
            # Copies would share a row's weight, and crowd out light rows that have no substitute.
            costs = row[1] * game.visits[row[0]]
            counts = costs > 1e-4 * costs.mean()
            key = np.append(row[0][counts], np.log(row[1][counts]) // _ALIKE).tobytes()
            j = place.setdefault(key, len(self.fits))
            if (
                j == len(self.fits)
                or costs.sum() < self._rows[j][1] @ game.visits[self._rows[j][0]]
            ):
                self.fits[j : j + 1], self._rows[j : j + 1], self._keys[j : j + 1] = (
                    [fit],
                    [row],
                    [key],
                )
        kept = np.arange(len(self.fits))
        if not self.fits:
            return
        rows, new = stacked(self._rows), np.full(kept.size - before, max(0.003, 0.5 / kept.size))
        game.weights, mean = np.append(game.weights, new), np.append(self.weights, new)
        for _ in range(rounds):
            needs = game.cover(rows)[0]
            mean += _MEAN_STEP * (game.weights - mean)
        self.weights = mean / mean.sum()
        self.episodes = float(np.exp(self.weights @ np.log(needs)))
        self.visits = (1 - smoothing) * self._counted(game.visits) + smoothing * self._even
        self.load = self._counted(times(rows, self.weights * needs, game.visits.size) * game.visits)
        most = round(min(_MOST_ROWS, 24 + 2 * game.visits.size) * self._room)
        if kept.size > most or rows.row.size > _MOST_ENTRIES * self._room:
            kept = (-mean).argsort(kind="stable")[:most]
            kept = kept[
                : 1 + np.diff(rows.first)[kept].cumsum().searchsorted(_MOST_ENTRIES * self._room)
            ]
            for listed in self.fits, self._rows, self._keys:
                listed[:] = [listed[j] for j in kept.tolist()]
            game.weights, self.weights = game.weights[kept], self.weights[kept]

    def shortened(self) -> "Pool":
        """Without the late stages that hardly any weight is on, as they make the weighing dear."""
        stage = self._hypotheses.model.triple_stage[[fit.triples[-1] for fit in self.fits]]
        last = int(np.bincount(stage, self.weights).cumsum().searchsorted(1 - _LATE_WEIGHT))
        if self._hypotheses.pooled_counts or last > 0.7 * self.last:
            return self
        pool = Pool(self._hypotheses, self._orders, last, self._effort)
        pool.add([self.fits[j] for j in np.flatnonzero(stage <= last)], 0.0, SETTLING)
        return pool

    def weighed(self, tolerance: float) -> Generator[None, None, list[tuple[Fit, float, float]]]:
        """The fits that prove most, with their weights and orders, heaviest first."""
        weights = self.weights
        # Solved beyond the tolerance, rows that are not needed fade, and need no check.
        for bracket in polish(
            self._game, stacked(self._rows), tolerance**1.6, _MOST_COST, _LAST_ROUNDS
        ):
            weights = bracket.prices / (bracket.prices.sum() or 1.0)
            yield None
        light = np.argsort(weights, kind="stable")
        heavy = light[np.cumsum(weights[light]) > min(tolerance / 2, 0.005)][::-1]
        return [
            (self.fits[j], float(weights[j]), float(self._order(self.fits[j])[0])) for j in heavy
        ]

    def _order(self, fit: Fit) -> Floats:
        """The row of the orders that was cheapest for the fit's design."""
        return np.asarray(
            self._orders[(self._orders[:, 1:] @ (fit.divergence @ fit.visits)).argmin()]
        )

    def _row(self, fit: Fit) -> tuple[Ints, Floats]:
        """Live triples, and k on them."""
        triples, k = fit.triples, self._order(fit)[1:] @ fit.divergence
        if self._hypotheses.pooled_counts:
            k = np.bincount(triples, k, self.visits.size)[self._hypotheses.pair]
            triples = np.arange(k.size)
        return triples[k > 0], k[k > 0]

    def _counted(self, by_live_triple: Floats) -> Floats:
        """By triple of the model. A pair's total is spread evenly over the stages that change."""
        hypotheses, horizon = self._hypotheses, self._hypotheses.mdp.horizon
        if not hypotheses.pooled_counts:
            return by_live_triple
        totals = np.bincount(hypotheses.pair, by_live_triple, hypotheses.model.ending.size)
        totals[totals == 0] = totals.max()  # no live pair, and never changed
        return np.tile(totals / (horizon - (not hypotheses.noisy)), horizon)
