"""A flow by the interior-point method, started from a balanced one."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.engines.central_path import central_path, take_turn
from phistar.solvers.flow.engines.newton import Point
from phistar.solvers.flow.engines.program import Program
from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Proposal
from phistar.solvers.mdp.dynamic import optimal_values, start_value
from phistar.solvers.mdp.network import on_triples
from phistar.solvers.numerics.ahead import compile_ahead
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.cholesky.analysis import Elimination

_PRIMAL_MARGIN, _DUAL_MARGIN = 0.04, 0.1


class Guess(NamedTuple):
    flow: Floats  # of one episode, by triple; the program is scaled by it
    prices: Floats
    episodes: float


@cache
def compile_interior_point() -> None:
    """On first use, beside the kernels that come before it."""
    compile_ahead(take_turn)


def interior_point(
    problem: FlowProblem, plan: Elimination, program: Program, guess: Guess, tolerance: float
) -> Iterator[Proposal]:
    point, reduced = _starting_point(problem, program, guess)
    path = central_path(program.columns, program.rhs, plan, point, reduced, tolerance)
    for worth_showing in path:
        yield program.proposal(*point) if worth_showing else Proposal()


def _starting_point(problem: FlowProblem, program: Program, guess: Guess) -> tuple[Point, Floats]:
    """The guess, moved inside the bounds until it is roughly centred; and its reduced costs."""
    episodes = guess.episodes / program.unit
    x = np.maximum(episodes * guess.flow / program.reach - program.demand, 0)
    x = np.append(x, episodes) + _PRIMAL_MARGIN * episodes
    values, q = optimal_values(problem.network, guess.prices)
    scale = 1 / (start_value(problem.network, values) + SMALLEST)
    z, reduced = np.zeros((2, x.size))
    z[:-1] = guess.prices * program.reach * scale
    reduced[:-1] = z[:-1] + (on_triples(problem.network, values) - q) * program.reach * scale
    return Point(x, z + (x @ z + _DUAL_MARGIN * episodes) / (x.size * x)), reduced
