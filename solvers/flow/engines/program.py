"""The flow as a scaled linear program: minimise the last variable, with A·x = b and x ≥ 0.

A triple's flow is its demand plus unit·x, where `unit` is the size of flow that its node can
expect. A row conserves the flow of one node, in that node's unit. The last variable, the number of
episodes, feeds the first stage. Without the units, rare nodes fall below any solver's tolerances.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.problem import FlowProblem, Proposal
from phistar.solvers.mdp.network import Network, on_triples
from phistar.solvers.numerics.arrays import Floats, Indices, frozen
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import kernel


class Program(NamedTuple):
    columns: Columns
    rhs: Floats
    demand: Floats  # by triple, in its node's unit; at most 1
    reach: Floats  # by triple: its node's unit, over `unit`
    unit: float  # episodes for each 1 of the last variable

    def proposal(self, x: Floats, reduced_costs: Floats) -> Proposal:
        prices = reduced_costs[:-1] * (np.sqrt(self.reach.min()) / self.reach)  # at any scale
        return Proposal(self.demand + np.maximum(x[:-1], 0), prices)


def scaled_program(problem: FlowProblem, reach: Floats) -> Program:
    """For a problem whose nodes are its sites. `reach` is W, or a good policy's visits, by node."""
    by_triple = on_triples(problem.network, reach)
    demand = problem.demand / by_triple
    unit = float(demand.max())
    demand /= unit
    *columns, rhs = _assemble(problem.network, frozen(reach, np.float64), demand)
    return Program(Columns._make(columns), rhs, demand, by_triple, unit)


@kernel
def _assemble(
    network: Network, reach: Floats, demand: Floats
) -> tuple[Indices, Indices, Floats, Floats]:
    entries = demand.size + network.successor.size + network.start.size
    first, row = np.empty(demand.size + 2, np.uint32), np.empty(entries, np.uint32)
    value, rhs = np.empty(entries), np.zeros(reach.size)
    at = 0
    for node in range(reach.size):
        for triple in range(network.first_triple[node], network.first_triple[node + 1]):
            first[triple], row[at], value[at] = at, node, 1.0
            rhs[node] -= demand[triple]
            at += 1
            for k in range(network.first_outcome[triple], network.first_outcome[triple + 1]):
                to = network.successor[k]
                gain = network.probability[k] * (reach[node] / reach[to])
                row[at], value[at] = to, -gain
                rhs[to] += gain * demand[triple]
                at += 1
    first[demand.size], first[demand.size + 1] = at, row.size
    for node in range(network.start.size):
        row[at + node], value[at + node] = node, -network.start[node] / reach[node]
    return first, row, value, rhs
