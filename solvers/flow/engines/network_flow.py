"""Deterministic transitions make φ* an ordinary minimum flow, found by a few maximum flows.

With each triple carrying its demand, a node has a deficit or a surplus. Deficits are pulled towards
surpluses by push-relabel, first in first out. Those that cannot move lie in a cut: a set of nodes
that holds its own ancestors. The demand that leaves the cut, over its start mass, is a lower bound
and the next number of episodes to try (Dinkelbach's iteration). The deficits carry over, and never
leave the cut.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.problem import FlowProblem, Proposal
from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Bools, Floats, Indices
from phistar.solvers.numerics.compiled import kernel, lean_kernel

_MARGIN = 1 + 2.0**-44  # keeps a tight cut from falling short by rounding
_STALE = 0.25  # relabellings for each node, after which measuring again is quicker


class _Graph(NamedTuple):
    """Each node lists its arcs out, then its arcs in. Parallel actions are one arc."""

    first: Indices
    first_in: Indices
    other_end: Indices
    triple: Indices


def network_flow(problem: FlowProblem) -> Iterator[Proposal]:
    """For a deterministic problem whose nodes are its sites."""
    network, demand = problem.network, problem.demand
    *arcs, deficit = _link(network, demand)
    graph = _Graph(*arcs)
    nodes, starts = deficit.size, network.start.size
    extra, label = np.zeros(demand.size), np.zeros(nodes, np.uint32)
    # The first cut is the best run of whole stages.
    crossing = np.cumsum(np.add.reduceat(deficit, network.first_node[:-1]))
    unsettled, queue = np.arange(nodes, dtype=np.uint32), np.empty(nodes + 1, np.uint32)
    stuck = unsettled[: network.first_node[1 + np.argmax(crossing)]]
    episodes, prices = 0.0, np.zeros(demand.size)
    while stuck.size:
        inside = np.zeros(nodes, np.bool_)
        inside.put(stuck, True)
        prices.fill(0)
        leaving = _price_cut(network, demand, stuck, inside, prices)
        raised = max(episodes, leaving / float(network.start @ inside[:starts])) * _MARGIN
        deficit[:starts] -= (raised - episodes) * network.start
        episodes = raised
        while _pull(graph, unsettled, deficit, extra, label, queue):
            yield Proposal()
        unsettled = unsettled[label.take(unsettled) == nodes]
        stuck = unsettled if (deficit.take(unsettled) > 0).any() else unsettled[:0]
    yield Proposal(demand + extra, prices)


@kernel
def _link(network: Network, demand: Floats) -> tuple[Indices, Indices, Indices, Indices, Floats]:
    nodes = network.site.size
    deficit = np.zeros(nodes)
    outs, ins = np.zeros(nodes, np.uint32), np.zeros(nodes, np.uint32)
    head = np.full(demand.size, nodes, np.uint32)  # `nodes` for a triple that is no arc
    linked_from = np.full(nodes, nodes, np.uint32)
    for node in range(nodes):
        for triple in range(network.first_triple[node], network.first_triple[node + 1]):
            deficit[node] += demand[triple]
            if network.first_outcome[triple] < network.first_outcome[triple + 1]:
                to = network.successor[network.first_outcome[triple]]
                deficit[to] -= demand[triple]
                if linked_from[to] != node:
                    linked_from[to], head[triple] = node, to
                    outs[node] += 1
                    ins[to] += 1
    first, first_in = np.zeros(nodes + 1, np.uint32), np.empty(nodes, np.uint32)
    for node in range(nodes):
        first_in[node] = first[node] + outs[node]
        first[node + 1] = first_in[node] + ins[node]
        outs[node], ins[node] = first[node], first_in[node]
    other_end, arc_triple = np.empty(first[-1], np.uint32), np.empty(first[-1], np.uint32)
    for node in range(nodes):
        for triple in range(network.first_triple[node], network.first_triple[node + 1]):
            to = head[triple]
            if to < nodes:
                other_end[outs[node]], arc_triple[outs[node]] = to, triple
                other_end[ins[to]], arc_triple[ins[to]] = node, triple
                outs[node] += 1
                ins[to] += 1
    return first, first_in, other_end, arc_triple, deficit


@lean_kernel
def _price_cut(
    network: Network, demand: Floats, cut: Indices, inside: Bools, prices: Floats
) -> float:
    """A price of 1 on the triples that leave the cut. Returns their demand."""
    leaving = 0.0
    for node in cut:
        for triple in range(network.first_triple[node], network.first_triple[node + 1]):
            outcome = network.first_outcome[triple]
            ends = outcome == network.first_outcome[triple + 1]
            if ends or not inside[network.successor[outcome]]:
                prices[triple] = 1.0
                leaving += demand[triple]
    return leaving


@lean_kernel
def _measure_distances(
    graph: _Graph, among: Indices, deficit: Floats, extra: Floats, label: Indices, queue: Indices
) -> None:
    """label = the fewest steps in which a deficit could reach a surplus, or the number of nodes."""
    nodes = label.size
    queued = done = 0
    for node in among:
        label[node], queue[queued] = 0 if deficit[node] < 0 else nodes, node
        queued += deficit[node] < 0
    while done < queued < among.size:
        node = queue[done]
        further = label[node] + 1
        done += 1
        for arc in range(graph.first[node], graph.first[node + 1]):
            other = graph.other_end[arc]
            if label[other] == nodes and (
                arc < graph.first_in[node] or extra[graph.triple[arc]] > 0
            ):
                label[other], queue[queued] = further, other
                queued += 1


@lean_kernel
def _pull(
    graph: _Graph, among: Indices, deficit: Floats, extra: Floats, label: Indices, queue: Indices
) -> bool:
    """Renew the labels, and move deficits until those are stale. No deficit can leave `among`.

    False if none could move.
    """
    nodes, short = label.size, False
    for node in among:
        short |= deficit[node] > 0
    if not short:
        return False
    _measure_distances(graph, among, deficit, extra, label, queue)
    head = tail = relabels = 0
    for i in range(among.size - 1, -1, -1):
        node = queue[tail] = among[i]
        tail += (deficit[node] > 0) & (label[node] < nodes)
    any_free = tail > 0
    while head != tail and relabels <= _STALE * among.size:
        node, head = queue[head], head + 1 if head < nodes else 0
        left, own = deficit[node], int(np.int64(label[node]))
        while left > 0 and own < nodes:
            nearest = nodes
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
                own, relabels = min(nearest + 1, nodes), relabels + 1
        deficit[node], label[node] = left, own
    return any_free
