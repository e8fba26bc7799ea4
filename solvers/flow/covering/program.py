"""Covering rows as a linear program for the interior-point method.

The variables are the triples' flows, each row's surplus, and the episodes. The equations conserve
each node's flow, in units of what a guess sends there, and then meet each row. They are eliminated
from the last stage to the first, and the rows last.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.covering.rows import compressed
from phistar.solvers.flow.engines.interior_point import Point, central_path
from phistar.solvers.flow.problem import Proposal
from phistar.solvers.mdp.network import Network, node_totals
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.cholesky.analysis import Elimination, eliminate_in, plan_fronts
from phistar.solvers.numerics.columns import Columns, transposed_times

_LARGEST_STORE = 150_000_000  # numbers of 8 bytes
_MARGIN = 0.05


class Entries(NamedTuple):
    row: Ints
    column: Ints
    value: Floats


class CoveringProgram(NamedTuple):
    columns: Columns
    rhs: Floats
    elimination: Elimination
    point: Point
    triples: int

    def proposals(self, tolerance: float) -> Iterator[Proposal]:
        for gap in central_path(self.columns, self.rhs, self.elimination, self.point):
            yield self.proposal() if gap is not None and gap < max(tolerance, 0.1) else Proposal()
        yield self.proposal()

    def proposal(self) -> Proposal:
        return Proposal(self.point.x[: self.triples], self.point.z[self.triples : -1])


def covering_program(
    network: Network, rows: Columns, guess: Floats, most_cost: float
) -> CoveringProgram | None:
    """For a network whose nodes are its sites, rows that each want 1, and a positive occupancy.

    None if an iteration would cost more than `most_cost`, in the elimination's units.
    """
    nodes, triples, count = network.site.size, guess.size, rows.first.size - 1
    node = np.repeat(np.arange(nodes), np.diff(network.first_triple))
    source = np.repeat(np.arange(triples), np.diff(network.first_outcome))
    reach, covered = node_totals(network, guess), transposed_times(rows, guess)
    unit, own = reach[node], np.arange(count)
    starts = np.arange(network.start.size)
    gains = network.probability * (unit[source] / reach[network.successor])
    counted = rows.value * unit[rows.row] / covered.min()
    blocks = (
        Entries(node, np.arange(triples), np.ones(triples)),
        Entries(network.successor.astype(np.int64), source, -gains),
        Entries(nodes + np.repeat(own, np.diff(rows.first)), rows.row.astype(np.int64), counted),
        Entries(nodes + own, triples + own, -np.ones(count)),
        Entries(starts, np.full(starts.size, triples + count), -network.start / reach[starts]),
    )
    row, column, value = Entries._make(map(np.concatenate, zip(*blocks, strict=True)))
    order = np.argsort(column, kind="stable")
    columns = compressed(np.bincount(column), row[order], value[order])
    sweep = np.append(np.arange(nodes)[::-1], nodes + own).astype(np.uint32)
    tree = eliminate_in(columns, sweep, _LARGEST_STORE)
    if not tree.cost <= most_cost or (plan := plan_fronts(columns, tree)).size > _LARGEST_STORE:
        return None
    x = np.concatenate((guess / unit, covered / covered.min() - 1, [1])) + _MARGIN
    point = Point(x, np.zeros(nodes + count), 1 / (x.size * x))
    return CoveringProgram(
        columns, np.append(np.zeros(nodes), np.ones(count)), plan, point, triples
    )
