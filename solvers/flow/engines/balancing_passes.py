"""The compiled part of a step of `balancing`."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.problem import SMALLEST
from phistar.solvers.mdp.dynamic import send_on
from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Bools, Floats, Indices
from phistar.solvers.numerics.columns import row_mean
from phistar.solvers.numerics.compiled import lean_kernel
from phistar.solvers.numerics.lanes import quick_max

AVERAGED = 6  # the means remember about the latest sixth of the steps
_FOLLOWED = 0.2  # how far a step moves the episodes towards what the weighted nodes need
_LEAST_WEIGHT = 1e-5  # from which a forgotten node can come back in a few steps
_LARGEST_GAIN, _LARGEST_SHORTAGE = 1e4, 3.0  # cap what one step does to a split, and a weight
_FASTER, _SLOWER, _LEAST_STEP, _MOST_STEP = 1.1, 0.7, 0.02, 30.0  # Rprop's factors and range


class State(NamedTuple):
    demand: Floats  # by triple
    need: Floats  # by node: the sum of its demands
    pinned: Bools  # a pinned node plays its split as its policy, and has no price
    split: Floats  # by triple
    momentum: Floats
    mean_flow: Floats  # of one episode
    best_flow: Floats
    best_prices: Floats
    weight: Floats  # by node
    share: Floats  # of Σ λ·c
    step_size: Floats


class Scratch(NamedTuple):
    flow: Floats  # by triple; and later in the step, prices
    gain: Floats  # Q/V of the splits
    arrival: Floats  # by node; and later in the step, its reward
    value: Floats
    raised: Floats
    by_site: Floats
    raised_by_site: Floats


class Settings(NamedTuple):
    enough: float  # a flow that needs no more episodes ends the steps; negative unless pinned
    least_split: float
    adaptive: bool
    sharpness: int  # weights follow shortage to the power 2^sharpness
    pricing: bool  # whether to seek a better lower end


@lean_kernel
def take_steps(
    network: Network,
    state: State,
    scratch: Scratch,
    settings: Settings,
    least: Floats,
    steps: tuple[int, int],
    ends: tuple[float, float, float],
) -> tuple[float, float, float, float]:
    """From one number of steps to another. Prices come from the values `least`, maybe its own.

    `ends` are the lower, the episodes to try, and the upper. Returns the same, and Σ shares.
    """
    (lower, episodes, upper), paid = ends, 0.0
    flow, arrival = scratch.flow, scratch.arrival
    for done in range(steps[0], steps[1]):
        _forward_pass(network, state, episodes, flow, arrival, scratch.by_site)
        latest, mean = _average(
            state.demand, flow, state.mean_flow, min(1.0, AVERAGED / (done + 1))
        )
        if min(latest, mean) <= upper:
            upper = min(latest, mean)
            _copy(flow if latest <= mean else state.mean_flow, state.best_flow)
        if upper <= settings.enough:
            break
        needed, paid = _reweigh(
            state.need, arrival, state.weight, state.share, episodes, settings.sharpness
        )
        proved = _backward_pass(
            network, state.demand, state.split, scratch, least, settings.pricing
        )
        if lower < proved < np.inf:
            lower = proved
            _copy(flow, state.best_prices)
        _update_splits(
            network.first_triple, state, scratch.gain, settings.least_split, settings.adaptive
        )
        if settings.adaptive:
            episodes = min(max(lower, episodes * (needed / episodes) ** _FOLLOWED), upper)
        elif settings.enough < 0:
            episodes = lower * np.sqrt(min(upper / lower, 2.0))
    return lower, episodes, upper, paid


@lean_kernel
def _copy(source: Floats, into: Floats) -> None:
    for i in range(into.size):
        into[i] = source[i]


@lean_kernel
def _forward_pass(
    network: Network, state: State, episodes: float, flow: Floats, arrival: Floats, by_site: Floats
) -> None:
    """`share` becomes the episodes that each node needs."""
    first_node, site, first_triple, _, _, _, _, start = network
    demand, need, pinned, split = state.demand, state.need, state.pinned, state.split
    share = state.share
    for i in range(by_site.size):
        by_site[i] = 0.0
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
def _average(demand: Floats, flow: Floats, mean_flow: Floats, rate: float) -> tuple[float, float]:
    """Move the mean flow towards the latest; returns the episodes that the latest and it need."""
    latest = mean = 0.0
    for triple in range(flow.size):
        mean_flow[triple] = rate * flow[triple] + (1 - rate) * mean_flow[triple]
        wanted = demand[triple] > 0
        latest = quick_max(latest, demand[triple] / flow[triple] if wanted else 0.0)
        mean = quick_max(mean, demand[triple] / mean_flow[triple] if wanted else 0.0)
    return latest, mean


@lean_kernel
def _reweigh(
    need: Floats, arrival: Floats, weight: Floats, share: Floats, episodes: float, sharpness: int
) -> tuple[float, float]:
    """Returns the episodes that the nodes need on average by share, and the sum of the shares."""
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
        arrival[node] = share[node] / arrival[node]
        needed, total = needed + arrival[node] * need[node], total + share[node]
    return needed / total, total


@lean_kernel
def _backward_pass(
    network: Network, demand: Floats, split: Floats, scratch: Scratch, least: Floats, pricing: bool
) -> float:
    """The values of the splits. And `least` is raised until no action leads to more.

    Each action is priced at what it loses of those, which are then V*. Returns Σ λ·c / V*.
    """
    first_node, site, first_triple, first_row, first_outcome, successor, chance, start = network
    prices, gain, reward, value, raised, later, raised_later = scratch
    paid, most = 0.0, SMALLEST
    for i in range(later.size):
        later[i] = raised_later[i] = 0.0
    for h in range(first_node.size - 2, -1, -1):
        for node in range(first_node[h], first_node[h + 1]):
            row, own, mean, best = first_row[site[node]], reward[node], 0.0, 0.0
            for triple in range(first_triple[node], first_triple[node + 1]):
                first, last = first_outcome[row], first_outcome[row + 1]
                q = row_mean(successor, chance, first, last, later)
                if pricing:
                    onward = row_mean(successor, chance, first, last, raised_later)
                    prices[triple], best = onward, quick_max(best, onward)
                gain[triple] = own + q
                mean += split[triple] * (own + q)
                row += 1
            value[node], inverse = mean, 1 / (mean + SMALLEST)
            best = raised[node] = max(best, least[node])
            for triple in range(first_triple[node], first_triple[node + 1]):
                prices[triple] = best - prices[triple]
                gain[triple] = (gain[triple] + SMALLEST) * inverse
        for node in range(first_node[h], first_node[h + 1]):
            later[site[node]], raised_later[site[node]] = value[node], raised[node]
    for triple in range(demand.size if pricing else 0):
        paid += prices[triple] * demand[triple]
    for node in range(start.size):
        most += start[node] * raised[node]
    return paid / most


@lean_kernel
def _update_splits(
    first_triple: Indices, state: State, gain: Floats, least_split: float, adaptive: bool
) -> None:
    """Multiply each by about (Q/V)^step_size, with a momentum of 3/4, or 1/2 if `adaptive`."""
    pinned, split, momentum, step_size = state.pinned, state.split, state.momentum, state.step_size
    for node in range(step_size.size if adaptive else 0):
        onward = 0.0
        for triple in range(first_triple[node], first_triple[node + 1]):
            onward += split[triple] * (gain[triple] - 1) * momentum[triple]
        own = step_size[node] * (_FASTER if onward >= 0 else _SLOWER)
        own = step_size[node] = min(max(own, _LEAST_STEP), _MOST_STEP)
        for triple in range(first_triple[node], first_triple[node + 1]):
            ratio = gain[triple]
            stretched = 1 + own * abs(ratio - 1) / min(ratio, 1.0)
            gain[triple] = stretched if ratio > 1 else 1 / stretched
    for triple in range(split.size):
        root = np.sqrt(np.float32(momentum[triple]))  # single precision takes a third of the time
        step = min(max(gain[triple], 1 / _LARGEST_GAIN), _LARGEST_GAIN)
        momentum[triple] = step * root * (np.float32(1) if adaptive else np.sqrt(root))
    for node in range(step_size.size):
        if not pinned[node]:
            total = 0.0
            for triple in range(first_triple[node], first_triple[node + 1]):
                split[triple] = max(split[triple], least_split) * momentum[triple]
                total += split[triple]
            inverse = 1 / total
            for triple in range(first_triple[node], first_triple[node + 1]):
                split[triple] *= inverse
