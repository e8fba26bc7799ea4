"""Closing a stage's bracket by branch and bound over actions, for as long as that takes.

Fixing actions lowers U, and with it the bound max Σ U·q/ρ, which is exact once one policy is left.
Each search of the tree is for one ρ, and only as fine as the bracket's present width calls for.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from phistar.solvers.mdp.budget import FREE, Responses, narrow_within_budget, respond
from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.network import node_totals
from phistar.solvers.mdp.policies import node_shares
from phistar.solvers.measures.methods.pedel.game import Games
from phistar.solvers.measures.methods.pedel.master import Master
from phistar.solvers.measures.methods.pedel.stage import Stage, lower_bound
from phistar.solvers.numerics.arrays import Bools, Floats, Ints
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket, is_closed

_MOST_BRANCHES = 200_000  # waiting in one tree
_MOST_IDLE_SEARCHES = 10
_MOST_ATOMS_A_SEARCH = 200


def close_stage(stage: Stage, reach: Floats, tolerance: float) -> Iterator[Bracket]:
    bracket = UNKNOWN
    yield bracket
    games = Games(stage, reach)
    for bracket in games.play(tolerance):
        yield bracket
    counted = games.counted
    covering = (games.relaxed.visits + games.real.visits)[counted] / 2
    if bracket.lower == 0 or not covering.all():
        return
    master = Master(games.real.columns[:, counted], covering)
    del games
    idle = 0
    while idle < _MOST_IDLE_SEARCHES and not is_closed(bracket.lower, bracket.upper, tolerance):
        before = bracket
        slack = max(tolerance, 1 - bracket.lower / bracket.upper) / 4
        for lower in _settle(stage, counted, master, slack / 2):
            bracket &= stage.proven(lower, math.inf)
            yield bracket
        tree = _Tree(stage, counted, master, slack)
        for upper in tree.search():
            bracket &= stage.proven(0.0, upper)
            yield bracket
        found = master.add_columns(np.array(tree.columns))
        idle = 0 if found or bracket != before else idle + 1


def _spread(values: Floats, counted: Bools) -> Floats:
    everywhere = np.zeros(counted.size)
    everywhere[counted] = values
    return everywhere


def _settle(stage: Stage, counted: Bools, master: Master, slack: float) -> Iterator[float]:
    """Lower bounds, while the master takes in the occupancies that its columns call for."""
    for _ in range(_MOST_ATOMS_A_SEARCH):
        for _ in master.solve(slack / 4):
            yield 0.0
        lower = lower_bound(
            master.mix, master.design, lambda prices: stage.best_value(_spread(prices, counted))
        )
        yield lower
        if lower >= (1 - slack) * master.value:
            return
        best = stage.respond(_spread(master.prices, counted)[None, :], np.array([FREE]))
        master.add_atoms(best.visits[:, counted])


class _Tree:
    """max over policies of Σ q²/ρ for the master's ρ, to a relative `slack`."""

    def __init__(self, stage: Stage, counted: Bools, master: Master, slack: float) -> None:
        self._stage, self._counted, self._slack = stage, counted, slack
        self._inverse = 1 / master.design
        self._best = master.value
        self.columns = [master.columns[0]]  # then each that was the best when found

    def search(self) -> Iterator[float]:
        """Upper bounds. A branch is the triples that it fixes; the most promising goes first."""
        order = count()
        waiting: list[tuple[float, int, tuple[int, ...]]] = [(-math.inf, next(order), ())]
        settled = 0.0
        while waiting and len(waiting) < _MOST_BRANCHES:
            inherited, _, fixed = heapq.heappop(waiting)
            upper = max(settled, -inherited)
            if -inherited <= self._best * (1 + self._slack):
                yield upper
                return
            allowed = self._allowed(fixed)
            for found in self._bound(allowed):
                bound = min(found, -inherited)
                yield upper
            branches = self._branches(allowed) if bound > self._best * (1 + self._slack) else []
            for triple in branches:
                heapq.heappush(waiting, (-bound, next(order), (*fixed, triple)))
            if not branches:
                settled = max(settled, bound)
        if not waiting:
            yield settled

    def _allowed(self, fixed: tuple[int, ...]) -> Bools:
        node = self._stage.mdp.triple_node
        allowed = ~np.isin(node, node[list(fixed)])
        allowed[list(fixed)] = True
        return allowed

    def _bound(self, allowed: Bools) -> Iterator[float]:
        """Infinite while the work goes on, then the bound for the policies of allowed triples."""
        stage, tolerance = self._stage, self._slack / 8
        cost = np.where(allowed, stage.gaps, np.inf)
        triples = stage.triples.start + np.flatnonzero(self._counted)

        def reaching(which: Ints, prices: Floats) -> Responses:
            return respond(stage.network, cost, triples[which], np.ones((which.size, 1)), prices)

        toll = np.zeros(triples.size)
        for ends in narrow_within_budget(
            reaching, toll, stage.budget, tolerance, stage.mdp.rounding
        ):
            reach = ends[1]
            yield math.inf
        rewards = _spread(reach * self._inverse, self._counted)
        for found in stage.search(rewards[None, :], tolerance, cost):
            if found:
                for column in np.square(found.policies[:, self._counted]):
                    if column @ self._inverse > self._best:
                        self._best = float(column @ self._inverse)
                        self.columns.append(column)
            yield float(found.upper[0]) if found else math.inf

    def _branches(self, allowed: Bools) -> list[int]:
        """The actions of the most visited open node of the earliest stage that has one."""
        stage, mdp = self._stage, self._stage.mdp
        network, end = stage.network, stage.triples.stop
        policy = node_shares(mdp, allowed.astype(np.float64))[:end]
        mass = node_totals(network, occupancy(network, policy) * (policy < 1))
        if not mass.any():
            return []
        h = np.searchsorted(network.first_node, (mass > 0).argmax(), side="right")
        node = mass[: network.first_node[h]].argmax()
        return list(range(network.first_triple[node], network.first_triple[node + 1]))
