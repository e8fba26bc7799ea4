"""Mehrotra's predictor-corrector with Gondzio's correctors, started from a balanced flow."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.engines.program import Program
from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Proposal
from phistar.solvers.mdp.dynamic import optimal_values, start_value
from phistar.solvers.mdp.network import on_triples
from phistar.solvers.numerics.ahead import compile_ahead
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.cholesky.analysis import Elimination, lay_out
from phistar.solvers.numerics.cholesky.numeric import factor, factor_from, new_store, solve
from phistar.solvers.numerics.columns import Columns, add_product, write_transposed_product
from phistar.solvers.numerics.compiled import lean_kernel
from phistar.solvers.numerics.lanes import quick_max

MOST_ITERATIONS = 200
_SMALLEST_GAP = 1e-14
_FIRST_SHIFT, _LARGEST_SHIFT = 1e-15, 1e-6
_MOST_CORRECTORS = 4
_PRIMAL_MARGIN, _DUAL_MARGIN = 0.04, 0.1
_SLOW_ITERATION = 5e6  # in the plan's cost units


class Point(NamedTuple):
    """An iterate or a direction. The multipliers y matter only through `residual`."""

    x: Floats
    z: Floats


class System(NamedTuple):
    """Z·dx + X·dz = products, A·(x + dx) = b and Aᵀ·dy + dz = residual."""

    b: Floats
    residual: Floats  # costs − Aᵀ·y − z
    products: Floats
    weight: Floats  # x/z
    dy: Floats


class Guess(NamedTuple):
    flow: Floats  # of one episode, by triple; the program is scaled by it
    prices: Floats
    episodes: float


@cache
def compile_interior_point() -> None:
    """On first use, beside the kernels that come before it."""
    compile_ahead(factor_from, _iterate, lay_out)


def interior_point(
    problem: FlowProblem, plan: Elimination, program: Program, guess: Guess, tolerance: float
) -> Iterator[Proposal]:
    point, reduced = _starting_point(problem, program, guess)
    path = central_path(program.columns, program.rhs, plan, point, reduced, tolerance)
    for worth_showing in path:
        yield program.proposal(*point) if worth_showing else Proposal()
    yield program.proposal(*point)


def central_path(
    columns: Columns,
    b: Floats,
    plan: Elimination,
    point: Point,
    reduced: Floats,
    tolerance: float,
    most: int = MOST_ITERATIONS,
) -> Iterator[bool]:
    """Move `point` towards the least x[-1] with A·x = b and x ≥ 0, until it can do no better.

    `reduced` is the costs less Aᵀ·y, for a first y. Yields after each short stretch of work whether
    the point is worth the price of a certificate.
    """
    store, (products, weight, *spare) = new_store(plan), np.empty((6, point.x.size))
    direction, trial = Point(*spare[:2]), Point(*spare[2:])
    system = System(b, reduced - point.z, products, weight, np.empty(b.size))
    # Correctors save iterations, and pay where a factorisation costs several solves.
    solve_cost = _solve_cost(columns, plan)
    correctors = min(_MOST_CORRECTORS, 1 + int(plan.cost / solve_cost / 1.5))
    cost = plan.cost + solve_cost
    slow, stretch = cost > _SLOW_ITERATION, 1 + int(_SLOW_ITERATION / cost)
    shift, shown = _FIRST_SHIFT, 1.0
    for iteration in range(1, most + 1):
        np.divide(point.x, point.z, out=weight)
        factored = False
        while not factored and shift < _LARGEST_SHIFT:
            for factored in factor(plan, columns, weight, shift, store):
                shift *= 1 if factored else 100
                if slow:
                    yield False
        if not factored:
            return
        gap = _iterate(columns, plan, store, system, correctors, point, direction, trial)
        if not gap > _SMALLEST_GAP:
            return
        worth_showing = gap <= max(2 * tolerance, shown / (3 if slow else 1000))
        shown = gap if worth_showing else shown
        if worth_showing or iteration % stretch == 0:
            yield worth_showing


def _solve_cost(columns: Columns, plan: Elimination) -> int:
    return plan.size + 2 * columns.row.size + 6 * columns.first.size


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


@lean_kernel
def _iterate(
    columns: Columns,
    plan: Elimination,
    store: Floats,
    system: System,
    correctors: int,
    point: Point,
    direction: Point,
    trial: Point,
) -> float:
    """Move `point` by one iteration, and the residual with it.

    Returns its new gap, relative to the episodes.
    """
    x, z = point
    products = 0.0
    for j in range(x.size):
        system.products[j] = -x[j] * z[j]
        products += x[j] * z[j]

    primal, dual = _newton(columns, plan, store, system, point, direction)
    primal, dual = min(primal, 1.0), min(dual, 1.0)
    predicted = 0.0
    for j in range(x.size):
        predicted += (x[j] + primal * direction.x[j]) * (z[j] + dual * direction.z[j])
    share = predicted / products  # its power is written out, as `**` is one more to compile
    centre = share * share * share * share * share * products / x.size
    for j in range(x.size):
        system.products[j] += centre - direction.x[j] * direction.z[j]
    primal, dual = _newton(columns, plan, store, system, point, direction)

    for _ in range(correctors):
        if min(primal, dual) > 0.9:
            break
        # Aim further, and pull the products that would stray back towards the centre.
        far_primal, far_dual = min(1.0, 2 * primal + 0.25), min(1.0, 2 * dual + 0.25)
        for j in range(x.size):
            product = (x[j] + far_primal * direction.x[j]) * (z[j] + far_dual * direction.z[j])
            wanted = min(max(product, 0.3 * centre), 3 * centre)
            system.products[j] += max(wanted - product, -3 * centre)
        new_primal, new_dual = _newton(columns, plan, store, system, point, trial)
        gain = min(new_primal, 1.0) + min(new_dual, 1.0) - min(primal, 1.0) - min(dual, 1.0)
        if gain > 0:
            direction, trial, primal, dual = trial, direction, new_primal, new_dual
        if not gain > 0.03:
            break

    caution = max(0.92, 0.5 + 0.5 * min(primal, dual, 0.998))
    primal, dual = min(1.0, caution * primal), min(1.0, caution * dual)
    products = 0.0
    for j in range(x.size):
        x[j] += primal * direction.x[j]
        z[j] += dual * direction.z[j]
        system.residual[j] *= 1 - dual
        products += x[j] * z[j]
    return float(products / x[-1])


@lean_kernel
def _newton(
    columns: Columns,
    plan: Elimination,
    store: Floats,
    system: System,
    at: Point,
    out: Point,
) -> tuple[float, float]:
    """Solve the system, and return the longest steps."""
    (dx, dz), (b, residual, products, weight, dy) = out, system
    for i in range(dy.size):
        dy[i] = b[i]
    for j in range(dx.size):
        dx[j] = at.x[j] + products[j] / at.z[j] - weight[j] * residual[j]
    add_product(columns, dx, -1.0, dy)
    solve(plan, store, dy)
    write_transposed_product(columns, dy, dz)
    primal = dual = 0.5
    for j in range(dx.size):
        inverse, along_z = 1 / at.z[j], residual[j] - dz[j]
        along_x = products[j] * inverse - weight[j] * along_z
        primal, dual = quick_max(primal, -along_x / at.x[j]), quick_max(dual, -along_z * inverse)
        dx[j], dz[j] = along_x, along_z
    return 1 / primal, 1 / dual
