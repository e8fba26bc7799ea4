"""min over optimal π of max p^π/μ: one over the most episodes that fit under μ on optimal actions.

Any optimal policy bounds it from above, and any λ ≥ 0 from below by min_π Σ λ·p^π / Σ λ·μ. Where
the optimal policy is unique, or the MDP a tree, two passes settle it. Otherwise HiGHS proposes a
policy and prices, which are checked here. Flows are in logarithms, as μ can be as small as A^-H.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from phistar.solvers.flow.engines.program import scaled_program
from phistar.solvers.flow.problem import FlowProblem, part_of
from phistar.solvers.mdp.dynamic import optimal_values, start_value
from phistar.solvers.mdp.log_visits import log_occupancy, reached_by
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network, node_totals
from phistar.solvers.mdp.policies import node_shares
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import Estimate
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted
from phistar.solvers.numerics.arrays import Bools, Floats, Ints
from phistar.solvers.numerics.bracket import Bracket, is_closed
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import kernel
from phistar.solvers.numerics.highs import ACCURACY, highs_model, highs_run, highs_solution
from phistar.solvers.numerics.logs import LogRange, log, log_sums

_OPTIONS = {
    "simplex_dual_edge_weight_strategy": 1,  # Devex, which needs no costly start
    "simplex_iteration_limit": 500,  # past it, the interior point method is quicker
    "presolve": "off",  # the duals of an interior point need not survive it
}
_HEADROOM = math.log(100)  # how far one program may go beyond the best flow known
_UNDERFLOW = 1e-300  # more than a pass can lose to it
_POLICY, _PRICES = "optimal_policy", "optimal_prices"  # kinds of proof, by allowed triple


def supported_optimal_triples(mdp: MDP, usable: Bools) -> Bools:
    """The triples of all policies that never leave the usable ones; none if there is no policy."""
    safe = _room(mdp.network, np.where(usable, 0.0, -np.inf)) > -np.inf
    if not np.isin(np.arange(mdp.network.start.size), mdp.triple_node[safe]).all():
        return np.zeros(safe.size, np.bool_)
    return reached_by(mdp, safe)


def narrow_single_policy(context: Context, visits: LogRange, allowed: Bools) -> Iterator[Estimate]:
    """`visits` is μ. Where the context brings proofs, they take the place of HiGHS."""
    mdp, network = context.mdp, context.mdp.network
    limit = np.where(allowed, visits.high, -np.inf)
    room = _room(network, limit)
    bracket = _achieved(mdp, _policy(mdp, room), visits, allowed)
    if np.diff(mdp.triple_node[allowed]).all():  # there is one optimal policy
        yield Estimate(bracket)
        return
    entering = log_sums(room, network.first_triple[:-1])[: network.start.size]
    least = (np.log(network.start) - entering).max()
    error = mdp.rounding * (1 + np.abs(room[allowed]).max())
    bracket = Bracket(max(1.0, Bracket.from_logs(least - error, least).lower), bracket.upper)
    yield Estimate(bracket)
    # The behaviour policy, kept to optimal actions.
    bracket &= Bracket(0.0, _achieved(mdp, _policy(mdp, limit), visits, allowed).upper)
    yield Estimate(bracket)

    def proposed() -> Iterator[Proof | None]:
        """One program after another, each scaled by the bracket that the last one left."""
        before = math.inf
        while bracket.upper < before / 2:
            before = bracket.upper
            episodes = min(_HEADROOM - math.log(before), math.log(2) - math.log(bracket.lower))
            yield None
            yield from _proposals(mdp, limit, episodes)

    best: dict[str, Proof] = {}
    for proof in proposed() if context.proofs is None else context.proofs:
        if proof and proof.kind in (_POLICY, _PRICES):
            by_triple = np.zeros(allowed.size)
            by_triple[allowed] = proof.numbers("values", int(allowed.sum()), most=1.0)
            if proof.kind == _PRICES:
                proved = Bracket(_priced(mdp, by_triple, visits, allowed), math.inf)
            else:
                proved = Bracket(0.0, _achieved(mdp, by_triple, visits, allowed).upper)
            if bracket & proved != bracket:
                bracket, best[proof.kind] = bracket & proved, proof
        yield Estimate(bracket, proofs=list(best.values()).copy)
        if not proof and is_closed(bracket.lower, bracket.upper, context.tolerance):
            return


def _policy(mdp: MDP, log_weights: Floats) -> Floats:
    totals = np.nan_to_num(log_sums(log_weights, mdp.network.first_triple[:-1]))
    return np.asarray(np.minimum(np.exp(log_weights - totals[mdp.triple_node]), 1.0))


def _achieved(mdp: MDP, weights: Floats, visits: LogRange, allowed: Bools) -> Bracket:
    """max p^π/μ of a policy that keeps to the allowed triples."""
    if not node_totals(mdp.network, weights)[mdp.triple_node[allowed]].all():
        raise Refuted("Its optimal policy has no action in some state.")
    return log_occupancy(mdp, node_shares(mdp, weights)).over(visits).largest()


def _priced(mdp: MDP, prices: Floats, visits: LogRange, allowed: Bools) -> float:
    values, _ = optimal_values(mdp.network, np.where(allowed, -prices, -np.inf))
    least = max(-start_value(mdp.network, values) - _UNDERFLOW, 0.0)
    paid = LogRange.around(log(prices)).times(visits).sums(np.zeros(1, np.int64))
    return LogRange.around(log(np.array([least])), mdp.rounding).over(paid).largest().lower


def _proposals(mdp: MDP, limit: Floats, episodes: float) -> Iterator[Proof | None]:
    """Policies and prices of the largest flow under e^limit, of at most e^episodes episodes.

    Each triple's variable is in units of its room. None is a pause.
    """
    network, allowed = mdp.network, limit > -np.inf
    room = _room(network, np.minimum(limit, episodes))
    node_room = log_sums(room, network.first_triple[:-1])
    part = part_of(FlowProblem(network, np.ones(room.size), 0, 0.0), node_room > -np.inf)
    if part is None:
        return
    kept, own = part.triples, part.problem.network
    columns = scaled_program(part.problem, np.ones(own.site.size)).columns
    unit = np.append(room[kept], episodes)
    scale = np.repeat(unit, np.diff(columns.first)) - node_room[part.nodes][columns.row]
    columns = columns._replace(value=columns.value * np.exp(scale))
    usable = unit > -np.inf
    most = np.zeros(unit.size)
    with np.errstate(over="ignore"):
        most[usable] = np.exp(np.append(limit[kept], episodes)[usable] - unit[usable])
    roomiest = np.lexsort((-room[kept], mdp.triple_node[kept]))[own.first_triple[:-1]]
    highs = _program(columns, most, roomiest)
    # From a deterministic policy's basis, few ties take few pivots. Many need an interior point.
    for solver in "simplex", "ipm":
        highs.setOptionValue("solver", solver)
        yield from highs_run(highs)
        flow, dual = (part[:-1] for part in highs_solution(highs) or np.zeros((2, unit.size)))
        weights, prices = room.copy(), np.full(room.size, -np.inf)
        # What the solver's tolerance leaves over is spread by room, where it does no harm.
        weights[kept] += np.log(np.fmax(flow, 0.0) + 10 * ACCURACY)
        yield Proof(_POLICY, {"values": _policy(mdp, weights)[allowed]})
        if (priced := usable[:-1] & (dual < 0) & (flow > 0.5)).any():
            prices[kept[priced]] = np.log(-dual[priced]) - unit[:-1][priced]
            yield Proof(_PRICES, {"values": np.exp(prices - prices.max())[allowed]})
        yield None
        highs.clearSolver()


def _program(columns: Columns, most: Floats, policy: Ints) -> Any:
    """Maximises the last variable, with A·x = 0 and 0 ≤ x ≤ most, from a policy's basis."""
    import highspy

    cost = np.append(np.zeros(most.size - 1), -1.0)
    highs = highs_model(columns, np.zeros(policy.size), cost, most, **_OPTIONS)
    status, basis = highspy.HighsBasisStatus, highspy.HighsBasis()
    basic = np.isin(np.arange(most.size - 1), policy)
    basis.col_status = [
        *(status.kBasic if each else status.kLower for each in basic),
        status.kUpper,
    ]
    basis.row_status = [status.kLower] * policy.size
    highs.setBasis(basis)
    return highs


@kernel
def _room(network: Network, limit: Floats) -> Floats:
    """The most flow that each triple could carry if it were alone, all in logarithms."""
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    room = limit.copy()
    later = np.full(first_row.size - 1, np.inf)
    for h in range(first_node.size - 2, -1, -1):
        for node in range(first_node[h], first_node[h + 1]):
            row = first_row[site[node]]
            for triple in range(first_triple[node], first_triple[node + 1]):
                if room[triple] > -np.inf:
                    for k in range(first_outcome[row], first_outcome[row + 1]):
                        if later[successor[k]] < room[triple]:
                            beyond = later[successor[k]] - np.log(probability[k])
                            room[triple] = min(room[triple], beyond)
                row += 1
        for node in range(first_node[h], first_node[h + 1]):
            later[site[node]] = -np.inf
            for triple in range(first_triple[node], first_triple[node + 1]):
                later[site[node]] = np.logaddexp(later[site[node]], room[triple])
    return room
