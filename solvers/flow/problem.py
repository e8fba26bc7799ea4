"""A flow problem as engines see it: a network and a demand, and the parts cut out of one."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import (
    Network,
    frozen_network,
    on_triples,
    outcomes_by_site,
    up_to_triple,
)
from phistar.solvers.numerics.arrays import Bools, Floats, Indices, Ints, frozen, lengths, offsets
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import kernel
from phistar.solvers.numerics.lanes import quick_max

SMALLEST = 1e-300  # engines hold visits above this, so that they can divide by them
MOST_OUTCOMES = 25_000_000  # of a network that is written out stage by stage


class FlowProblem(NamedTuple):
    """φ*(c) = 2^exponent · φ*(demand), whose entries are at most 1."""

    network: Network
    demand: Floats
    exponent: int
    rounding: float  # bounds the relative error of the demand and of one pass over the network
    rescaled: bool = False  # flows are in units of 2^exponent of W, as W underflows
    even: bool = False  # the target is a multiple of W, so that no node is rare
    # With these, demands and prices are by row, and a row counts the triples in its column.
    rows: Columns | None = None


class Proposal(NamedTuple):
    """What an engine hands over to be certified. Either part may be missing, or wrong."""

    policy: Floats | None = None  # non-negative weights; rows need not sum to 1
    prices: Floats | None = None
    engine: str = ""

    def mapped(self, change: Callable[[Floats], Floats]) -> "Proposal":
        policy, prices, engine = self
        policy = None if policy is None else change(policy)
        return Proposal(policy, None if prices is None else change(prices), engine)


def by_engine(engine: str, proposals: Iterable[Proposal]) -> Iterator[Proposal]:
    return (Proposal(policy, prices, engine) for policy, prices, _ in proposals)


class Part(NamedTuple):
    """Some nodes of a problem, with all their ancestors, so that its φ* is a lower bound."""

    problem: FlowProblem  # each node its own site; in units of the whole's demand
    nodes: Ints  # their numbers in the whole
    triples: Ints
    site: Indices  # of its nodes, in the whole
    whole_size: int  # in triples

    def lift(self, proposal: Proposal) -> Proposal:
        """The same proposal for the whole, with no preference and no price elsewhere."""
        return proposal if self.triples.size == self.whole_size else proposal.mapped(self._spread)

    def _spread(self, own: Floats) -> Floats:
        whole = np.zeros(self.whole_size)
        whole[self.triples] = own
        return whole


def pose(mdp: MDP, target: Target) -> FlowProblem:
    """The problem up to the last stage with a target, so its triples are the MDP's first ones."""
    network, rounding, weights = mdp.network, mdp.rounding, target.weights
    if not weights[-1] > 0:
        network = up_to_triple(network, weights.size - 1 - int(np.argmax(weights[::-1] > 0)))
        weights = weights[: network.first_triple[-1]]
    if not target.proportional:
        return FlowProblem(network, *as_demand(weights, target.top), rounding)
    reach, nodes, rounding = mdp.reachability, network.site.size, 2 * rounding
    demand = as_demand(weights, target.top, on_triples(network, reach.mantissa[:nodes]))
    if reach.underflows:
        network = _in_units_of(network, reach.exponent[:nodes])
        rounding *= 1000 - int(reach.exponent.min())  # W went through logarithms
    return FlowProblem(network, *demand, rounding, reach.underflows, weights.min() == target.top)


def as_demand(weights: Floats, top: float, factors: Floats | None = None) -> tuple[Floats, int]:
    """Weights up to `top`, times any factors up to 1, in units of 2^exponent; and that."""
    exponent = math.frexp(top)[1]
    # A product is far quicker than ldexp, where the power of two is a float.
    demand = weights * 2.0**-exponent if exponent > -1000 else np.ldexp(weights, -exponent)
    if factors is not None:
        demand *= factors
    # A positive target must not vanish in these units. The certificate allows for this much.
    if not demand.min() > 0:
        demand[(demand == 0) & (weights > 0)] = math.ulp(0.0)
    return frozen(demand, np.float64), exponent


