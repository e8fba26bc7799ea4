"""The driver for covering rows: the game first, then the interior-point method if it fits."""

import math
from collections.abc import Iterator

import numpy as np

from phistar.solvers.flow.certificate import FlowBracket, certified
from phistar.solvers.flow.covering.game import Game
from phistar.solvers.flow.covering.program import covering_program
from phistar.solvers.flow.problem import FlowProblem, Proposal, by_engine, part_of
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.columns import Columns

_FIRST_ROUNDS = 2
_STALLED = 0.9  # of the gap, left after doubling the rounds


def narrow_covering(
    problem: FlowProblem,
    tolerance: float,
    game: Game | None = None,
    most_cost: float = math.inf,
    most_rounds: float = math.inf,
) -> Iterator[FlowBracket]:
    """The best bracket after each short step, for a problem whose rows all have a demand.

    A `game` that has been played on these rows saves the first rounds.
    """
    assert problem.rows is not None
    demand = problem.demand
    rows = problem.rows._replace(
        value=problem.rows.value / np.repeat(demand, np.diff(problem.rows.first))
    )
    bracket = None

    def play(game: Game, rounds: int) -> Iterator[Proposal]:
        for _ in range(rounds):
            prices = game.cover(rows)[1]
            yield Proposal(game.visits, prices, "game")

    def engines(game: Game | None) -> Iterator[Proposal]:
        if game is None:
            yield Proposal(
                np.ones(problem.network.first_triple[-1]), demand * demand, "uniform play"
            )
            game = Game(problem.network)
            game.weights = np.ones(demand.size)
            yield from play(game, _FIRST_ROUNDS)
        yield from by_engine(
            "interior point", _exactly(problem, rows, game.visits, tolerance, most_cost)
        )
        gap, rounds = math.inf, 8
        while rounds <= most_rounds and (now := _gap(bracket)) < _STALLED * gap:
            yield from play(game, rounds)
            gap, rounds = now, 2 * rounds

    def in_demands(proposal: Proposal) -> Proposal:
        prices = proposal.prices
        return proposal if prices is None else proposal._replace(prices=prices / demand)

    for bracket in certified(problem, map(in_demands, engines(game)), tolerance):
        yield bracket


def _gap(bracket: FlowBracket | None) -> float:
    return 1 - bracket.lower / bracket.upper if bracket else 1.0


def _exactly(
    problem: FlowProblem, rows: Columns, guess: Floats, tolerance: float, most_cost: float
) -> Iterator[Proposal]:
    plain = FlowProblem(problem.network, guess, 0, problem.rounding)
    unrolled = part_of(plain, np.ones(problem.network.site.size, np.bool_))
    program = unrolled and covering_program(unrolled.problem.network, rows, guess, most_cost)
    if program:
        yield Proposal()
        yield from program.proposals(tolerance)
