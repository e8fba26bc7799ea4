"""A flow by the interior-point method, scaled by a balanced flow and started from it."""

import math
from collections.abc import Generator

import numpy as np

from phistar.solvers.flow.engines.balancing import Balancer
from phistar.solvers.flow.engines.central_path import central_path
from phistar.solvers.flow.engines.newton import Point
from phistar.solvers.flow.engines.program import Program, scaled_program
from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Part, Proposal
from phistar.solvers.mdp.dynamic import occupancy, optimal_values, start_value
from phistar.solvers.mdp.network import Network, frozen_network, node_totals, on_triples
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.numerics.arrays import Floats, frozen, lengths
from phistar.solvers.numerics.cholesky.ordering import best_elimination

_NAME = "interior point"
_WARM_STEPS = 2  # of balancing, at least
_MOST_STARTS = 800  # start nodes that may form one dense block
_SLOW_FACTOR = 1e8  # in the plan's cost units: from here on, more balancing is worth its time
_STEP_COST = 5  # of balancing, in those units, for each entry of the program
_PRIMAL_MARGIN, _DUAL_MARGIN = 0.04, 0.1  # shares of the episodes that move the start inside


def interior_point(
    part: Part, balancer: Balancer, tolerance: float
) -> Generator[Proposal, None, bool]:
    """`balancer` and the proposals are for the problem that `part` is of.

    Returns False if the factor would need too much memory.
    """
    while balancer.steps < _WARM_STEPS or not balancer.settled:
        yield balancer.step(_WARM_STEPS)
    problem = _start_fanned_out(part.problem)
    added = problem.demand.size - part.problem.demand.size
    program, point, reduced = _starting_point(balancer, part, problem)
    yield Proposal()
    site = np.append(np.zeros(added, np.uint32), part.site)
    widths = lengths(problem.network.first_node)
    stage = np.arange(widths.size).repeat(widths)
    plan = best_elimination(program.columns, np.arange(site.size)[::-1], stage, site)
    if plan is None:
        return False
    if plan.cost > _SLOW_FACTOR:
        # For the price of one more factorisation: a better start, and a bracket if time runs out.
        for _ in range(int(plan.cost / (_STEP_COST * program.columns.row.size))):
            yield balancer.step()
        program, point, reduced = _starting_point(balancer, part, problem)
    for worth_showing in central_path(
        program.columns, program.rhs, plan, point, reduced, tolerance
    ):
        proposal = program.proposal(*point) if worth_showing else Proposal()
        yield part.lift(proposal.mapped(lambda own: own[added:]))._replace(engine=_NAME)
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


def _starting_point(
    balancer: Balancer, part: Part, problem: FlowProblem
) -> tuple[Program, Point, Floats]:
    """The program in units of the balanced flow, a roughly centred point, and its reduced costs."""
    network, added = problem.network, problem.demand.size - part.problem.demand.size
    flow, prices = balancer.flow[part.triples], balancer.prices[part.triples]
    if added:
        flow, prices = np.append(network.start, flow), np.pad(prices, (added, 0))
    # No action's share may be tiny, or a unit of its flow would flood the nodes after it.
    smoothed = as_policy(network, as_policy(network, flow) + 0.3 / network.first_node.size)
    flow = 0.9 * flow + 0.1 * occupancy(network, smoothed)
    program = scaled_program(problem, np.maximum(node_totals(network, flow), SMALLEST))

    episodes = min(balancer.upper, 2 * balancer.lower) / program.unit
    x, z, reduced = np.zeros((3, flow.size + 1))
    x[:-1], x[-1] = np.maximum(episodes * flow / program.reach - program.demand, 0), episodes
    x += _PRIMAL_MARGIN * episodes
    values, q = optimal_values(network, prices)
    scale = program.reach / (start_value(network, values) + SMALLEST)
    z[:-1] = prices * scale
    reduced[:-1] = (prices + (on_triples(network, values) - q)) * scale
    z += (x.dot(z) + _DUAL_MARGIN * episodes) / x.size / x
    return program, Point(x, z), reduced
