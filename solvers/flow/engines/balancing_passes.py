"""The compiled parts of a step of `balancing`. An array by site is scratch space, all zeros."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.problem import SMALLEST
from phistar.solvers.mdp.dynamic import send_on
from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Bools, Floats, Indices
from phistar.solvers.numerics.columns import row_mean
from phistar.solvers.numerics.compiled import lean_kernel
from phistar.solvers.numerics.lanes import quick_max

_LEAST_WEIGHT = 1e-5  # from which a forgotten node can come back in a few steps
_LARGEST_GAIN, _LARGEST_SHORTAGE = 1e4, 3.0
_FASTER, _SLOWER, _LEAST_PACE, _MOST_PACE = 1.1, 0.7, 0.02, 30.0


class State(NamedTuple):
    demand: Floats  # by triple
    need: Floats  # by node: the sum of its demands
    pinned: Bools  # a pinned node plays its split as its policy, and has no price
    split: Floats  # by triple
    momentum: Floats
    flow: Floats  # of one episode
    prices: Floats
    arrival: Floats  # by node
    weight: Floats
    share: Floats  # of Σ λ·c
    pace: Floats


@lean_kernel
def flow_forward(network: Network, state: State, episodes: float, by_site: Floats) -> None:
    """Renew the flows. `share` becomes the episodes that each node needs."""
    first_node, site, first_triple, _, _, _, _, start = network
    demand, need, pinned, split, _, flow, _, arrival, _, share, _ = state
    for node in range(start.size):
        by_site[site[node]] = start[node]
    for h in range(first_node.size - 1):
        for node in range(first_node[h], first_node[h + 1]):
            mass = arrival[node] = max(by_site[site[node]], SMALLEST)
            by_site[site[node]] = 0.0
            share[node] = 0.0 if pinned[node] else need[node] / mass
            served = 0.0 if pinned[node] else 1 / max(episodes, share[node])
            surplus = max(mass - served * need[node], 0.0)
            for triple in range(first_triple[node], first_triple[node + 1]):
                flow[triple] = served * demand[triple] + surplus * split[triple]
        send_on(network, h, flow, by_site)


@lean_kernel
def average(demand: Floats, flow: Floats, mean_flow: Floats, rate: float) -> tuple[float, float]:
    """Move the mean flow towards the latest; returns the episodes that the latest and it need."""
    latest = mean = 0.0
    for triple in range(flow.size):
        mean_flow[triple] += rate * (flow[triple] - mean_flow[triple])
        wanted = demand[triple] > 0
        latest = quick_max(latest, demand[triple] / flow[triple] if wanted else 0.0)
        mean = quick_max(mean, demand[triple] / mean_flow[triple] if wanted else 0.0)
    return latest, mean


@lean_kernel
def reweigh(
    first_triple: Indices, state: State, episodes: float, sharpness: int
) -> tuple[float, float]:
    """Renew weights and prices, by shortage to the power 2^sharpness.

    Returns the episodes that the nodes need on average by share, and the sum of the shares.
    """
    _, need, _, _, _, _, prices, arrival, weight, share, _ = state
    worst = heaviest = SMALLEST
    for node in range(share.size):
        worst = quick_max(worst, share[node])
    for node in range(share.size):
        share[node] /= episodes if sharpness else worst
    for _ in range(sharpness):
        for node in range(share.size):
            share[node] = min(share[node] * share[node], _LARGEST_SHORTAGE)
    for node in range(share.size):
        weight[node] *= np.sqrt(np.sqrt(share[node]))
        heaviest = quick_max(heaviest, weight[node])
    needed, total = 0.0, SMALLEST
    for node in range(share.size):
        weight[node] = max(weight[node] / heaviest, _LEAST_WEIGHT)
        share[node] *= weight[node]  # the latest shortage counts extra, which damps oscillation
        needed, total = needed + share[node] / arrival[node] * need[node], total + share[node]
    for node in range(share.size):
        own = share[node] / arrival[node]
        for triple in range(first_triple[node], first_triple[node + 1]):
            prices[triple] = own
    return needed / total, total


@lean_kernel
def learn(
    first_triple: Indices,
    state: State,
    value: Floats,
    gain: Floats,
    least_split: float,
    paced: bool,
) -> None:
    """Multiply each split by about (Q/V)^pace, and by 3/4 of its last step, or 1/2 if `paced`."""
    _, _, pinned, split, momentum, _, _, _, _, _, pace = state
    for node in range(value.size):
        inverse, onward = 1 / (value[node] + SMALLEST), 0.0
        for triple in range(first_triple[node], first_triple[node + 1]):
            gain[triple] = (gain[triple] + SMALLEST) * inverse
        if paced:
            for triple in range(first_triple[node], first_triple[node + 1]):
                onward += split[triple] * (gain[triple] - 1) * momentum[triple]
            own = pace[node] * (_FASTER if onward >= 0 else _SLOWER)
            own = pace[node] = min(max(own, _LEAST_PACE), _MOST_PACE)
            for triple in range(first_triple[node], first_triple[node + 1]):
                ratio = gain[triple]
                stretched = 1 + own * abs(ratio - 1) / min(ratio, 1.0)
                gain[triple] = stretched if ratio > 1 else 1 / stretched
    for triple in range(split.size):
        root = np.sqrt(momentum[triple])
        step = min(max(gain[triple], 1 / _LARGEST_GAIN), _LARGEST_GAIN)
        momentum[triple] = step * root * (1.0 if paced else np.sqrt(root))
    for node in range(value.size):
        if not pinned[node]:
            total = 0.0
            for triple in range(first_triple[node], first_triple[node + 1]):
                split[triple] = max(split[triple], least_split) * momentum[triple]
                total += split[triple]
            inverse = 1 / total
            for triple in range(first_triple[node], first_triple[node + 1]):
                split[triple] *= inverse


@lean_kernel
def price(network: Network, demand: Floats, values: Floats, by_site: Floats, out: Floats) -> float:
    """Raise `values` until no action leads to more, and price each action at what it loses.

    The values are then V* of those prices. Returns Σ λ·c / V*.
    """
    first_node, site, first_triple, first_row, first_outcome, successor, chance, start = network
    paid, most = 0.0, SMALLEST
    for h in range(first_node.size - 2, -1, -1):
        for node in range(first_node[h], first_node[h + 1]):
            row, best = first_row[site[node]], values[node]
            for triple in range(first_triple[node], first_triple[node + 1]):
                first, last = first_outcome[row], first_outcome[row + 1]
                out[triple] = row_mean(successor, chance, first, last, by_site)
                best = max(best, out[triple])
                row += 1
            for triple in range(first_triple[node], first_triple[node + 1]):
                out[triple] = best - out[triple]
                paid += out[triple] * demand[triple]
            values[node] = best
        for node in range(first_node[h], first_node[h + 1]):
            by_site[site[node]] = values[node]
    for node in range(start.size):
        most += start[node] * values[node]
    return paid / most
