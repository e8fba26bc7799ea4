"""Column generation for a target on one stage of few nodes, at a cost that is linear in the stage.

The program is min Σ w with Σ_π w_π·p^π(s)/W(s) ≥ Σ_a c(s,a)/W(s), a row for each node. Its columns
are deterministic policies, found as best responses to prices near the duals. One episode can bring
any single row 1, which gives the first basis. The master is small and dense, and HiGHS takes over
ten times as long on it as the revised simplex method below.
"""

import numpy as np

from phistar.solvers.measures.methods.stage_proofs import Mixture, StageFlow
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import kernel
from phistar.solvers.numerics.lanes import LANES

_MOST_ROWS, _ROWS_A_STAGE = 64, 2  # with more, the flow solver is faster
_MOST_ROUNDS = 80
_SPARE = 8 * LANES  # policies that are kept beyond a basis
_MOST_WORK = 5e5  # entries read by one pass, as all rounds are one step of a task
_UNITS = 1e10  # in a price of 1; whole numbers are short in a proof
_SMALLEST_PIVOT = 1e-9
_LEAST_GAIN = 0.05  # of a pivot, times the relative gap
# By policy of a round: how far its prices lie from the duals towards the best so far, and their
# relative noise over the gap. The first has neither; the others make the columns differ.
_SMOOTHING = np.sqrt(np.arange(LANES) / LANES)[:, None]
_NOISE = np.append(0.0, np.random.default_rng(0).permutation(np.geomspace(0.25, 25, LANES - 1)))


def generate_columns(
    flow: StageFlow, tolerance: float, earlier: Mixture | None
) -> tuple[Mixture, Floats] | None:
    """A mixture of policies, and prices by node. None where the flow solver would be faster.

    The first round tries the rewards of `earlier`, from a stage with the same states.
    """
    rows, random = flow.reach.size, np.random.default_rng(0)
    work = flow.mdp.pass_work(flow.triples.stop)
    if rows > min(_MOST_ROWS, _ROWS_A_STAGE * flow.stage) or work > _MOST_WORK or flow.too_rare:
        return None
    # A surplus and a unit column for each row, then room for a basis and the spare policies.
    inverse, duals, best = np.eye(rows), np.ones(rows), np.ones(rows)
    columns = np.vstack((-inverse, inverse, np.zeros((rows + _SPARE, rows))))
    basis, amounts, rewards = rows + np.arange(rows), flow.needs.copy(), np.zeros(columns.shape)
    lower, gap = 0.0, 1.0
    for _ in range(_MOST_ROUNDS):
        prices = _SMOOTHING * best + (1 - _SMOOTHING) * duals.clip(0.0, 2.0)
        prices *= 1 + np.minimum(_NOISE * gap, 1.0)[:, None] * random.uniform(-1, 1, prices.shape)
        # Irregular small rewards for the other nodes keep actions from tying.
        offered = np.floor(_UNITS * prices + 1 + 100 * random.random(prices.shape))
        offered, earlier = earlier.rewards if earlier else offered, None
        arrivals = flow.arrivals(offered)
        feasible = offered / (offered * arrivals).sum(axis=1, keepdims=True)
        if (bounds := feasible @ flow.needs).max(initial=0.0) > lower:
            lower, best = bounds.max(), feasible[bounds.argmax()]
        gains = columns @ duals
        gains[: 2 * rows] = gains[basis] = np.inf
        worst = gains.argsort()[: len(offered)]
        columns[worst], rewards[worst] = arrivals, offered
        _pivot(columns, inverse, basis, amounts, duals, max(tolerance / 8, _LEAST_GAIN * gap))
        gap = 1 - lower / amounts[basis >= rows].sum()
        if not gap > tolerance / 2:
            break
    played = (basis >= 2 * rows) & (amounts > 0)
    return Mixture(amounts[played], rewards[basis[played]]), best / flow.reach


@kernel
def _pivot(
    columns: Floats, inverse: Floats, basis: Ints, amounts: Floats, duals: Floats, least_gain: float
) -> None:
    """For as long as a column's reduced cost is below −`least_gain`. `inverse` is the basis's."""
    rows, direction = basis.size, np.empty(basis.size)
    for _ in range(20 * rows):  # against cycling
        entering, gain, leaving, step = -1, least_gain, -1, np.inf
        for j in range(len(columns)):
            own = 0.0 if j < rows else -1.0
            for i in range(rows):
                own += columns[j, i] * duals[i]
            if own > gain:
                entering, gain = j, own
        for k in range(rows if entering >= 0 else 0):
            total = 0.0
            for i in range(rows):
                total += inverse[k, i] * columns[entering, i]
            direction[k], room = total, max(amounts[k], 0.0) + 1e-12  # prefers large pivots
            if total > _SMALLEST_PIVOT and room < step * total:
                leaving, step = k, room / total
        if leaving < 0:
            return
        pivot, line = direction[leaving], np.empty(rows)
        for i in range(rows):
            line[i] = inverse[leaving, i] / pivot
            duals[i] -= gain * line[i]
        basis[leaving], direction[leaving], step = entering, pivot - 1, amounts[leaving] / pivot
        for k in range(rows):
            factor = direction[k]
            amounts[k] -= factor * step
            for i in range(rows):
                inverse[k, i] -= factor * line[i]
