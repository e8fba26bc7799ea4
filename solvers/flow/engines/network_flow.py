"""Deterministic transitions make φ* an ordinary minimum flow, found by a few maximum flows.

With each triple carrying its demand, a node has a deficit or a surplus. Deficits are pulled towards
surpluses by push-relabel, first in first out. Those that cannot move lie in a cut: a set of nodes
that holds its own ancestors. The demand that leaves the cut, over its start mass, is a lower bound
and the next number of episodes to try (Dinkelbach's iteration). The deficits carry over, and never
leave the cut. So it is settled first, and the rest then has more episodes to draw on.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.problem import FlowProblem, Proposal
from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Bools, Floats, Indices
from phistar.solvers.numerics.columns import run_totals
from phistar.solvers.numerics.compiled import kernel, lean_kernel

_MARGIN = 1 + 2.0**-44  # keeps a tight cut from falling short by rounding
_FAR = 2**32 - 1  # the label of a node that can reach no surplus
_STALE = 0.25  # relabellings for each node, after which measuring again is quicker


class _Graph(NamedTuple):
    """Each node lists its arcs out, then its arcs in. Parallel actions are one arc."""

    first: Indices
    first_in: Indices
    other_end: Indices
    triple: Indices


def network_flow(problem: FlowProblem) -> Iterator[Proposal]:
    """For a deterministic problem."""
    network, demand = problem.network, problem.demand
    nodes, triples, starts = network.site.size, demand.size, network.start.size
    head, deficit, arcs = _link(network, demand)
    graph, episodes, extra, prices = _Graph(*arcs), 0.0, np.zeros(triples), None
    label, queue = np.zeros(nodes, np.uint32), np.zeros(nodes + 1, np.uint32)
    unsettled = [np.arange(nodes, dtype=np.uint32)]  # each is a cut of the one before
    # The first cut is the best run of whole stages.
    crossing = run_totals(network.first_node, deficit).cumsum()
    cut, stuck = unsettled[0][: network.first_node[1 + crossing.argmax()]], True
    while unsettled:
        if stuck:
            inside, own = np.zeros(nodes + 1, np.bool_), np.zeros(triples)
            leaving = _price_cut(network.first_triple, head, demand, cut, inside, own)
            needed = leaving / float(network.start.dot(inside[:starts])) * _MARGIN
            if needed > episodes:
                deficit[:starts] -= (needed - episodes) * network.start
                episodes, prices = needed, own
            else:  # rounding left these, and a tiny start mass would never make up for them
                deficit[cut] = np.minimum(deficit[cut], 0.0)
        moved, stuck = _pull(graph, unsettled[-1], deficit, extra, label, queue)
        among = unsettled[-1] if moved else unsettled.pop()
        if stuck:
            unsettled.append(cut := among[label.take(among) == _FAR])
        if moved:
            yield Proposal()
    extra += demand
    yield Proposal(extra, prices)


@kernel
def _link(network: Network, demand: Floats) -> tuple[Indices, Floats, tuple[Indices, ...]]:
    """The node that each triple leads to, where one more stands for the end; each node's deficit
    when every triple carries its demand; and the fields of the graph."""
    first_node, site, first_triple, first_row, first_outcome, successor, _, _ = network
    nodes, triples, horizon = site.size, demand.size, first_node.size - 1
    head, deficit = np.empty(triples, np.uint32), np.zeros(nodes + 1)
    first, first_in = np.zeros(nodes + 1, np.uint32), np.zeros(nodes, np.uint32)
    other_end, arc_triple = np.empty(2 * triples, np.uint32), np.empty(2 * triples, np.uint32)
    node_of = np.empty(first_row.size, np.uint32)  # by site, in the next stage
    latest = np.zeros(nodes, np.uint32)  # by node: 1 + the last that was linked to it
    for h in range(horizon):
        for node in range(first_node[h + 1], first_node[min(h + 2, horizon)]):
            node_of[site[node]] = node
        for node in range(first_node[h], first_node[h + 1]):
            row, own, outs = first_row[site[node]], 0.0, 0
            for triple in range(first_triple[node], first_triple[node + 1]):
                to = np.uint32(nodes)
                if first_outcome[row] < first_outcome[row + 1] and h + 1 < horizon:
                    to = node_of[successor[first_outcome[row]]]
                head[triple], own, row = to, own + demand[triple], row + 1
                deficit[to] -= demand[triple]
                if to < nodes and latest[to] != node + 1:
                    at = first[node] + outs
                    latest[to], other_end[at], arc_triple[at], outs = node + 1, to, triple, outs + 1
                    first_in[to] += 1
            deficit[node] += own
            first[node + 1] = first[node] + outs + first_in[node]
            first_in[node] = first[node] + outs
    for node in range(nodes):
        latest[node] = first_in[node]
    for node in range(nodes):
        for arc in range(first[node], first_in[node]):
            to = other_end[arc]
            other_end[latest[to]], arc_triple[latest[to]] = node, arc_triple[arc]
            latest[to] += 1
    return head, deficit[:-1], (first, first_in, other_end, arc_triple)


@lean_kernel
def _price_cut(
    first_triple: Indices,
    head: Indices,
    demand: Floats,
    cut: Indices,
    inside: Bools,
    prices: Floats,
) -> float:
    """A price of 1 on the triples that leave the cut. Returns their demand."""
    leaving = 0.0
    for node in cut:
        inside[node] = True
    for node in cut:
        for triple in range(first_triple[node], first_triple[node + 1]):
            prices[triple] = not inside[head[triple]]
            leaving += prices[triple] * demand[triple]
    return leaving


@lean_kernel
def _measure_distances(
    graph: _Graph, among: Indices, deficit: Floats, extra: Floats, label: Indices, queue: Indices
) -> None:
    """label = the fewest steps in which a deficit could reach a surplus."""
    queued = done = 0
    for node in among:
        label[node], queue[queued] = 0 if deficit[node] < 0 else _FAR, node
        queued += deficit[node] < 0
    while done < queued < among.size:
        node = queue[done]
        further = label[node] + 1
        done += 1
        for arc in range(graph.first[node], graph.first[node + 1]):
            other = graph.other_end[arc]
            if label[other] == _FAR and (
                arc < graph.first_in[node] or extra[graph.triple[arc]] > 0
            ):
                label[other], queue[queued] = further, other
                queued += 1


@lean_kernel
def _pull(
    graph: _Graph, among: Indices, deficit: Floats, extra: Floats, label: Indices, queue: Indices
) -> tuple[bool, bool]:
    """Renew the labels, and move deficits until those are stale. No deficit can leave `among`.

    Returns whether any could move, and whether any is stuck.
    """
    nodes, short, stuck = label.size, False, False
    for node in among:
        short |= deficit[node] > 0
    if not short:
        return False, False
    _measure_distances(graph, among, deficit, extra, label, queue)
    head = tail = relabels = 0
    for i in range(among.size - 1, -1, -1):
        node = queue[tail] = among[i]
        tail += (deficit[node] > 0) & (label[node] < _FAR)
        stuck |= (deficit[node] > 0) & (label[node] == _FAR)
    any_free = tail > 0
    while head != tail and relabels <= _STALE * among.size:
        node, head = queue[head], head + 1 if head < nodes else 0
        left, own = deficit[node], int(np.int64(label[node]))
        while left > 0 and own < _FAR:
            nearest = _FAR
            for arc in range(graph.first[node], graph.first[node + 1]):
                other, triple = graph.other_end[arc], graph.triple[arc]
                inward = arc >= graph.first_in[node]
                if not (inward or extra[triple] > 0):
                    continue
                if label[other] != own - 1:
                    nearest = min(nearest, label[other])
                    continue
                amount = left if inward else min(left, extra[triple])
                extra[triple] += amount if inward else -amount
                if deficit[other] <= 0 < deficit[other] + amount:
                    queue[tail], tail = other, tail + 1 if tail < nodes else 0
                deficit[other] += amount
                left -= amount
                if left == 0:
                    break
            if left > 0:
                own, relabels = min(nearest + 1, _FAR), relabels + 1
        deficit[node], label[node] = left, own
        stuck |= left > 0
    return any_free, stuck
