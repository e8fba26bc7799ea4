"""The search for confusions: column generation against the design that they call for.

Each round shapes some confusions for the present design, from seeds or from the heaviest so far,
and keeps those that it fails to cover. Then the design moves. Values are in units of ε and the
noise is 1, so what is found depends on σ not at all, and on ε only through the gaps. No step looks
at a clock.
"""

import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice

import numpy as np

from phistar.solvers.flow.covering.game import Game
from phistar.solvers.flow.covering.rows import stacked
from phistar.solvers.flow.covering.solve import polish
from phistar.solvers.measures.evaluation.proofs import Refuted
from phistar.solvers.measures.methods.confusions.check import (
    Confusion,
    Hypotheses,
    covering_row,
    least_episodes,
)
from phistar.solvers.measures.methods.confusions.fitting import Fit, Fitter
from phistar.solvers.measures.methods.confusions.landscapes import Landscape, RewardSeeds
from phistar.solvers.measures.methods.confusions.seeds import Seeds
from phistar.solvers.measures.methods.confusions.window import Window
from phistar.solvers.numerics.arrays import Floats, lengths
from phistar.solvers.numerics.columns import Columns, times

_WORK = 100_000  # entries in a pass over the first window
_EARLY = 0.125  # of a long window, searched first
_EARLY_TRIES, _LATE_TRIES = 1.5, 0.3  # as shares of the usual number
_FEWEST_TRIES, _MOST_TRIES = 48, 1100
# Past this many entries in a pass, the tries get fewer by a power of their number.
_FULL_WORK, _THRIFT = 3000, 0.6
_ROUNDS, _FEWEST_ROUNDS, _CLOSING_ROUNDS = 44, 7, 2
_SETTLING = 6  # rounds of the game, for an inherited pool
_GAIN = 0.005  # over the last half of the rounds, to go on
_MOST_ROWS, _MOST_ENTRIES = 400, 600_000
_CHILDREN, _SAME_REWARDS = 0.5, 0.4  # chances, for a try
_PATIENCE = 3  # rounds that find nothing, before whole MDPs are pushed to their extremes
_SMALL_CHANGE = 0.05  # in k
_TOLERANCE = 0.001
_MOST_COST = 5e7  # of an iteration of the interior-point method
_LAST_ROUNDS = 16  # of the game, where that is too much
_LARGE = 10_000  # work, from which the last per cent is not worth its time
_BRIEF = 500  # work, up to which a whole round is one step
_QUIET_WORK = 3e5  # that is done before a first bound is worth proving


def best_confusions(
    hypotheses: Hypotheses, exhaustive: bool
) -> Iterator[tuple[float, list[Confusion]] | None]:
    """None after each short step, and each better bound with the confusions that prove it."""
    best, effort, depth = 0.0, 1, 1
    while True:
        window, before = Window(hypotheses, depth * _WORK), best
        for confusions in _quietly(_outwards(window, effort)):
            proved = _proved(hypotheses, confusions) if confusions else None
            yield proved if proved and proved[0] > best else None
            best = max(best, proved[0] if proved else 0.0)
        if not (best or window.is_whole):
            depth *= 8
        elif not best and effort == 1 and window.work <= _BRIEF:
            effort = 4
        elif exhaustive and (effort == 1 or best > (1 + _GAIN) * before):
            effort, depth = 4 * effort, 2 * depth
        else:
            return


def _outwards(window: Window, effort: int) -> Iterator[list[Confusion] | None]:
    """Tries are cheap in the first stages, and what they find there still holds in the whole.

    Not so rewards of the search's own choice, which gain most from a long horizon.
    """
    search, share = Search(window, effort), 1.0
    if not window.hypotheses.reward_free and window.work > 2 * _FULL_WORK:
        shorter = Window(window.hypotheses, _EARLY * window.work)
        if shorter.work < 3 * _EARLY * window.work:
            early, share = Search(shorter, effort), _LATE_TRIES
            yield from early.run(_EARLY_TRIES)
            search.inherit(early)
    yield from search.run(share)


