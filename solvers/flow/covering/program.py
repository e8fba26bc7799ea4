"""Covering rows as a linear program for the interior-point method.

The variables are the triples' flows, each row's surplus, and the episodes. The equations conserve
each node's flow, in units of what a guess sends there, and meet each row.

A long stationary MDP can be *folded*: one stage stands for a run of them, and must hand on the
masses that it receives. That restricts the flow, but often not its value.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.engines.central_path import MOST_ITERATIONS, central_path
from phistar.solvers.flow.engines.newton import Point
from phistar.solvers.flow.engines.program import scaled_program
from phistar.solvers.flow.problem import FlowProblem, Proposal, part_of
from phistar.solvers.mdp.network import Network, node_totals, up_to_stage
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.cholesky.ordering import best_elimination
from phistar.solvers.numerics.columns import Columns, compressed

_FOLDED_ITERATIONS = 100
_MARGIN = 0.05


class Entries(NamedTuple):
    row: Ints
    column: Ints
    value: Floats


class Fold(NamedTuple):
    """Of `kept` stages, `stage` is played for as long as the whole has more."""

    kept: int
    stage: int

    def fits(self, network: Network) -> bool:
        here, after = np.split(network.site, network.first_node[self.stage : self.stage + 3])[1:3]
        return here.size > 0 and np.array_equal(here, after)

    def triples(self, network: Network) -> Ints:
        """For each triple of the whole, the kept one that stands for it."""
        first = network.first_triple[network.first_node].astype(np.int64)
        stage = np.arange(first.size - 1)
        stand_in = np.maximum(np.minimum(stage, self.stage), stage - (stage.size - self.kept))
        return np.arange(first[-1]) + np.repeat(first[stand_in] - first[:-1], np.diff(first))


def interior_proposals(
    whole: Network,
    rows: Columns,
    guess: Floats,
    tolerance: float,
    fold: Fold | None = None,
    most_cost: float = math.inf,
) -> Iterator[Proposal]:
    """For rows that each want 1, from a positive occupancy. None if an iteration costs too much."""
    stand_in = fold.triples(whole) if fold else np.arange(guess.size)
    kept = up_to_stage(whole, fold.kept - 1) if fold else whole
    guess = guess[: kept.first_triple[-1]]
    unrolled = part_of(FlowProblem(kept, guess, 0, 0.0), np.ones(kept.site.size, np.bool_))
    if not unrolled:
        return
    triples, count = guess.size, rows.first.size - 1
    places = np.repeat(np.arange(count), np.diff(rows.first)) * triples + stand_in[rows.row]
    places, merged = np.unique(places, return_inverse=True)
    counted = Entries(*np.divmod(places, triples), np.bincount(merged, rows.value).astype(float))
    yield Proposal()
    columns, rhs, x, near = _program(unrolled.problem, counted, fold)
    yield Proposal()
    # From the last stage back, with the rows before the first. As rows span stages, none is a cut.
    sweep = np.insert(
        np.arange(kept.site.size)[::-1], -kept.start.size, range(kept.site.size, near.size)
    )
    if not (plan := best_elimination(columns, sweep, 0 * sweep, kept.site[near], most_cost)):
        return
    point, costs = Point(x, 1 / (x.size * x)), np.eye(1, x.size, x.size - 1)[0]
    path = central_path(
        columns, rhs, plan, point, costs, tolerance, _FOLDED_ITERATIONS if fold else MOST_ITERATIONS
    )
    for worth_showing in path:
        yield Proposal(x[stand_in], point.z[triples:-1]) if worth_showing else Proposal()


def _program(
    problem: FlowProblem, counted: Entries, fold: Fold | None
) -> tuple[Columns, Floats, Floats, Ints]:
    """A, b, a starting point, and for each equation a node that it is about."""
    network, guess = problem.network, problem.demand
    nodes, triples, count = network.site.size, guess.size, counted.row[-1] + 1
    node = np.repeat(np.arange(nodes), np.diff(network.first_triple))
    reach, own = node_totals(network, guess), np.arange(count)
    unit, covered = reach[node], np.bincount(counted.row, counted.value * guess[counted.column])
    flow = scaled_program(problem, reach).columns
    variable = np.repeat(np.append(np.arange(triples), triples + count), np.diff(flow.first))
    scaled = counted.value * unit[counted.column] / covered.min()
    blocks = [
        Entries(flow.row.astype(np.int64), variable, flow.value),
        Entries(nodes + counted.row, counted.column, scaled),
        Entries(nodes + own, triples + own, -np.ones(count)),
    ]
    near = [np.arange(nodes), node[counted.column[np.searchsorted(counted.row, own)]]]
    if fold:
        first = network.first_triple[network.first_node[fold.stage : fold.stage + 3]].tolist()
        before, after = np.arange(*first[:2]), np.arange(*first[1:])
        loop = nodes + count + node[before] - node[first[0]]
        blocks += [
            Entries(loop, before, -np.ones(loop.size)),
            Entries(loop, after, unit[after] / unit[before]),
        ]
        near.append(np.unique(node[before]))
    row, column, value = Entries._make(map(np.concatenate, zip(*blocks, strict=True)))
    order, rhs = np.argsort(column, kind="stable"), np.zeros(row.max() + 1)
    rhs[nodes : nodes + count] = 1
    x = np.concatenate((guess / unit, covered / covered.min() - 1, [1])) + _MARGIN
    return compressed(np.bincount(column), row[order], value[order]), rhs, x, np.concatenate(near)
