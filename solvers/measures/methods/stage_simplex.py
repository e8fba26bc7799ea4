"""φ* of a target on one stage of few nodes, by the simplex method over deterministic policies.

It is min Σ w with Σ w_π·p^π(s)/W(s) ≥ b(s), where b(s) = Σ_a c(s,a)/W(s): one row for each node.
A backward pass for the reward y/W finds the entering policy, and proves φ* ≥ b·y/V*(y/W). One
episode can bring any single row 1: that gives the first basis, and mends any shortfall.
"""

import numpy as np

from phistar.solvers.mdp.dynamic import backward_pass, forward_pass
from phistar.solvers.mdp.log_visits import reachability_error
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network, up_to_stage
from phistar.solvers.numerics.arrays import Floats, Ints, frozen
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket
from phistar.solvers.numerics.compiled import kernel
from phistar.solvers.numerics.machine import ROUNDOFF

_MOST_ROWS = 64
_PASSES_A_ROW = 30
_MOST_WORK = 10**8  # outcomes read in all, as the kernel is one step of a task
_FAINTEST = 1e-150  # W, which is its own mantissa above this
_SMALLEST_PIVOT = 1e-9
_TOWARDS_BEST = 0.6  # prices are pulled this far towards the best so far, which damps their swings


def solve_stage(mdp: MDP, stage: int, ratios: Floats, tolerance: float) -> Bracket:
    """From c/W by triple of the stage. Nothing is tried where the flow solver would be faster."""
    network = up_to_stage(mdp.network, stage)
    nodes = slice(*network.first_node[-2:])
    starts, reach = network.first_triple[nodes], mdp.reachability.mantissa[nodes]
    passes = min(
        _PASSES_A_ROW * reach.size, int(_MOST_WORK / mdp.pass_work(network.first_triple[-1]))
    )
    if reach.size > min(_MOST_ROWS, passes / 4) or reach.min() < _FAINTEST:
        return UNKNOWN
    needed = np.add.reduceat(ratios, starts - starts[0])
    reach, needed, greedy = (frozen(values, np.float64) for values in (reach, needed, np.empty(0)))
    lower, upper = _simplex(network, reach, needed, greedy, tolerance, passes)
    error = 4 * reachability_error(mdp) + ROUNDOFF * (4 * reach.size**2 + ratios.size)
    return (
        Bracket(lower, upper).widened(error) if lower <= upper * (1 + error) < np.inf else UNKNOWN
    )


@kernel
def _simplex(
    network: Network, reach: Floats, needed: Floats, greedy: Floats, tolerance: float, passes: int
) -> tuple[float, float]:
    rows = needed.size
    # Columns: a surplus for each row, a unit for each row, then the policies found.
    columns = np.zeros((2 * rows + passes, rows))
    inverse, amounts, basis = np.zeros((rows, rows)), np.empty(rows), np.empty(rows, np.int64)
    for i in range(rows):
        columns[i, i], columns[rows + i, i], inverse[i, i] = -1.0, 1.0, 1.0
        amounts[i], basis[i] = needed[i], rows + i
    duals, prices, best_prices = np.ones(rows), np.empty(rows), np.zeros(rows)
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
        for i in range(rows):
            prices[i] = pull * best_prices[i] + (1 - pull) * max(duals[i], 0.0)
            paid += prices[i] * needed[i]
            spent += amounts[i] if basis[i] >= rows else 0.0
        most = _best_policy(network, reach, prices, greedy, columns[known])
        known += 1
        pull = 0.0  # unless the new column enters
        if paid > lower * most:
            lower = paid / most
            for i in range(rows):
                best_prices[i] = prices[i] / most
        if lower >= (1 - tolerance / 2) * spent:
            break
    upper = 0.0
    for i in range(rows):
        short = needed[i]
        for k in range(rows):
            if basis[k] >= rows and amounts[k] > 0:
                short -= amounts[k] * columns[basis[k], i]
        upper += max(short, 0.0) + (max(amounts[i], 0.0) if basis[i] >= rows else 0.0)
    return lower, upper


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


@kernel
def _best_policy(
    network: Network, reach: Floats, prices: Floats, greedy: Floats, column: Floats
) -> float:
    """V* for the reward prices/W; fills `column` with the visits of its policy, over W."""
    first_triple = network.first_triple
    nodes = first_triple.size - 1
    first = nodes - reach.size
    rewards, policy = np.zeros(first_triple[nodes]), np.zeros(first_triple[nodes])
    for i in range(reach.size):
        rewards[first_triple[first + i]] = prices[i] / reach[i]
    values, q = backward_pass(network, rewards, greedy)
    for node in range(nodes):
        triple = np.int64(first_triple[node])
        while q[triple] < values[node]:
            triple += 1
        policy[triple] = 1.0
    visits = forward_pass(network, policy)
    most = 0.0
    for i in range(reach.size):
        column[i] = visits[first_triple[first + i]] / reach[i]
    for node in range(network.start.size):
        most += network.start[node] * values[node]
    return most
