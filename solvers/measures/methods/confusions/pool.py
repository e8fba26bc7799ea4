"""The confusions found so far, and the design that covers them: column generation's master."""

import math
from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.covering.game import Game
from phistar.solvers.flow.covering.solve import polish
from phistar.solvers.mdp.network import up_to_stage
from phistar.solvers.measures.methods.confusions.fitting import Fit
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.columns import stacked

SETTLING = 4  # rounds of the game, for confusions that are all new to it
_MOST_ROWS, _MOST_ENTRIES = 400, 600_000
_MEAN_STEP = 0.4  # of the running mean of the weights
_MOST_COST = 5e7  # of an iteration of the interior-point method
_LAST_ROUNDS = 16  # of the game, where that is too much


class Member(NamedTuple):
    fit: Fit
    order: float  # NaN for a coupling
    row: tuple[Ints, Floats]  # live triples, and k on them


class Pool:
    def __init__(self, hypotheses: Hypotheses, orders: Floats, last: int, effort: int) -> None:
        """For confusions within the stages up to `last`. `effort` makes room for more."""
        self._hypotheses, self._orders, self.last, self._effort = hypotheses, orders, last, effort
        self._game = Game(up_to_stage(hypotheses.mdp.network, last))
        self._members: list[Member] = []
        self.fits: list[Fit] = []  # heaviest first
        self.weights = np.ones(0)  # a running mean, as those of the game oscillate
        self.episodes = 0.0  # that the confusions seem to prove
        self.visits = self._even = self._counted(self._game.visits)

    def add(self, fits: Iterable[Fit], smoothing: float, rounds: int = 1) -> None:
        """Adds them, and moves the design.

        The design alone would neglect what no confusion changes yet, and so make poor ones seem
        cheap. So `visits` has the share `smoothing` of an even design.
        """
        game, members = self._game, [*self._members, *map(self._member, fits)]
        if not members:
            return
        rows = stacked([member.row for member in members])
        new = np.full(len(members) - self.weights.size, max(0.003, 0.5 / len(members)))
        game.weights, mean = np.append(game.weights, new), np.append(self.weights, new)
        for _ in range(rounds):
            needs = game.cover(rows)[0]
            mean += _MEAN_STEP * (game.weights - mean)
        mean /= mean.sum()
        self.episodes = float(np.exp(mean @ np.log(needs)))
        self.visits = (1 - smoothing) * self._counted(game.visits) + smoothing * self._even
        # The heaviest stay, as far as there is room.
        room = math.sqrt(self._effort)
        kept = (-mean).argsort(kind="stable")[: round(_MOST_ROWS * room)]
        kept = kept[: 1 + np.diff(rows.first)[kept].cumsum().searchsorted(_MOST_ENTRIES * room)]
        self._members = [members[j] for j in kept.tolist()]
        self.fits = [member.fit for member in self._members]
        game.weights, self.weights = game.weights[kept], mean[kept]

    def weighed(self, tolerance: float) -> Generator[None, None, list[tuple[Member, float]]]:
        """The members that prove most, with their weights, heaviest first."""
        members, weights = self._members, self.weights
        rows = stacked([member.row for member in members])
        # Solved beyond the tolerance, rows that are not needed fade, and need no check.
        for bracket in polish(self._game, rows, tolerance**1.6, _MOST_COST, _LAST_ROUNDS):
            weights = bracket.prices / (bracket.prices.sum() or 1.0)
            yield None
        light = np.argsort(weights, kind="stable")
        heavy = light[np.cumsum(weights[light]) > tolerance / 2][::-1]
        return [(members[j], float(weights[j])) for j in heavy]

    def _member(self, fit: Fit) -> Member:
        """With the order that was cheapest for the fit's design."""
        best = self._orders[(self._orders[:, 1:] @ (fit.divergence @ fit.visits)).argmin()]
        triples, k = fit.triples, best[1:] @ fit.divergence
        if self._hypotheses.pooled_counts:
            k = np.bincount(triples, k, self.visits.size)[self._hypotheses.pair]
            triples = np.arange(k.size, dtype=np.int64)
        return Member(fit, float(best[0]), (triples[k > 0], k[k > 0]))

    def _counted(self, by_live_triple: Floats) -> Floats:
        """By triple of the model. A pair's total is spread evenly over the stages that change."""
        hypotheses, horizon = self._hypotheses, self._hypotheses.mdp.horizon
        if not hypotheses.pooled_counts:
            return by_live_triple
        totals = np.bincount(hypotheses.pair, by_live_triple, hypotheses.model.ending.size)
        totals[totals == 0] = totals.max()  # no live pair, and never changed
        return np.tile(totals / (horizon - (not hypotheses.noisy)), horizon)