def _quietly(steps: Iterator[list[Confusion] | None]) -> Iterator[list[Confusion] | None]:
    """A try that overflows finds nothing. Steps change threads, so each has its own setting."""
    while True:
        with np.errstate(all="ignore"):
            step = list(islice(steps, 1))
        if not step:
            return
        yield from step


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
    def __init__(self, window: Window, effort: int) -> None:
        """`effort` multiplies the tries."""
        self._window, hypotheses = window, window.hypotheses
        self._effort, self._noisy = effort, hypotheses.unknown == "rewards"
        self._fitter = Fitter(hypotheses.delta, hypotheses.mdp.rounding, window.work)
        self._game = Game(window.landscape.ground.network)
        self._seeds = Seeds(hypotheses.mdp, self._game.network, self._game.visits, effort)
        self._pool: list[Fit] = []
        self._fertility = np.ones(0)  # by confusion of the pool
        self._episodes = 0.0  # that the pool seems to prove
        self._barren_rounds = 0
        self._node_tries = 0.5 if self._noisy else 1.5  # for each of the others; it follows success

    @cached_property
    def _reward_seeds(self) -> RewardSeeds:
        return RewardSeeds(self._window.hypotheses.mdp, self._game.network, self._seeds.random)

    def inherit(self, other: "Search") -> None:
        """The confusions of a search in a shorter window."""
        self._pool = [fit._replace(landscape=self._window.landscape) for fit in other._pool]
        self._game.weights, self._fertility = other._game.weights, np.ones(len(self._pool))
        for _ in range(_SETTLING):
            self._cover([])

    def run(self, share: float) -> Iterator[list[Confusion] | None]:
        """None after each short step, and now and then the best confusions so far.

        It makes this share of the tries that the window calls for.
        """
        work, effort = self._window.work, self._effort
        triples = self._game.visits.size
        most = _MOST_TRIES * min(_FULL_WORK / work, 1.0) ** _THRIFT
        tries = share * effort * min(max(_FEWEST_TRIES, triples**2 / 3), most)
        each = max(math.ceil(tries / _ROUNDS), 4)
        rounds, due, history = max(round(tries / each), 2), _QUIET_WORK, []
        shortfalls = []
        for round_ in range(1, rounds + 1):
            spread = (self._spread_try() for _ in range(each))
            shortfalls.append((yield from self._round(chain(spread, self._tries_at_nodes(each)))))
            history.append(self._episodes)
            enough = 1 + _GAIN / effort
            settled = 0 < max(history[round_ // 2 :]) <= enough * history[round_ // 2 - 1]
            if round_ >= _FEWEST_ROUNDS and settled and max(shortfalls[-4:]) < enough**10:
                break
            if round_ * each * work > due and 2 * round_ < rounds:
                due = 6 * round_ * each * work
                yield from self._weigh(100 * _TOLERANCE)
        for _ in range(_CLOSING_ROUNDS):
            heaviest = np.argsort(-self._game.weights, kind="stable")[: each + 5]
            yield from self._round(
                self._child(self._pool[j], self._pool[j].landscape) for j in heaviest
            )
        yield from self._weigh(_TOLERANCE * (1 if work < _LARGE else 8))

    def _round(self, tries: Iterator[Fit | None]) -> Generator[None, None, float]:
        """Returns the largest factor by which the design fell short of a new confusion."""
        fits = []
        for fit in tries:
            fits += [fit] if fit else []
            if self._window.work > _BRIEF:
                yield None
        yield None
        shortfall = max((1 / (fit.cost * self._episodes + 1e-300) for fit in fits), default=0.0)
        self._cover(fits)
        self._barren_rounds += not self._pool
        return float(shortfall)

    def _cover(self, fits: list[Fit]) -> None:
        """Add them to the pool, and move the design."""
        game, alike = self._game, {fit.likeness: fit for fit in self._pool}
        # Copies would share a row's weight, and crowd out light rows that have no substitute.
        for fit in fits:
            rival = alike.get(fit.likeness)
            if rival is None or fit.cost < rival.row[1] @ game.visits[rival.row[0]]:
                alike[fit.likeness] = fit
        if pool := list(alike.values()):
            new, rows = np.ones(len(pool) - len(self._pool)), stacked([fit.row for fit in pool])
            game.weights = np.concatenate((game.weights, max(0.003, 0.5 / len(pool)) * new))
            needs = game.cover(rows)[0]
            self._episodes = float(game.weights @ needs)
            self._seeds.attend(times(rows, game.weights * needs, game.visits.size) * game.visits)
            self._pool, self._fertility = pool, np.sqrt(np.concatenate((self._fertility, new)))
            self._make_room(rows)

    def _make_room(self, rows: Columns) -> None:
        """Keep as many of the heaviest rows as there is room for."""
        game, room = self._game, math.sqrt(self._effort)
        most = round(min(_MOST_ROWS, 24 + 2 * game.visits.size) * room)
        if len(self._pool) <= most and rows.row.size <= _MOST_ENTRIES * room:
            return
        order = (-game.weights).argsort(kind="stable")[:most]
        entries = lengths(rows.first)[order].cumsum()
        kept = order[: 1 + entries.searchsorted(_MOST_ENTRIES * room)]
        self._pool = [self._pool[j] for j in kept.tolist()]
        game.weights, self._fertility = game.weights[kept], self._fertility[kept]

    def _spread_try(self) -> Fit | None:
        random, visits = self._seeds.random, self._game.visits
        inherits = random.random() < _CHILDREN
        parent = self._parent(uses_up=inherits)
        land = self._landscape(parent, inherits)
        if parent and inherits:
            return self._child(parent, land, 0.5 * random.random())
        if inherits and self._barren_rounds >= _PATIENCE and not self._noisy:
            return self._fitter.scale(land, visits, *self._seeds.extreme(land), leeway=3.0)
        shift, balance = self._seeds.spread(land, self._all_visits(land))
        return self._fitter.fit(land, visits, shift, balance, self._episodes)

    def _child(self, parent: Fit, land: Landscape, spread: float = 0.0) -> Fit | None:
        visits = self._game.visits
        shift = self._seeds.like(parent.row[0], parent.shift, parent.visits, visits, spread)
        return self._fitter.fit(land, visits, shift, parent.balance, self._episodes)

    def _tries_at_nodes(self, others: int) -> Iterator[Fit | None]:
        """Where rows must change a lot, these decide the bound, and shaping would spoil them."""
        land, visits = self._landscape(self._parent(), True), self._game.visits
        count, hits = 1 + round(others * self._node_tries + 0.3), 0
        for shift, balance in self._seeds.at_one_node(land, self._all_visits(land), count):
            if self._noisy:
                fit = self._fitter.fit(land, visits, shift, balance, self._episodes / 10)
            else:
                fit = self._fitter.scale(land, visits, shift, balance, leeway=3.0)
                if fit and fit.row[1].max() < _SMALL_CHANGE and fit.cost * self._episodes < 5:
                    fit = self._fitter.fit(land, visits, shift, fit.balance, 0.0) or fit
            hits += bool(fit and fit.cost * self._episodes < 1)
            yield fit
        worthwhile = not self._pool or (3 if self._noisy else 12) * hits > count
        self._node_tries *= 2 if worthwhile else 0.7
        self._node_tries = min(max(self._node_tries, 0.1), 0.7 if self._noisy else 2)

    def _parent(self, uses_up: bool = False) -> Fit | None:
        """A heavy confusion, and rather one that has had few children."""
        if not self._pool:
            return None
        drawn = self._seeds.draw(np.sqrt(self._game.weights) * self._fertility)
        self._fertility[drawn] *= 0.15 if uses_up else 1
        return self._pool[drawn]

    def _landscape(self, parent: Fit | None, related: bool) -> Landscape:
        window, random = self._window, self._seeds.random
        if not window.hypotheses.reward_free:
            return window.landscape
        if parent and random.random() < _SAME_REWARDS:
            return parent.landscape
        high = parent.landscape.high if parent and (related or random.random() < 0.4) else None
        return self._reward_seeds.draw(window.landscape.ground, window.unit, high)

    def _all_visits(self, land: Landscape) -> Floats:
        """The design's visits in all its episodes, which a gap suggests until there is a pool."""
        if self._episodes:
            return self._episodes * self._game.visits
        gap = self._seeds.random.choice(land.ground.advantage) if self._noisy else 0.0
        return np.asarray(4 / (2 - gap) ** 2 * self._game.visits)

    def _weigh(self, tolerance: float) -> Iterator[list[Confusion] | None]:
        if not self._pool:
            return
        game, rows = self._game, stacked([fit.row for fit in self._pool])
        weights = game.weights
        # Solved beyond the tolerance, rows that are not needed fade, and need no check.
        for bracket in polish(game, rows, tolerance**1.6, _MOST_COST, _LAST_ROUNDS):
            weights = bracket.prices / (bracket.prices.sum() or 1.0)
            yield None
        order = np.argsort(weights, kind="stable")
        heavy = order[np.cumsum(weights[order]) > min(tolerance / 2, 0.005)][::-1]
        yield self._window.confusions([self._pool[j] for j in heavy], weights[heavy])