def part_of(problem: FlowProblem, nodes: Bools) -> Part | None:
    """None if it is too large to write out stage by stage."""
    whole, kept = problem.network, nodes.nonzero()[0]
    site = whole.site.take(kept)
    if (outcomes := int(outcomes_by_site(whole).take(site).sum())) > MOST_OUTCOMES:
        return None
    network, triples = _restricted_network(whole, kept, outcomes)
    demand = frozen(problem.demand.take(triples), np.float64)
    own = FlowProblem(network, demand, 0, problem.rounding, problem.rescaled)
    return Part(own, kept, triples, site, problem.demand.size)


@kernel
def heaviest_ahead(network: Network, weight: Floats) -> Floats:
    """By node, the largest weight that it has or can reach. Any threshold on it gives a part."""
    heaviest, later = np.empty(weight.size), np.zeros(network.first_row.size)
    first_node, site, _, first_row, first_outcome, successor, _, _ = network
    for h in range(first_node.size - 2, -1, -1):
        for node in range(first_node[h], first_node[h + 1]):
            most = weight[node]
            first, last = first_row[site[node]], first_row[site[node] + 1]
            for k in range(first_outcome[first], first_outcome[last]):
                most = quick_max(most, later[successor[k]])
            heaviest[node] = most
        for node in range(first_node[h], first_node[h + 1]):
            later[site[node]] = heaviest[node]
    return heaviest


def _in_units_of(network: Network, exponent: Ints) -> Network:
    """The same flows, measured at each node in units of 2^exponent."""
    outcomes = int(outcomes_by_site(network).take(network.site).sum())
    whole, _ = _restricted_network(network, np.arange(exponent.size), outcomes)
    leaving = np.repeat(exponent, outcomes_by_site(whole))
    gains = np.ldexp(whole.probability, leaving - exponent[whole.successor])
    start = np.ldexp(whole.start, -exponent[: whole.start.size])
    return frozen_network(whole._replace(probability=gains, start=start))


def _restricted_network(network: Network, kept: Ints, most: int) -> tuple[Network, Ints]:
    """Of these nodes, which have `most` outcomes; and the numbers of its triples in the whole."""
    first_node = kept.searchsorted(network.first_node).astype(np.uint32)
    first_triple = offsets(lengths(network.first_triple).take(kept))
    triples, *outcomes = _copy_kept(network, first_node, kept, int(first_triple[-1]), most)
    stages = first_node[: first_node.searchsorted(kept.size) + 1]  # none empty
    nodes = stages, np.arange(kept.size), first_triple, first_triple
    start = network.start.take(kept[: first_node[1]])
    return frozen_network(Network._make((*nodes, *outcomes, start))), triples


@kernel
def _copy_kept(
    whole: Network, first_node: Indices, kept: Ints, size: int, most: int
) -> tuple[Ints, Indices, Indices, Floats]:
    """The numbers in the whole of the `size` kept triples, and their outcomes among kept nodes."""
    number, first_outcome = np.empty(size, np.int64), np.zeros(size + 1, np.uint32)
    successor, probability = np.empty(most, np.uint32), np.empty(most)
    latest = np.zeros(whole.first_row.size, np.uint32)  # each site's latest kept node so far
    horizon = first_node.size - 1
    triples = outcomes = 0
    for h in range(horizon):
        for node in range(first_node[h + 1], first_node[min(h + 2, horizon)]):
            latest[whole.site[kept[node]]] = node
        for node in range(first_node[h], first_node[h + 1]):
            site = whole.site[kept[node]]
            for row in range(whole.first_row[site], whole.first_row[site + 1]):
                number[triples] = whole.first_triple[kept[node]] + row - whole.first_row[site]
                for k in range(whole.first_outcome[row], whole.first_outcome[row + 1]):
                    if latest[whole.successor[k]] >= first_node[h + 1]:
                        successor[outcomes] = latest[whole.successor[k]]
                        probability[outcomes] = whole.probability[k]
                        outcomes += 1
                triples += 1
                first_outcome[triples] = outcomes
    return number, first_outcome, successor[:outcomes], probability[:outcomes]
