"""The driver for covering rows: the game, then the interior-point method if it fits."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from phistar.solvers.flow.certificate import FlowBracket, certified
from phistar.solvers.flow.covering.game import Game
from phistar.solvers.flow.covering.program import Fold, interior_proposals
from phistar.solvers.flow.problem import FlowProblem, Proposal, by_engine
from phistar.solvers.numerics.arrays import Floats, frozen
from phistar.solvers.numerics.columns import Columns

_FIRST_ROUNDS = 2
_STALLED = 0.9  # of the gap, left after doubling the rounds
_FIRST_FOLD, _WORTH_FOLDING = 40, 100_000  # stages, and triples


def narrow_covering(problem: FlowProblem, tolerance: float) -> Iterator[FlowBracket]:
    """A cheap bracket, then the best so far after each short step. Every row must have a demand."""
    assert problem.rows is not None
    network, demand = problem.network, problem.demand
    scale = np.repeat(demand, np.diff(problem.rows.first))
    rows = problem.rows._replace(value=problem.rows.value / np.maximum(scale, 1e-100))
    gap = math.inf

    def engines() -> Iterator[Proposal]:
        yield Proposal(np.ones(network.first_triple[-1]), demand * demand, "uniform play")
        game = Game(network, demand.size)
        yield from _played(game, rows, _FIRST_ROUNDS)
        for fold in *_folds(problem), None:
            yield from by_engine(
                "interior point", interior_proposals(network, rows, game.visits, tolerance, fold)
            )
        earlier, rounds = math.inf, 8
        while gap < _STALLED * earlier:
            earlier, rounds = gap, 2 * rounds
            yield from _played(game, rows, rounds)

    for bracket in certified(problem, (_per(demand, found) for found in engines()), tolerance):
        gap = 1 - bracket.lower / bracket.upper
        yield bracket


def polish(
    game: Game, rows: Columns, tolerance: float, most_cost: float, rounds: int
) -> Iterator[FlowBracket]:
    """Within a budget, for rows that each want 1 and that `game` has been played on."""
    problem = FlowProblem(
        game.network, frozen(np.ones(game.weights.size), np.float64), 0, 0.0, rows=rows
    )
    exact = interior_proposals(game.network, rows, game.visits, tolerance, most_cost=most_cost)
    return certified(problem, chain(exact, _played(game.copy(), rows, rounds)), tolerance)


def _played(game: Game, rows: Columns, rounds: int) -> Iterator[Proposal]:
    for _ in range(rounds):
        prices = game.cover(rows)[1]
        yield Proposal(game.visits, prices, "game")


def _per(demand: Floats, proposal: Proposal) -> Proposal:
    """Prices of rows that want 1, for rows that want their demand."""
    if proposal.prices is None:
        return proposal
    return proposal._replace(prices=proposal.prices / np.maximum(demand, 1e-100))


def _folds(problem: FlowProblem) -> Iterator[Fold]:
    network, kept = problem.network, _FIRST_FOLD
    while 2 * kept < network.first_node.size and network.first_triple[-1] > _WORTH_FOLDING:
        if (fold := Fold(kept, 3 * kept // 5)).fits(network):
            yield fold
        kept *= 2
