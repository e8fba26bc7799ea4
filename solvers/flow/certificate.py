"""The one source of every bracket on φ*. It knows no solver.

Any policy π gives φ*(c) ≤ max c/p^π, and any prices λ ≥ 0 give φ*(c) ≥ Σ λ·c / V*(λ). Each is one
pass that adds only non-negative terms, so its relative error is at most the problem's `rounding`,
by which the ends are moved outwards.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from phistar.solvers.flow.problem import FlowProblem, Proposal, pose
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.dynamic import occupancy, optimal_values, start_value
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import on_triples, up_to_triple
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.numerics.arrays import Floats, frozen, quietly
from phistar.solvers.numerics.bracket import is_closed
from phistar.solvers.numerics.columns import times, transposed_times
from phistar.solvers.numerics.compiled import kernel, lean_kernel
from phistar.solvers.numerics.machine import ROUNDOFF

_UNDERFLOW = 1e-310  # more than all the products of one pass can lose or gain by underflow
_LARGEST_PRICE = 2.0**400  # leaves room above for sums, and far more below for rare nodes
_ZEROS = np.broadcast_to(0.0, 2**32)  # which take no memory


@dataclass(frozen=True, eq=False)
class FlowBracket:
    lower: float
    upper: float  # inf if unknown, or beyond floating point
    policy: Floats  # by live triple; proves `upper`
    prices: Floats  # by live triple; prove `lower`
    engine: str = ""  # the last that narrowed it
    steps: int = 0  # that this engine had taken by then

    def closed(self, tolerance: float) -> bool:
        return is_closed(self.lower, self.upper, tolerance)

    def __and__(self, other: "FlowBracket") -> "FlowBracket":
        """The better of each end, with its proof."""
        low = other if other.lower > self.lower else self
        high = other if other.upper < self.upper else self
        return replace(
            self, lower=low.lower, upper=high.upper, policy=high.policy, prices=low.prices
        )


def upper_bound(mdp: MDP, target: Target, policy: Floats) -> float:
    if not target.wants_any:
        return 0.0
    problem = pose(mdp, target)
    return certify_policy(problem, policy[: problem.demand.size])[0]


def lower_bound(mdp: MDP, target: Target, prices: Floats) -> float:
    if not target.wants_any:
        return 0.0
    problem = pose(mdp, target)
    return certify_prices(problem, prices[: problem.demand.size])[0]


def shares(mdp: MDP, target: Target, prices: Floats) -> Floats:
    """Each triple's share of Σ λ·c."""
    paid = target.weights / (target.top or 1.0)
    paid *= prices
    if target.proportional and target.wants_any:
        paid *= on_triples(mdp.network, mdp.reachability.mantissa)
    paid /= paid.sum() or 1.0
    return paid


def certified(
    problem: FlowProblem, proposals: Iterator[Proposal], tolerance: float
) -> Iterator[FlowBracket]:
    """The best bracket that the proposals prove, after each of them, until it is closed."""
    nothing = _ZEROS[: problem.network.first_triple[-1]], _ZEROS[: problem.demand.size]
    bracket = FlowBracket(0.0, math.inf, *nothing)
    steps: dict[str, int] = defaultdict(int)
    for proposal in quietly(proposals):
        steps[proposal.engine] += 1
        credit = proposal.engine, steps[proposal.engine]
        if proposal.policy is not None:
            upper, policy = certify_policy(problem, proposal.policy)
            if upper <= bracket.upper:
                bracket = FlowBracket(bracket.lower, upper, policy, bracket.prices, *credit)
        if proposal.prices is not None:
            lower, prices = certify_prices(problem, proposal.prices)
            if lower > bracket.lower:
                bracket = FlowBracket(lower, bracket.upper, bracket.policy, prices, *credit)
        yield bracket
        if bracket.closed(tolerance):
            return


def certify_policy(problem: FlowProblem, weights: Floats) -> tuple[float, Floats]:
    policy = as_policy(problem.network, weights)
    visits = occupancy(problem.network, policy)
    if problem.rows is not None:
        visits = transposed_times(problem.rows, visits)
    worst = float(_episodes_needed(problem.demand, visits).max())
    upper = _times_power_of_two(worst * (1 + problem.rounding), problem.exponent)
    return math.nextafter(upper, math.inf), policy


def certify_prices(problem: FlowProblem, proposed: Floats) -> tuple[float, Floats]:
    prices, priced, last = _usable(problem.demand, frozen(proposed, np.float64))
    paid = _standardise(problem.demand, prices[: last + 1], float(prices.max()) or 1.0)
    if problem.rows is None:
        network = up_to_triple(problem.network, last)
        reward = prices[: network.first_triple[-1]]
    else:
        network = problem.network
        reward = times(problem.rows, prices, int(network.first_triple[-1]))
    values, _ = optimal_values(network, reward)
    # A probability near underflow has an absolute error, which any value may multiply.
    most = start_value(network, values) + _UNDERFLOW * (1 + float(values.max()))
    slack = problem.rounding + ROUNDOFF * (priced + 4)
    lower = _times_power_of_two(min(paid / most, sys.float_info.max), problem.exponent)
    lower = math.nextafter(min(lower, sys.float_info.max) * (1 - slack), 0.0)
    prices[: last + 1] *= 1 / _LARGEST_PRICE
    return (lower if lower > 0 else 0.0), prices


def _times_power_of_two(number: float, exponent: int) -> float:
    try:
        return math.ldexp(number, exponent)
    except OverflowError:
        return math.inf


@kernel
def _episodes_needed(demand: Floats, visits: Floats) -> Floats:
    """Written over `visits`, among which a NaN counts as none."""
    for triple in range(demand.size):
        ratio = (demand[triple] + _UNDERFLOW) / (visits[triple] - _UNDERFLOW)
        ratio = ratio if visits[triple] > 2 * _UNDERFLOW else np.inf
        visits[triple] = ratio if demand[triple] > 0 else 0.0
    return visits


@kernel
def _usable(demand: Floats, proposed: Floats) -> tuple[Floats, int, int]:
    """The finite positive prices on triples with a demand, their number, and the last of them."""
    prices, priced, last = np.empty(demand.size), 0, 0
    for triple in range(demand.size):
        usable = (demand[triple] > 0) & (proposed[triple] > 0) & (proposed[triple] < np.inf)
        prices[triple] = proposed[triple] if usable else 0.0
        priced, last = priced + usable, max(last, triple if usable else 0)
    return prices, priced, last


@lean_kernel
def _standardise(demand: Floats, prices: Floats, largest: float) -> float:
    """Scale the prices up to `_LARGEST_PRICE`, and return Σ λ·c."""
    paid = 0.0
    for triple in range(prices.size):
        prices[triple] /= largest  # on its own, as the product of the two factors may overflow
    for triple in range(prices.size):
        prices[triple] *= _LARGEST_PRICE
        paid += prices[triple] * max(demand[triple] - _UNDERFLOW, 0.0)
    return paid
