"""Dynamic programming on a network. Rewards, policies and occupancies are arrays by live triple."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Floats, frozen
from phistar.solvers.numerics.columns import row_mean as row_mean
from phistar.solvers.numerics.columns import row_spread as row_spread
from phistar.solvers.numerics.compiled import inlined, kernel, lean_kernel

_NO_POLICY = frozen(np.empty(0), np.float64)


class Deviations(NamedTuple):
    """By triple, of the next value from a centre. An episode that has ended is worth 0."""

    mean: Floats
    mean_size: Floats
    mean_square: Floats
    largest: Floats


def optimal_values(network: Network, reward: Floats) -> tuple[Floats, Floats]:
    """V* by node and Q* by triple."""
    return backward_pass(network, frozen(reward, np.float64), _NO_POLICY)


def policy_values(network: Network, reward: Floats, policy: Floats) -> tuple[Floats, Floats]:
    """V by node and Q by triple, for a policy given as the probability of each triple's action."""
    return backward_pass(network, frozen(reward, np.float64), frozen(policy, np.float64))


def start_value(network: Network, values: Floats) -> float:
    """The mean of values by node over the start distribution."""
    return float(network.start.dot(values[: network.start.size]))


def occupancy(network: Network, policy: Floats) -> Floats:
    """The probability that an episode of `policy` passes through each triple."""
    return forward_pass(network, frozen(policy, np.float64))


@kernel
def backward_pass(network: Network, reward: Floats, policy: Floats) -> tuple[Floats, Floats]:
    """V and Q of `policy`, or the optimal ones if it is empty."""
    value, q = np.empty(network.site.size), np.empty(reward.size)
    _write_values(network, reward, policy, value, q, np.zeros(network.first_row.size))
    return value, q


@kernel
def forward_pass(network: Network, policy: Floats) -> Floats:
    visits = np.empty(policy.size)
    _write_visits(network, policy, visits, np.zeros(network.first_row.size))
    return visits


@lean_kernel
def _write_values(
    network: Network, reward: Floats, policy: Floats, value: Floats, q: Floats, later: Floats
) -> None:
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    for h in range(first_node.size - 2, -1, -1):
        for node in range(first_node[h], first_node[h + 1]):
            row = first_row[site[node]]
            best, mean = -np.inf, 0.0
            for triple in range(first_triple[node], first_triple[node + 1]):
                first, last = first_outcome[row], first_outcome[row + 1]
                total = reward[triple] + row_mean(successor, probability, first, last, later)
                q[triple] = total
                if policy.size:
                    mean += policy[triple] * total
                else:
                    best = max(best, total)
                row += 1
            value[node] = mean if policy.size else best
        for node in range(first_node[h], first_node[h + 1]):
            later[site[node]] = value[node]


@lean_kernel
def _write_visits(network: Network, policy: Floats, visits: Floats, arriving: Floats) -> None:
    first_node, site, first_triple, _, _, _, _, start = network
    for node in range(start.size):
        arriving[site[node]] = start[node]
    for h in range(first_node.size - 1):
        for node in range(first_node[h], first_node[h + 1]):
            mass = arriving[site[node]]
            arriving[site[node]] = 0.0
            for triple in range(first_triple[node], first_triple[node + 1]):
                visits[triple] = mass * policy[triple]
        send_on(network, h, visits, arriving)


@inlined
def send_on(network: Network, h: int, flow: Floats, arriving: Floats) -> None:
    """Add what the flow through the triples of stage h brings to each site."""
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    for node in range(first_node[h], first_node[h + 1]):
        row = first_row[site[node]]
        for triple in range(first_triple[node], first_triple[node + 1]):
            first, last = first_outcome[row], first_outcome[row + 1]
            row_spread(successor, probability, first, last, flow[triple], arriving)
            row += 1


def deviations(network: Network, ending: Floats, values: Floats, centre: Floats) -> Deviations:
    """`ending` is by row, `values` by node, and `centre` by triple."""
    return _deviations(network, ending, frozen(values, np.float64), frozen(centre, np.float64))


@kernel
def _deviations(network: Network, ending: Floats, values: Floats, centre: Floats) -> Deviations:
    first_node, site, first_triple, first_row, first_outcome, successor, chance, _ = network
    later, found = np.zeros(first_row.size - 1), np.empty((4, centre.size))
    for h in range(first_node.size - 2, -1, -1):
        goes_on = h < first_node.size - 2
        for node in range(first_node[h], first_node[h + 1]):
            row = first_row[site[node]]
            for x in range(first_triple[node], first_triple[node + 1]):
                ended, off = ending[row] if goes_on else 1.0, -centre[x]
                mean, size, square = ended * off, ended * abs(off), ended * off * off
                largest = abs(off) if ended else 0.0
                for k in range(first_outcome[row], first_outcome[row + goes_on]):
                    off = later[successor[k]] - centre[x]
                    mean, size = mean + chance[k] * off, size + chance[k] * abs(off)
                    square, largest = square + chance[k] * off * off, max(largest, abs(off))
                found[0, x], found[1, x], found[2, x], found[3, x] = mean, size, square, largest
                row += 1
        for node in range(first_node[h], first_node[h + 1]):
            later[site[node]] = values[node]
    return Deviations(found[0], found[1], found[2], found[3])
