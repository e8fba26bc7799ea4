"""Reachability and visits as logarithms, which stay exact where a probability would underflow."""

import numpy as np

from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network
from phistar.solvers.mdp.policies import node_shares
from phistar.solvers.numerics.arrays import Bools, Floats, frozen
from phistar.solvers.numerics.compiled import kernel
from phistar.solvers.numerics.logs import LogRange, largest_finite, log

_SMALLEST_SAFE = 1e-300


def log_reachability(mdp: MDP) -> LogRange:
    """W by triple."""
    reach = mdp.reachability
    logs = np.log(reach.mantissa) + np.log(2) * reach.exponent
    return LogRange.around(logs[mdp.triple_node], reachability_error(mdp))


def reachability_error(mdp: MDP) -> float:
    """The relative error of W, which goes through logarithms where it is below 2^-600."""
    reach = mdp.reachability
    return mdp.rounding * (600 - int(reach.exponent.min()) if reach.underflows else 1)


def log_occupancy(mdp: MDP, policy: Floats) -> LogRange:
    """A policy's visits by triple, which are 0 only where it never goes."""
    network = mdp.network
    visits = occupancy(network, policy)
    factors = np.append(visits, network.start), policy, network.probability
    if np.prod([part.min(where=part > 0, initial=1.0) for part in factors]) > _SMALLEST_SAFE:
        return LogRange.around(log(visits), mdp.rounding)
    logs = forward_in_logs(network, frozen(log(policy), np.float64), False)
    return LogRange.around(logs, mdp.rounding * (1 + largest_finite(logs)))


def reached_by(mdp: MDP, allowed: Bools) -> Bools:
    """The triples that some policy of allowed actions visits."""
    return log_occupancy(mdp, node_shares(mdp, allowed.astype(np.float64))).high > -np.inf


@kernel
def forward_in_logs(network: Network, policy: Floats, best_path: bool) -> Floats:
    """By triple, the weight of all paths through it so far, or only that of the best."""
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    visits = np.empty(policy.size)
    arriving = np.full(first_row.size - 1, -np.inf)
    for node in range(network.start.size):
        arriving[site[node]] = np.log(network.start[node])
    for h in range(first_node.size - 1):
        for node in range(first_node[h], first_node[h + 1]):
            for triple in range(first_triple[node], first_triple[node + 1]):
                visits[triple] = arriving[site[node]] + policy[triple]
            arriving[site[node]] = -np.inf
        for node in range(first_node[h], first_node[h + 1]):
            row = first_row[site[node]]
            for triple in range(first_triple[node], first_triple[node + 1]):
                if visits[triple] > -np.inf:
                    for k in range(first_outcome[row], first_outcome[row + 1]):
                        term, had = visits[triple] + np.log(probability[k]), arriving[successor[k]]
                        total = max(had, term) if best_path else np.logaddexp(had, term)
                        arriving[successor[k]] = total
                row += 1
    return visits
