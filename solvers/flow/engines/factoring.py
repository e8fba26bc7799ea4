"""Solving a problem whole, by the interior-point method from a balanced flow."""

import math
from collections.abc import Generator, Iterator

import numpy as np

from phistar.solvers.flow.certificate import FlowBracket, certified
from phistar.solvers.flow.engines.balancing import Balancer
from phistar.solvers.flow.engines.interior_point import Guess, interior_point
from phistar.solvers.flow.engines.program import Program, scaled_program
from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Part, Proposal, by_engine
from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.network import Network, frozen_network, node_totals
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.numerics.arrays import frozen
from phistar.solvers.numerics.cholesky.ordering import best_elimination

_WARM_STEPS = 2
_MOST_STARTS = 800
_SLOW_FACTOR = 1e8  # in the plan's cost units
_SLOW_SETUP = 100_000  # entries
_STEP_COST = 5  # for each entry of the program


def solve_alone(
    part: Part, tolerance: float, watched: float, room: float = 1.0
) -> Iterator[FlowBracket]:
    """Brackets on a part as a problem of its own. From the gap `watched` on, no step is skipped."""
    balancer = Balancer(part.problem, tolerance)
    proposals = solve_by_factoring(part.alone(), balancer, watched, room)
    return certified(part.problem, proposals, tolerance)


def solve_by_factoring(
    part: Part, balancer: Balancer, tolerance: float, room: float = 1.0
) -> Generator[Proposal, None, bool]:
    """`balancer` and the proposals are for the problem that `part` is of.

    False if its factor needs more than the share `room` of the memory for one.
    """
    while balancer.steps < _WARM_STEPS or not balancer.settled:
        yield balancer.step(_WARM_STEPS)
    problem = _start_fanned_out(part.problem)
    added = problem.demand.size - part.problem.demand.size
    program, guess = _scaled_by(balancer, part, problem)
    if program.columns.row.size > _SLOW_SETUP:
        yield Proposal()
    site = np.pad(part.site, (added, 0)) if added else part.site
    plan = best_elimination(program.columns, problem.network.first_node, site, room)
    if plan is None:
        return False
    if plan.cost > _SLOW_FACTOR:
        # For the price of one more factorisation: a better start, and a bracket if time runs out.
        for _ in range(int(plan.cost / (_STEP_COST * program.columns.row.size))):
            yield balancer.step()
        program, guess = _scaled_by(balancer, part, problem)
    proposals = interior_point(problem, plan, program, guess, tolerance)
    for proposal in by_engine("interior point", proposals):
        yield part.lift(proposal.mapped(lambda own: own[added:]))
    return True


def _start_fanned_out(problem: FlowProblem) -> FlowProblem:
    """Start nodes form one dense block. If they are many, a new first stage draws a group first."""
    network, starts = problem.network, problem.network.start.size
    if starts <= _MOST_STARTS:
        return problem
    first = np.arange(0, starts, math.isqrt(starts))
    groups, mass = first.size, np.add.reduceat(network.start, first)
    within = network.start / np.repeat(mass, np.diff(first, append=starts))
    first_triple = np.append(np.arange(groups), groups + network.first_triple).astype(np.uint32)
    fanned = Network(
        first_node=np.append(0, groups + network.first_node),
        site=np.arange(groups + network.site.size, dtype=np.uint32),
        first_triple=first_triple,
        first_row=first_triple,
        first_outcome=np.append(first, starts + network.first_outcome),
        successor=groups + np.append(np.arange(starts), network.successor).astype(np.uint32),
        probability=np.append(within, network.probability),
        start=mass,
    )
    demand = frozen(np.append(np.zeros(groups), problem.demand), np.float64)
    return problem._replace(network=frozen_network(fanned), demand=demand)


def _scaled_by(balancer: Balancer, part: Part, problem: FlowProblem) -> tuple[Program, Guess]:
    network, added = problem.network, problem.demand.size - part.problem.demand.size
    flow, prices = balancer.flow[part.triples], balancer.prices[part.triples]
    if added:
        flow, prices = np.append(network.start, flow), np.pad(prices, (added, 0))
    # No action's share may be tiny, or a unit of its flow would flood the nodes after it.
    curious = as_policy(network, as_policy(network, flow) + 0.3 / network.first_node.size)
    flow = 0.9 * flow + 0.1 * occupancy(network, curious)
    guess = Guess(flow, prices, min(balancer.upper, 2 * balancer.lower))
    return scaled_program(problem, np.maximum(node_totals(network, flow), SMALLEST)), guess
