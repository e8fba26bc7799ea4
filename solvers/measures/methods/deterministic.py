"""Deterministic policies, given by node as the rank of an action among the available ones."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from phistar.solvers.mdp.dynamic import occupancy, optimal_values, send_on
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network, on_triples
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import kernel

_Array = TypeVar("_Array", Floats, Ints)
MOST_POLICIES = 10_000  # that are listed, or mixed


def greedy_actions(network: Network, rewards: Floats) -> Ints:
    """The first best action of each node."""
    values, q = optimal_values(network, rewards)
    best, first = np.flatnonzero(~(q < on_triples(network, values))), network.first_triple[:-1]
    actions = best[best.searchsorted(first)] - first
    return np.asarray(actions, np.min_scalar_type(actions.max()))


def visits_of(network: Network, actions: Ints) -> Floats:
    policy = np.zeros(network.first_triple[-1])
    policy[network.first_triple[:-1] + actions] = 1
    return occupancy(network, policy)


def read_actions(network: Network, proof: Proof, *shape: int | None) -> Ints:
    """A proof's policies, in an array of this shape."""
    options = np.diff(network.first_triple)
    actions = proof.indices("actions", *shape, options.size, below=int(options.max()))
    if (actions >= options).any() or len(actions) > MOST_POLICIES:
        raise Refuted(f"Its {proof.kind} proof has an action that is not available, or too many.")
    return actions


def listed_stages(mdp: MDP, most: int, most_entries: float) -> Iterator[tuple[Ints, Floats]]:
    """The distinct policies up to each stage, for as long as they are at most `most`.

    Yields each one's place in the list before, and its visits to the stage's triples, which have at
    most `most_entries` in all. Saved proofs rely on the order.
    """
    network, mass = mdp.network, mdp.network.start[None, :]  # by policy and node
    for h in range(mdp.stage_starts.size):
        first = network.first_triple[network.first_node[h] : network.first_node[h + 1] + 1]
        first = first.astype(np.int64) - first[0]
        options = np.where(mass > 0, np.diff(first), 1)
        with np.errstate(over="ignore"):
            counts = options.prod(axis=1, dtype=np.float64)
            if counts.sum() > min(most, most_entries / first[-1]):
                return
        parent = np.repeat(np.arange(counts.size), counts.astype(np.int64))
        # A policy's number among its siblings has one digit for each node: the action there.
        number = np.arange(parent.size) - np.searchsorted(parent, parent)
        place = np.cumprod(options, axis=1) // options
        actions = number[:, None] // place[parent] % options[parent]
        visits = np.zeros((parent.size, first[-1]))
        np.put_along_axis(visits, first[:-1] + actions, mass[parent], axis=1)
        yield parent, visits
        if h + 1 < mdp.stage_starts.size:
            mass = _arrivals(network, h, visits)


def traced_back(stages: Sequence[tuple[Ints, _Array]]) -> list[_Array]:
    """From each stage's parents and rows, as `listed_stages` has them: every whole policy's row."""
    which, rows = np.arange(len(stages[-1][0])), []
    for parent, own in reversed(stages):
        rows.append(own[which])
        which = parent[which]
    return rows[::-1]


@kernel
def _arrivals(network: Network, h: int, visits: Floats) -> Floats:
    """From rows of visits to the triples of stage h, those to the nodes of the next."""
    sites = network.site[network.first_node[h + 1] : network.first_node[h + 2]]
    flow = np.empty(network.first_triple[network.first_node[h + 1]])
    mass, arriving = np.empty((len(visits), sites.size)), np.zeros(network.first_row.size - 1)
    for policy, own in enumerate(visits):
        for i in range(own.size):
            flow[flow.size - own.size + i] = own[i]
        send_on(network, h, flow, arriving)
        for i, site in enumerate(sites):
            mass[policy, i], arriving[site] = arriving[site], 0.0
    return mass
