"""The live part of an MDP as a layered network: the form that every compiled loop reads.

A *node* is a reachable (stage, state) and a *triple* an available action of a node. Both are
numbered by stage, then state, then action. Transitions are stored by *site*: a site is a state if
the dynamics are stationary, and a node otherwise, so a stationary kernel is stored once. The k-th
triple of a node is the k-th *row* of its site. A row's probabilities sum to less than 1 where the
episode can end. No transition is followed from the last stage.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Indices, frozen, lengths
from phistar.solvers.numerics.columns import run_totals
from phistar.solvers.numerics.compiled import kernel


class Network(NamedTuple):
    first_node: Indices  # stage h has nodes first_node[h] : first_node[h + 1]
    site: Indices  # by node, increasing within a stage
    first_triple: Indices  # by node, and one more
    first_row: Indices  # by site, and one more
    first_outcome: Indices  # by row, and one more
    successor: Indices  # by outcome: a site, increasing within a row
    probability: Floats  # by outcome, positive
    start: Floats  # by node of the first stage


def frozen_network(network: Network) -> Network:
    """The same network with the read-only arrays and exact types that kernels are compiled for."""
    *structure, probability, start = network
    return Network._make(
        [frozen(indices, np.uint32) for indices in structure]
        + [frozen(probability, np.float64), frozen(start, np.float64)]
    )


def up_to_stage(network: Network, last: int) -> Network:
    """The network without its later stages. It shares the arrays of the whole."""
    if last + 2 >= network.first_node.size:
        return network
    first_node = network.first_node[: last + 2]
    site, first_triple = network.site[: first_node[-1]], network.first_triple[: first_node[-1] + 1]
    return network._replace(first_node=first_node, site=site, first_triple=first_triple)


def node_of(network: Network, triple: int) -> int:
    return bisect_right(network.first_triple.data, triple) - 1


def up_to_triple(network: Network, triple: int) -> Network:
    """Without the stages after this triple's."""
    return up_to_stage(network, bisect_right(network.first_node.data, node_of(network, triple)) - 1)


def outcomes_by_site(network: Network) -> Indices:
    return lengths(network.first_outcome.take(network.first_row))


def node_totals(network: Network, by_triple: Floats) -> Floats:
    assert by_triple.shape == (network.first_triple[-1],)
    return run_totals(network.first_triple, by_triple)


def on_triples(network: Network, by_node: Floats) -> Floats:
    """Each node's number, for each of its triples."""
    assert by_node.shape == network.site.shape
    return _repeated(network.first_triple, frozen(by_node, np.float64))


@kernel
def _repeated(first: Indices, values: Floats) -> Floats:
    """`np.repeat` takes three times as long."""
    repeated = np.empty(first[-1])
    for i in range(values.size):
        for k in range(first[i], first[i + 1]):
            repeated[k] = values[i]
    return repeated
