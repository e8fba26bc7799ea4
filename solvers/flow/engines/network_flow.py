"""Deterministic transitions make φ* an ordinary minimum flow, found by a few maximum flows.

With each triple carrying its demand, a node has a deficit or a surplus. Deficits are pulled towards
surpluses by highest-label push-relabel. Those that cannot move lie in a cut: a set of nodes that
holds its own ancestors. The demand that leaves the cut, over its start mass, is a lower bound and
the next number of episodes to try (Dinkelbach's iteration). The deficits carry over.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.problem import FlowProblem, Proposal
from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Bools, Floats, Indices, Ints
from phistar.solvers.numerics.compiled import kernel

_MARGIN = 1 + 2.0**-44  # keeps a tight cut from falling short by rounding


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
    extra, label = np.zeros(demand.size), np.empty(nodes, np.int64)
    # The first cut is the best run of whole stages.
    crossing = np.cumsum(np.add.reduceat(deficit, network.first_node[:-1]))
    cut = np.arange(nodes) < network.first_node[1 + np.argmax(crossing)]
    episodes = 0.0
    while cut.any():
        prices, leaving = _price_cut(network, demand, cut)
        raised = max(episodes, leaving / float(network.start @ cut[:starts])) * _MARGIN
        deficit[:starts] -= (raised - episodes) * network.start
        episodes = raised
        while _pull(graph, deficit, extra, label):
            yield Proposal()
        cut = (label == nodes) & (deficit.max() > 0)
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


@kernel
def _price_cut(network: Network, demand: Floats, cut: Bools) -> tuple[Floats, float]:
    """A price of 1 on the triples that leave the cut, and their demand."""
    prices = np.zeros(demand.size)
    leaving = 0.0
    for node in range(cut.size):
        if cut[node]:
            for triple in range(network.first_triple[node], network.first_triple[node + 1]):
                outcome = network.first_outcome[triple]
                ends = outcome == network.first_outcome[triple + 1]
                if ends or not cut[network.successor[outcome]]:
                    prices[triple] = 1.0
                    leaving += demand[triple]
    return prices, leaving


@kernel
def _measure_distances(graph: _Graph, deficit: Floats, extra: Floats, label: Ints) -> None:
    """label = the fewest steps in which a deficit could reach a surplus, or the number of nodes."""
    nodes = label.size
    queue = np.empty(nodes, np.uint32)
    queued = done = 0
    for node in range(nodes):
        label[node] = 0 if deficit[node] < 0 else nodes
        if deficit[node] < 0:
            queue[queued] = node
            queued += 1
    while done < queued:
        node = queue[done]
        done += 1
        for arc in range(graph.first[node], graph.first[node + 1]):
            other = graph.other_end[arc]
            if label[other] == nodes and (
                arc < graph.first_in[node] or extra[graph.triple[arc]] > 0
            ):
                label[other] = label[node] + 1
                queue[queued] = other
                queued += 1


@kernel
def _pull(graph: _Graph, deficit: Floats, extra: Floats, label: Ints) -> bool:
    """Renew the labels, and move deficits until they are stale. False if none could move."""
    _measure_distances(graph, deficit, extra, label)
    nodes = label.size
    top_of, next_active = np.full(nodes + 1, -1, np.int64), np.empty(nodes, np.int64)
    population = np.zeros(nodes + 1, np.int64)
    highest = -1
    for node in range(nodes):
        population[label[node]] += 1
        if deficit[node] > 0 and label[node] < nodes:
            next_active[node], top_of[label[node]] = top_of[label[node]], node
            highest = max(highest, label[node])
    any_active = highest >= 0
    relabels = 0
    while highest >= 0 and relabels <= nodes:
        node = top_of[highest]
        if node < 0:
            highest -= 1
            continue
        top_of[highest] = next_active[node]
        nearest = nodes
        for arc in range(graph.first[node], graph.first[node + 1]):
            other, triple = graph.other_end[arc], graph.triple[arc]
            inward = arc >= graph.first_in[node]
            if not (inward or extra[triple] > 0):
                continue
            if label[other] != highest - 1:
                nearest = min(nearest, label[other])
                continue
            amount = deficit[node] if inward else min(deficit[node], extra[triple])
            extra[triple] += amount if inward else -amount
            was_idle = deficit[other] <= 0
            deficit[node] -= amount
            deficit[other] += amount
            if was_idle and deficit[other] > 0:
                next_active[other], top_of[highest - 1] = top_of[highest - 1], other
            if deficit[node] == 0:
                break
        if deficit[node] > 0:
            relabels += 1
            population[highest] -= 1
            # Nothing passes an empty level.
            label[node] = min(nearest + 1, nodes) if population[highest] else nodes
            population[label[node]] += 1
            if label[node] < nodes:
                highest = label[node]
                next_active[node], top_of[highest] = top_of[highest], node
    return any_active
