"""Which engines run, and in what order. Each takes over only if the bracket is still open."""

import math
from collections.abc import Iterator
from typing import Literal

from phistar.solvers.errors import LimitError
from phistar.solvers.flow.engines.balancing import Balancer
from phistar.solvers.flow.engines.bottleneck import solve_bottleneck
from phistar.solvers.flow.engines.interior_point import interior_point
from phistar.solvers.flow.engines.lp_libraries import LIBRARIES, solve_by
from phistar.solvers.flow.engines.network_flow import network_flow
from phistar.solvers.flow.problem import (
    MOST_OUTCOMES,
    FlowProblem,
    Part,
    Proposal,
    by_engine,
    heaviest_ahead,
    part_of,
)
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import node_totals

Solver = Literal["auto", "highs", "cvxpy"]

_WORTH_REDUCING = 2000  # entries in a pass, from which a bottleneck is looked for
_SELDOM = 20  # times as many where no node is rare, as few such problems have a bottleneck
_STALLED = 0.99  # of the gap, left after doubling the steps


def proposals(
    mdp: MDP, problem: FlowProblem, solver: Solver, tolerance: float, deadline: float
) -> Iterator[Proposal]:
    if solver != "auto":
        yield from _by_libraries(mdp, problem, solver, deadline)
        return
    if mdp.deterministic:
        yield from by_engine("network flow", network_flow(problem))
    balancer = Balancer(problem, tolerance)
    if mdp.pass_work(problem.demand.size) > _WORTH_REDUCING * (_SELDOM if problem.even else 1):
        yield from by_engine("bottleneck", solve_bottleneck(problem, balancer, tolerance))
    part = _part_leading_to_demand(problem)
    if part and (yield from interior_point(part, balancer, tolerance)):
        yield from _by_libraries(mdp, problem, "highs", deadline)
    else:
        yield from _balance_until_stalled(balancer)


def _by_libraries(
    mdp: MDP, problem: FlowProblem, solver: Solver, deadline: float
) -> Iterator[Proposal]:
    part = _part_leading_to_demand(problem)
    if part is None:
        raise LimitError(
            f'solver "{solver}" takes at most {MOST_OUTCOMES:,} transition probabilities, counted '
            'over all stages. Use solver "auto", or lower the horizon.'
        )
    while not mdp.reachability.advance():
        yield Proposal()
    reach = mdp.reachability.mantissa if problem.rescaled else mdp.reachability.values
    reach = reach[part.nodes]
    for library in LIBRARIES[solver]:
        yield from by_engine(
            solver, map(part.lift, solve_by(library, part.problem, reach, deadline))
        )


def _balance_until_stalled(balancer: Balancer) -> Iterator[Proposal]:
    gap = math.inf
    while not balancer.steps or balancer.upper - balancer.lower < _STALLED * gap:
        gap = balancer.upper - balancer.lower
        for _ in range(max(balancer.steps, 500)):
            yield balancer.step()
    yield Proposal(balancer.flow, balancer.prices, "balancing")


def _part_leading_to_demand(problem: FlowProblem) -> Part | None:
    need = node_totals(problem.network, problem.demand)
    return part_of(problem, (need if need.all() else heaviest_ahead(problem.network, need)) > 0)
