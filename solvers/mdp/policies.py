"""Policies, as the probability of each live triple's action."""

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network, node_totals
from phistar.solvers.numerics.arrays import Bools, Floats, Indices, frozen
from phistar.solvers.numerics.compiled import lean_kernel


def uniform_policy(mdp: MDP) -> Floats:
    return (1 / mdp.node_actions).repeat(mdp.node_actions)


def uniform_over(available: Bools) -> Floats:
    """`[h][s][a]`, and 0 where a state has no action."""
    return np.asarray(available / np.maximum(available.sum(axis=2, keepdims=True), 1))


def as_policy(network: Network, weights: Floats) -> Floats:
    """Rows as distributions. Negative weights count as 0, and an unusable row becomes uniform."""
    policy = np.empty(weights.size)
    _normalize(network.first_triple, frozen(weights, np.float64), policy)
    return policy


def node_shares(mdp: MDP, weights: Floats) -> Floats:
    """Each node's weights over their sum. Unlike in a policy, a node with none has no action."""
    totals = node_totals(mdp.network, weights)
    return weights / np.where(totals > 0, totals, 1.0)[mdp.triple_node]


@lean_kernel
def _normalize(first_triple: Indices, weights: Floats, policy: Floats) -> None:
    for node in range(first_triple.size - 1):
        first, last = first_triple[node], first_triple[node + 1]
        total = 0.0
        for triple in range(first, last):
            policy[triple] = weights[triple] if weights[triple] > 0 else 0.0
            total += policy[triple]
        usable = 0 < total <= 1e308
        for triple in range(first, last):
            policy[triple] = policy[triple] / total if usable else 1 / (last - first)
