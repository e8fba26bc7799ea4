"""Mehrotra's predictor-corrector with Gondzio's correctors, for any program in standard form."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.engines import newton
from phistar.solvers.flow.engines.newton import Point, Shares, State, System, do_job
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.cholesky.analysis import Elimination
from phistar.solvers.numerics.cholesky.halves import TOP
from phistar.solvers.numerics.cholesky.numeric import Factor, new_factor
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import lean_kernel
from phistar.solvers.numerics.mailbox import (
    STOP,
    next_job,
    post,
    report_done,
    taken_back,
    with_helper,
)

MOST_ITERATIONS = 200
_SMALLEST_GAP = 1e-14
_FIRST_SHIFT, _LARGEST_SHIFT = 1e-15, 1e-6
_MOST_CORRECTORS = 4
_STRETCH = 2e8  # in the plan's cost units


class Stretch(NamedTuple):
    """Of work: it ends after these steps or iterations, or at this gap."""

    steps: int  # each is a slice of factoring, or the rest of an iteration
    iterations: int
    gap: float  # Σ x·z over the objective
    objective: int  # its place in x
    correctors: int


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
    factor, system = new_factor(plan, columns), _system(plan, b, point, reduced)
    (x, z), first = system.point, plan.layout.first_front.tolist()
    order = plan.pattern.column.astype(np.int64)  # NumPy is slow to write at other indices
    ranges = [(first[i], first[i + 1], first[i + 1] - first[i], 0, 0, 0) for i in range(TOP + 1)]
    shares, state = np.array(ranges, newton.SHARE), np.zeros(1, newton.STATE)[0]
    state["shift"], state["products"] = _FIRST_SHIFT, x.dot(z)
    # Correctors save iterations, and pay where a factorisation costs several solves.
    solve_cost = plan.size + 2 * columns.row.size + 6 * x.size
    correctors = min(_MOST_CORRECTORS, 1 + int(plan.cost / solve_cost / 1.5))
    steps = max(1, 2 * int(_STRETCH / (plan.cost + solve_cost)))
    stretch = Stretch(steps, most, 2 * tolerance, int(order.argmax()), correctors)
    shown, done, going = 1.0, 0, True
    while going:
        with_helper(
            lambda box, leading: take_turn(box, leading, stretch, shares, state, system, factor),
            wanted=first[TOP] > 0,
        )
        gap, moved = state["products"] / x[stretch.objective], state["iterations"] > done
        done = state["iterations"]
        going = gap > _SMALLEST_GAP and done < most and state["shift"] < _LARGEST_SHIFT
        worth_showing = not going or (moved and gap <= max(stretch.gap, shown / 3))
        if worth_showing:
            shown, point.x[order], point.z[order] = gap, x, z
        yield worth_showing


def _system(plan: Elimination, b: Floats, point: Point, reduced: Floats) -> System:
    order, by_slot = plan.pattern.column, np.zeros(plan.layout.origin.size)
    by_slot[plan.pattern.pivot_slot] = b
    x, z = point.x.take(order), point.z.take(order)
    directions = Point(x.copy(), x.copy()), Point(x.copy(), x.copy())
    return System(by_slot, Point(x, z), reduced.take(order) - z, x / z, -x, *directions)


@lean_kernel
def take_turn(
    box: Ints,
    leading: bool,
    stretch: Stretch,
    shares: Shares,
    state: State,
    system: System,
    factor: Factor,
) -> None:
    """The leader decides, and does every job that the helper does not."""
    while not leading:
        job = next_job(box)
        if job == STOP:
            return
        do_job(job, 1, shares, state, system, factor)
        report_done(box)
    for _ in range(stretch.steps):
        factoring = shares[0].unfactored + shares[1].unfactored + shares[TOP].unfactored > 0
        if factoring:
            _share_out(newton.FACTOR, box, shares, state, system, factor)
        else:
            _iterate(stretch.correctors, box, shares, state, system, factor)
        if state.failed or not factoring:
            state.shift, state.failed = state.shift * (100 if state.failed else 1), False
            for share in shares:
                share.unfactored = share.end - share.begin
            short = state.products > stretch.gap * system.point.x[stretch.objective]
            if not (
                short and state.iterations < stretch.iterations and state.shift < _LARGEST_SHIFT
            ):
                break
    post(box, STOP)


@lean_kernel
def _iterate(
    correctors: int, box: Ints, shares: Shares, state: State, system: System, factor: Factor
) -> None:
    primal = dual = 0.0  # the longest steps along the kept direction
    for solves in range(2 + correctors):
        job = newton.PREDICT + min(solves, 2)
        if job == newton.CENTRE:
            state.primal, state.dual = min(primal, 1.0), min(dual, 1.0)
            _share_out(newton.FORESEE, box, shares, state, system, factor)
            left = _products(shares) / state.products
            # The power is written out, as `**` is one more thing to compile.
            state.centre = left * left * left * left * left * state.products / system.aim.size
        elif job == newton.CORRECT:
            if min(primal, dual) > 0.9:
                break
            state.primal, state.dual = min(1.0, 2 * primal + 0.25), min(1.0, 2 * dual + 0.25)
        for part in job, newton.FINISH:
            _share_out(part, box, shares, state, system, factor)
        new_primal = new_dual = np.inf
        for share in shares:
            new_primal, new_dual = min(new_primal, share.primal), min(new_dual, share.dual)
        gain = min(new_primal, 1.0) + min(new_dual, 1.0) - min(primal, 1.0) - min(dual, 1.0)
        if gain > 0 or job != newton.CORRECT:
            state.swapped, primal, dual = not state.swapped, new_primal, new_dual
        if job == newton.CORRECT and not gain > 0.03:
            break
    caution = max(0.92, 0.5 + 0.5 * min(min(primal, dual), 0.998))
    state.primal, state.dual = min(1.0, caution * primal), min(1.0, caution * dual)
    _share_out(newton.MOVE, box, shares, state, system, factor)
    state.products = _products(shares)
    state.iterations += 1


@lean_kernel
def _products(shares: Shares) -> float:
    return float(shares[0].products + shares[1].products + shares[TOP].products)


@lean_kernel
def _share_out(
    job: int, box: Ints, shares: Shares, state: State, system: System, factor: Factor
) -> None:
    for own in (TOP, 0, 1) if job == newton.FINISH else (0, 1, TOP):
        if own == 0:
            post(box, job)
        if own != 1 or taken_back(box):
            do_job(job, own, shares, state, system, factor)
