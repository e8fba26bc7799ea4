"""A flow by the interior-point method, started from a balanced one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.engines.central_path import central_path
from phistar.solvers.flow.engines.newton import Point
from phistar.solvers.flow.engines.program import Program
from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Proposal
from phistar.solvers.mdp.dynamic import optimal_values, start_value
from phistar.solvers.mdp.network import on_triples
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.cholesky.analysis import Elimination

_PRIMAL_MARGIN, _DUAL_MARGIN = 0.04, 0.1


class Guess(NamedTuple):
    flow: Floats  # of one episode, by triple; the program is scaled by it
    prices: Floats
    episodes: float


def interior_point(
    problem: FlowProblem, plan: Elimination, program: Program, guess: Guess, tolerance: float
) -> Iterator[Proposal]:
    point, reduced = _starting_point(problem, program, guess)
    path = central_path(program.columns, program.rhs, plan, point, reduced, tolerance)
    for worth_showing in path:
        yield program.proposal(*point) if worth_showing else Proposal()


def _starting_point(problem: FlowProblem, program: Program, guess: Guess) -> tuple[Point, Floats]:
    """The guess, moved inside the bounds until it is roughly centred; and its reduced costs."""
    network, episodes = problem.network, guess.episodes / program.unit
    x, z, reduced = (np.zeros(program.demand.size + 1) for _ in range(3))
    x[:-1], x[-1] = np.maximum(episodes * guess.flow / program.reach - program.demand, 0), episodes
    x += _PRIMAL_MARGIN * episodes
    values, q = optimal_values(network, guess.prices)
    scale = program.reach / (start_value(network, values) + SMALLEST)
    z[:-1] = guess.prices * scale
    reduced[:-1] = (guess.prices + (on_triples(network, values) - q)) * scale
    z += (x.dot(z) + _DUAL_MARGIN * episodes) / x.size / x
    return Point(x, z), reduced
