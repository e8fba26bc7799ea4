"""An engine for a target on one stage of few nodes: the simplex method over deterministic policies.

It is min Σ w with Σ w_π·p^π(s)/W(s) ≥ b(s), where b(s) = Σ_a c(s,a)/W(s): one row for each node.
A pass finds the best policies for a few rewards near y/W. One episode can bring any single row 1,
which gives the first basis. The certificate accounts for such episodes by itself.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.network import Network
from phistar.solvers.measures.methods.stage_policies import play_best
from phistar.solvers.measures.methods.stage_proofs import Mix, StageFlow
from phistar.solvers.numerics.arrays import Floats, Ints, frozen
from phistar.solvers.numerics.compiled import inlined, kernel, lean_kernel
from phistar.solvers.numerics.lanes import TILE, add_product, add_scaled, added_up, load_tile, store

_MOST_ROWS = 64
_PASSES_A_ROW = 10
_MOST_WORK = 10**8  # outcomes read in all, as the kernel is one step of a task
_FAINTEST = 1e-150  # W, which is its own mantissa above this
_UNITS = 1e10  # in a price of 1. Whole numbers are short, and seldom tie actions by accident.
_SMALLEST_PIVOT = 1e-9
_SPARE = 8 * TILE  # policies that are kept beyond a basis
_ROUGHLY, _SCATTER = 0.15, 2.0  # times the gap: the least gain of a pivot, and the spread of prices
_GOLDEN = 0.6180339887498949  # its multiples scatter evenly


class _Tableau(NamedTuple):
    """Matrices are flat, with each line padded to whole tiles."""

    columns: Floats  # a surplus for each row, a unit for each row, and then policies
    gains: Floats  # by column: what it would save
    inverse: Floats  # of the basis
    duals: Floats
    basis: Ints
    amounts: Floats
    direction: Floats


def by_simplex(flow: StageFlow, tolerance: float, hint: Mix | None) -> tuple[Mix, Floats] | None:
    """A mix of policies, and prices by node. None where the flow solver would be faster.

    `hint` is the mix of a stage with the same states, whose wishes are tried first.
    """
    reach, work = flow.reach, flow.mdp.pass_work(flow.triples.stop)
    rows, passes = reach.size, min(_PASSES_A_ROW * reach.size, int(_MOST_WORK / work))
    if rows > min(_MOST_ROWS, passes / 2) or reach.min() < _FAINTEST:
        return None
    needed = frozen(flow.by_node(flow.target.weights), np.float64)
    seeds = frozen(hint.wishes.ravel() if hint else np.empty(0), np.float64)
    units = np.eye(rows, -(-rows // TILE) * TILE)
    columns = np.vstack((-units, units, np.zeros((rows + _SPARE, units.shape[1]))))
    basis, amounts = rows + np.arange(rows), needed.copy()
    table = _Tableau(
        columns.ravel(),
        np.zeros(len(columns)),
        units.ravel(),
        units.sum(axis=0),
        basis,
        amounts,
        np.zeros(rows),
    )
    wishes, prices = np.zeros((len(columns), rows)), np.zeros(rows)
    _solve(flow.problem.network, reach, needed, seeds, tolerance, passes, table, wishes, prices)
    played = (basis >= 2 * rows) & (amounts > 0)
    return Mix(amounts[played], wishes[basis[played]].astype(np.int64)), prices / reach


@kernel
def _solve(
    network: Network,
    reach: Floats,
    needed: Floats,
    seeds: Floats,
    tolerance: float,
    passes: int,
    table: _Tableau,
    wishes: Floats,  # by column: the prices at which its policy was found
    best_prices: Floats,
) -> None:
    rows, width = needed.size, table.duals.size
    offered, ones, flow = np.empty((TILE, rows)), np.ones(TILE), np.zeros(network.first_triple[-1])
    lower, gap = 0.0, 1.0
    for done in range(passes):
        _optimise(table, max(tolerance / 8, _ROUGHLY * gap * (done > 0)))
        spent = 0.0
        for i in range(rows):
            spent += table.amounts[i] if table.basis[i] >= rows else 0.0
            table.gains[table.basis[i]] = np.inf
        gap = 1 - lower / spent
        if not gap > tolerance / 2:
            return
        # The prices lie between the duals and the best so far, which damps their swings.
        for lane in range(TILE):
            pull = lane / TILE if done else 0.0
            for i in range(rows):
                count = (done * TILE + lane) * rows + i
                price = pull * best_prices[i] + (1 - pull) * min(max(table.duals[i], 0.0), 2.0)
                price *= 1 + _SCATTER * gap * (count * count * _GOLDEN % 1 - 0.5) * (lane > 0)
                offered[lane, i] = (
                    seeds[count] if count < seeds.size else np.floor(_UNITS * price + 0.5)
                )
        arrivals = play_best(network, reach, offered, ones, flow)
        for lane in range(TILE):
            worst, paid, most = 2 * rows, 0.0, 0.0
            for j in range(2 * rows, table.gains.size):
                worst = j if table.gains[j] < table.gains[worst] else worst
            table.gains[worst] = np.inf
            for i in range(rows):
                own = table.columns[worst * width + i] = arrivals[lane, i] / reach[i]
                wish = wishes[worst, i] = offered[lane, i]
                paid, most = paid + wish * needed[i], most + wish * own
            if paid > lower * most:
                lower = paid / most
                for i in range(rows):
                    best_prices[i] = offered[lane, i] / most


@lean_kernel
def _optimise(table: _Tableau, least_gain: float) -> None:
    columns, gains, _, duals, basis, _, _ = table
    rows, width = basis.size, duals.size
    for _ in range(20 * rows):
        for i in range(rows):
            gains[i], gains[rows + i] = -duals[i], duals[i] - 1
        entering = 0
        for j in range(gains.size):
            if j >= 2 * rows:
                gains[j] = _dot(columns, j * width, duals, 0, width) - 1
            entering = j if gains[j] > gains[entering] else entering
        if not (gains[entering] > least_gain and _pivot(table, entering)):
            return


@lean_kernel
def _pivot(table: _Tableau, entering: int) -> bool:
    columns, gains, inverse, duals, basis, amounts, direction = table
    width, leaving, step = duals.size, -1, np.inf
    for k in range(basis.size):
        total = direction[k] = _dot(inverse, k * width, columns, entering * width, width)
        # The small term prefers large pivots among near ties.
        if total > _SMALLEST_PIVOT and max(amounts[k], 0.0) + 1e-12 < step * total:
            leaving, step = k, (max(amounts[k], 0.0) + 1e-12) / total
    if leaving < 0:
        return False
    pivot, line = direction[leaving], leaving * width
    for i in range(line, line + width):
        inverse[i] /= pivot
    amounts[leaving], basis[leaving], direction[leaving] = amounts[leaving] / pivot, entering, 0.0
    _subtract(duals, 0, gains[entering], inverse, line, width)
    for k in range(basis.size):
        amounts[k] -= direction[k] * amounts[leaving]
        _subtract(inverse, k * width, direction[k], inverse, line, width)
    return True


@inlined
def _dot(left: Floats, at: int, right: Floats, other: int, width: int) -> float:
    total = add_scaled(load_tile(left, at), -1.0, load_tile(left, at))
    for i in range(0, width, TILE):
        total = add_product(total, load_tile(left, at + i), load_tile(right, other + i))
    return added_up(total)


@inlined
def _subtract(into: Floats, at: int, factor: float, source: Floats, other: int, width: int) -> None:
    for i in range(0, width, TILE):
        store(
            into, at + i, add_scaled(load_tile(into, at + i), -factor, load_tile(source, other + i))
        )
