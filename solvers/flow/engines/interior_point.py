"""Mehrotra's predictor-corrector with Gondzio's correctors, started from a balanced flow."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.engines.program import Program
from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Proposal
from phistar.solvers.mdp.dynamic import optimal_values, start_value
from phistar.solvers.numerics.ahead import compile_ahead
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.cholesky.analysis import Elimination
from phistar.solvers.numerics.cholesky.numeric import factor, factor_from, new_store, solve
from phistar.solvers.numerics.columns import Columns, add_product, write_transposed_product
from phistar.solvers.numerics.compiled import lean_kernel

_MOST_ITERATIONS = 200
_SMALLEST_GAP = 1e-14
_FIRST_SHIFT, _LARGEST_SHIFT = 1e-15, 1e-6
_MOST_CORRECTORS = 4
_BLOCK = 128
_PRIMAL_MARGIN, _DUAL_MARGIN = 0.04, 0.1
_SLOW_ITERATION = 5e6  # in the plan's cost units


class Point(NamedTuple):
    """An iterate, a direction, or the right-hand sides of a Newton system."""

    x: Floats
    y: Floats
    z: Floats


class Guess(NamedTuple):
    flow: Floats  # of one episode, by triple; the program is scaled by it
    prices: Floats
    episodes: float


@cache
def compile_interior_point() -> None:
    """On first use, beside the kernels that come before it."""
    compile_ahead(factor_from, _iterate)


def interior_point(
    problem: FlowProblem, plan: Elimination, program: Program, guess: Guess, tolerance: float
) -> Iterator[Proposal]:
    point = _starting_point(problem, program, guess)
    for worth_showing in central_path(program.columns, program.rhs, plan, point, tolerance):
        yield program.proposal(point.x, point.z) if worth_showing else Proposal()
    yield program.proposal(point.x, point.z)


def central_path(
    columns: Columns, b: Floats, plan: Elimination, point: Point, tolerance: float
) -> Iterator[bool]:
    """Move `point` towards the least x[-1] with A·x = b and x ≥ 0, until it can do no better.

    Yields after each short step whether the point is worth the price of a certificate.
    """
    store, weight = new_store(plan), np.empty(point.x.size)
    direction, trial = (Point(*map(np.empty_like, point)) for _ in range(2))
    # Not `transposed_times`, which the first flow would have to compile.
    priced = np.add.reduceat(columns.value * point.y.take(columns.row), columns.first[:-1])
    rhs = Point(np.empty_like(point.x), b, -priced - point.z)
    rhs.z[-1] += 1
    # Correctors save iterations, and pay where a factorisation costs several solves.
    correctors = min(_MOST_CORRECTORS, 1 + int(plan.cost / _solve_cost(columns, plan) / 1.5))
    slow = plan.cost + _solve_cost(columns, plan) > _SLOW_ITERATION
    shift, shown = _FIRST_SHIFT, 1.0
    for _ in range(_MOST_ITERATIONS):
        np.divide(point.x, point.z, out=weight)
        factored = False
        while not factored and shift < _LARGEST_SHIFT:
            for factored in factor(plan, columns, weight, shift, store):
                shift *= 1 if factored else 100
                yield False
        if not factored:
            return
        gap = _iterate(columns, plan, store, weight, correctors, point, rhs, direction, trial)
        if not gap > _SMALLEST_GAP:
            return
        worth_showing = gap <= max(2 * tolerance, shown / (3 if slow else 1000))
        shown = gap if worth_showing else shown
        yield worth_showing


def _solve_cost(columns: Columns, plan: Elimination) -> int:
    return plan.size + 2 * columns.row.size + 6 * columns.first.size


def _starting_point(problem: FlowProblem, program: Program, guess: Guess) -> Point:
    """The guess, moved far enough inside the bounds to be roughly centred."""
    episodes = guess.episodes / program.unit
    x = np.maximum(episodes * guess.flow / program.reach - program.demand, 0)
    x = np.append(x, episodes) + _PRIMAL_MARGIN * episodes
    values, _ = optimal_values(problem.network, guess.prices)
    scale = 1 / (start_value(problem.network, values) + SMALLEST)
    z = np.append(guess.prices * program.reach * scale, 0)
    y = -values * program.reach[problem.network.first_triple[:-1]] * scale
    return Point(x, y, z + (x @ z + _DUAL_MARGIN * episodes) / (x.size * x))


@lean_kernel
def _iterate(
    columns: Columns,
    plan: Elimination,
    store: Floats,
    weight: Floats,
    correctors: int,
    point: Point,
    rhs: Point,
    direction: Point,
    trial: Point,
) -> float:
    """Move `point` by one iteration, and its dual residual `rhs.z` with it.

    Returns its new gap, relative to the episodes.
    """
    x, y, z = point
    products = 0.0
    for j in range(x.size):
        rhs.x[j] = -x[j] * z[j]
        products += x[j] * z[j]

    primal, dual = _newton(columns, plan, store, weight, point, rhs, direction)
    primal, dual = min(primal, 1.0), min(dual, 1.0)
    predicted = 0.0
    for j in range(x.size):
        predicted += (x[j] + primal * direction.x[j]) * (z[j] + dual * direction.z[j])
    centre = (predicted / products) ** 5 * products / x.size
    for j in range(x.size):
        rhs.x[j] += centre - direction.x[j] * direction.z[j]
    primal, dual = _newton(columns, plan, store, weight, point, rhs, direction)

    for _ in range(correctors):
        if min(primal, dual) > 0.9:
            break
        # Aim further, and pull the products that would stray back towards the centre.
        far_primal, far_dual = min(1.0, 2 * primal + 0.25), min(1.0, 2 * dual + 0.25)
        for j in range(x.size):
            product = (x[j] + far_primal * direction.x[j]) * (z[j] + far_dual * direction.z[j])
            rhs.x[j] += max(min(max(product, 0.3 * centre), 3 * centre) - product, -3 * centre)
        new_primal, new_dual = _newton(columns, plan, store, weight, point, rhs, trial)
        gain = min(new_primal, 1.0) + min(new_dual, 1.0) - min(primal, 1.0) - min(dual, 1.0)
        if gain > 0:
            direction, trial, primal, dual = trial, direction, new_primal, new_dual
        if not gain > 0.03:
            break

    caution = max(0.92, 0.5 + 0.5 * min(primal, dual, 0.998))
    primal, dual = min(1.0, caution * primal), min(1.0, caution * dual)
    for i in range(y.size):
        y[i] += dual * direction.y[i]
    products = 0.0
    for j in range(x.size):
        x[j] += primal * direction.x[j]
        z[j] += dual * direction.z[j]
        rhs.z[j] *= 1 - dual
        products += x[j] * z[j]
    return float(products / x[-1])


@lean_kernel
def _newton(
    columns: Columns,
    plan: Elimination,
    store: Floats,
    weight: Floats,
    at: Point,
    rhs: Point,
    out: Point,
) -> tuple[float, float]:
    """The longest steps, for Z·dx + X·dz = rhs.x, A·(x + dx) = rhs.y, Aᵀ·dy + dz = rhs.z."""
    dx, dy, dz = out
    for i in range(dy.size):
        dy[i] = rhs.y[i]
    for j in range(dx.size):
        dx[j] = at.x[j] + rhs.x[j] / at.z[j] - weight[j] * rhs.z[j]
    add_product(columns, dx, -1.0, dy)
    solve(plan, store, dy)
    write_transposed_product(columns, dy, dz)
    for j in range(dx.size):
        dz[j] = rhs.z[j] - dz[j]
        dx[j] = rhs.x[j] / at.z[j] - weight[j] * dz[j]
    return _longest_step(at.x, dx), _longest_step(at.z, dz)


@lean_kernel
def _longest_step(values: Floats, direction: Floats) -> float:
    """Few entries shorten it, so blocks of them are first ruled out on vector units."""
    step = 2.0
    for first in range(0, values.size, _BLOCK):
        begin, end, blocked = np.uint64(first), np.uint64(min(first + _BLOCK, values.size)), 0
        for j in range(begin, end):
            blocked += values[j] + step * direction[j] < 0
        for j in range(begin, end if blocked else begin):
            if values[j] + step * direction[j] < 0:
                step = -values[j] / direction[j]
    return step
