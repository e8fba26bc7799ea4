"""An engine for a target on one stage of few nodes: the simplex method over deterministic policies.

It is min Σ w with Σ w_π·p^π(s)/W(s) ≥ b(s), where b(s) = Σ_a c(s,a)/W(s): one row for each node.
A backward pass for the reward y/W finds the entering policy. One episode can bring any single row
1, which gives the first basis. The certificate accounts for such episodes by itself.
"""

import numpy as np

from phistar.solvers.mdp.network import Network
from phistar.solvers.measures.methods.stage_proofs import GREEDY, Mix, StageFlow, best_policy
from phistar.solvers.numerics.arrays import Floats, Ints, frozen
from phistar.solvers.numerics.compiled import kernel

_MOST_ROWS = 64
_PASSES_A_ROW = 30
_MOST_WORK = 10**8  # outcomes read in all, as the kernel is one step of a task
_FAINTEST = 1e-150  # W, which is its own mantissa above this
_UNITS = 1e10  # in a price of 1. Whole numbers are short, and seldom tie actions by accident.
_SMALLEST_PIVOT = 1e-9
_TOWARDS_BEST = 0.6  # prices are pulled this far towards the best so far, which damps their swings


def by_simplex(flow: StageFlow, tolerance: float, hint: Mix | None) -> tuple[Mix, Floats] | None:
    """A mix of policies, and prices by node. None where the flow solver would be faster.

    `hint` is the mix of a stage with the same states, whose wishes are tried first.
    """
    reach, work = flow.reach, flow.mdp.pass_work(flow.triples.stop)
    passes = min(_PASSES_A_ROW * reach.size, int(_MOST_WORK / work))
    if reach.size > min(_MOST_ROWS, passes / 4) or reach.min() < _FAINTEST:
        return None
    needed = frozen(flow.by_node(flow.target.weights), np.float64)
    seeds = frozen(hint.wishes.ravel() if hint else np.empty(0), np.float64)
    amounts, basis, wishes, prices = _simplex(
        flow.problem.network, reach, needed, seeds, GREEDY, tolerance, passes
    )
    played = (basis >= 2 * reach.size) & (amounts > 0)
    return Mix(amounts[played], wishes[basis[played]].astype(np.int64)), prices / reach


@kernel
def _simplex(
    network: Network,
    reach: Floats,
    needed: Floats,
    seeds: Floats,
    greedy: Floats,
    tolerance: float,
    passes: int,
) -> tuple[Floats, Ints, Floats, Floats]:
    rows = needed.size
    # Columns: a surplus for each row, a unit for each row, then the policies found.
    columns = np.zeros((2 * rows + passes, rows))
    wishes = np.empty((2 * rows + passes, rows))  # the prices at which each policy was found
    inverse, amounts, basis = np.zeros((rows, rows)), np.empty(rows), np.empty(rows, np.int64)
    for i in range(rows):
        columns[i, i], columns[rows + i, i], inverse[i, i] = -1.0, 1.0, 1.0
        amounts[i], basis[i] = needed[i], rows + i
    duals, best_prices = np.ones(rows), np.zeros(rows)
    arrivals, taken = np.empty(network.site.size), np.empty(network.site.size, np.uint32)
    known, lower, pull = 2 * rows, 0.0, 0.0
    for _ in range(20 * passes):
        entering, gain = _best_column(columns, known, duals)
        if gain > tolerance / 8:
            if not _pivot(columns[entering], entering, gain, inverse, amounts, basis, duals):
                break
            pull = _TOWARDS_BEST
            continue
        if known == columns.shape[0]:
            break
        paid = spent = 0.0
        prices, seed = wishes[known], (known - 2 * rows) * rows
        for i in range(rows):
            price = pull * best_prices[i] + (1 - pull) * min(max(duals[i], 0.0), 2.0)
            prices[i] = seeds[seed + i] if seed < seeds.size else np.floor(_UNITS * price + 0.5)
            paid += prices[i] * needed[i]
            spent += amounts[i] if basis[i] >= rows else 0.0
        most = best_policy(network, reach, prices, greedy, arrivals, taken)
        for i in range(rows):
            columns[known, i] = arrivals[arrivals.size - rows + i] / reach[i]
        known += 1
        pull = 0.0  # unless the new column enters
        if paid > lower * most:
            lower = paid / most
            for i in range(rows):
                best_prices[i] = prices[i] / most
        if lower >= (1 - tolerance / 2) * spent:
            break
    return amounts, basis, wishes, best_prices


@kernel
def _best_column(columns: Floats, known: int, duals: Floats) -> tuple[int, float]:
    best, most = 0, 0.0
    for j in range(known):
        gain = -1.0 if j >= duals.size else 0.0
        for i in range(duals.size):
            gain += duals[i] * columns[j, i]
        if gain > most:
            best, most = j, gain
    return best, most


@kernel
def _pivot(
    column: Floats,
    entering: int,
    gain: float,
    inverse: Floats,
    amounts: Floats,
    basis: Ints,
    duals: Floats,
) -> bool:
    rows = column.size
    direction = np.zeros(rows)
    leaving, step = -1, np.inf
    for k in range(rows):
        total = 0.0
        for i in range(rows):
            total += inverse[k, i] * column[i]
        direction[k] = total
        # The small term prefers large pivots among near ties.
        if total > _SMALLEST_PIVOT and max(amounts[k], 0.0) + 1e-12 < step * total:
            leaving, step = k, (max(amounts[k], 0.0) + 1e-12) / total
    if leaving < 0:
        return False
    step = amounts[leaving] / direction[leaving]
    row = np.empty(rows)
    for i in range(rows):
        row[i] = inverse[leaving, i] / direction[leaving]
        duals[i] -= gain * row[i]
    direction[leaving] -= 1
    for k in range(rows):
        factor = direction[k]
        amounts[k] -= step * factor
        for i in range(rows):
            inverse[k, i] -= factor * row[i]
    basis[leaving] = entering
    return True
