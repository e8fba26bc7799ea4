"""Best responses to gain − price·cost, for many problems in one pass, a vector lane each."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Floats, Indices, Ints, frozen, lengths
from phistar.solvers.numerics.compiled import kernel, lean_kernel
from phistar.solvers.numerics.lanes import LANES, add_scaled, either, exceeds, larger, load, store

_ZEROS, _ONES, _LOWEST, _MINUS_PRICES, _SPARE = range(5)  # the vectors of a block's `fixed`


class Responses(NamedTuple):
    """Of the deterministic policy that is best for each problem."""

    gain: Floats
    cost: Floats  # up to and including the problem's stage
    visits: Floats  # to the rewarded triples, if asked for


def respond(
    network: Network,
    cost: Floats,
    first: Ints,
    rewards: Floats,
    prices: Floats,
    *,
    with_visits: bool = False,
) -> Responses:
    """Maximise gain − price·cost, where problem k pays rewards[k] on the triples from first[k].

    Those lie in one stage, the same for all if `with_visits`. A triple of infinite cost is
    forbidden. A node with no forbidden triple must have one of cost 0. Problems that follow each
    other share a pass, which skips the nodes that can reach none of their triples.
    """
    count, width = rewards.shape
    found = Responses(np.zeros(count), np.zeros(count), np.zeros((count, width * with_visits)))
    cost, rewards, prices = (frozen(values, np.float64) for values in (cost, rewards, prices))
    widest = int(lengths(network.first_node).max())
    _respond(network, widest, frozen(first, np.int64), cost, rewards, prices, *found)
    return found


@kernel
def _respond(
    network: Network,
    widest: int,
    first: Ints,
    cost: Floats,
    rewards: Floats,
    prices: Floats,
    gain: Floats,
    spent: Floats,
    visits: Floats,
) -> None:
    first_node, site, first_triple, first_row, _, _, _, start = network
    later, now = np.zeros((widest + 1) * 2 * LANES), np.zeros((widest + 1) * 2 * LANES)
    slot, new_slot = np.zeros(first_row.size - 1, np.uint32), np.zeros(widest, np.uint32)
    taken = np.zeros(first_triple[-1], np.uint32)
    fixed = np.zeros((_SPARE + 1) * LANES)
    for begin in range(0, first.size, LANES):
        end = min(begin + LANES, first.size)
        lowest = highest = first[begin]
        for lane in range(LANES):
            problem = min(begin + lane, end - 1)
            lowest, highest = min(lowest, first[problem]), max(highest, first[problem])
            fixed[_ONES * LANES + lane], fixed[_LOWEST * LANES + lane] = 1.0, -np.inf
            fixed[_MINUS_PRICES * LANES + lane] = -prices[problem]
        top = 0
        while first_triple[first_node[top + 1]] <= highest:
            top += 1
        block = first[begin:end], lowest, highest, rewards[begin:end], fixed
        for h in range(top, -1, -1):
            _step_back(network, h, cost, *block, slot, new_slot, later, now, taken)
            later, now = now, later
        for node in range(start.size):
            at = np.int64(slot[site[node]]) * 2 * LANES
            for lane in range(end - begin if at else 0):
                value, own = later[at + lane], later[at + LANES + lane]
                gain[begin + lane] += start[node] * max(value + prices[begin + lane] * own, 0.0)
                spent[begin + lane] += start[node] * own
            slot[site[node]] = 0
        if visits.size:
            _follow(network, top, taken, lowest, fixed, slot, now, later, visits[begin:end])


@lean_kernel
def _step_back(
    network: Network,
    h: int,
    cost: Floats,
    first: Ints,
    lowest: int,
    highest: int,
    rewards: Floats,
    fixed: Floats,
    slot: Indices,
    new_slot: Indices,
    later: Floats,
    now: Floats,
    taken: Indices,
) -> None:
    """One stage. A site's slot holds its values, then its costs; slot 0 holds zeros.

    `taken` marks, by triple, the lanes that choose it.
    """
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    width, used = rewards.shape[1], 0
    for node in range(first_node[h], first_node[h + 1]):
        begin, end, row = first_triple[node], first_triple[node + 1], first_row[site[node]]
        paid = False
        for lane in range(first.size if end > lowest and begin < highest + width else 0):
            paid |= end > first[lane] and begin < first[lane] + width
        matters = paid
        k, last = first_outcome[row], first_outcome[row + end - begin]
        while k < last and not matters:
            matters = slot[successor[k]] > 0
            k += 1
        k = begin
        while k < end and not matters:
            matters = cost[k] == np.inf
            k += 1
        used += matters
        new_slot[node - first_node[h]] = used * matters
        if not matters:
            continue
        best = load(fixed, _LOWEST)
        for triple in range(begin, end):
            value = load(fixed, _ZEROS)
            if paid:
                for lane in range(first.size):
                    at = triple - first[lane]
                    fixed[_SPARE * LANES + lane] = rewards[lane, at] if 0 <= at < width else 0.0
                value = load(fixed, _SPARE)
            value = add_scaled(value, cost[triple], load(fixed, _MINUS_PRICES))
            for k in range(first_outcome[row], first_outcome[row + 1]):
                value = add_scaled(value, probability[k], load(later, 2 * slot[successor[k]]))
            taken[triple] = exceeds(value, best)
            best = larger(value, best)
            row += 1
        store(now, 2 * used, best)
        # The last triple that beat the earlier ones is a lane's choice. Most are no lane's.
        decided = np.uint32(0)
        for triple in range(np.int64(end) - 1, np.int64(begin) - 1, -1):
            row -= 1
            taken[triple] &= ~decided
            if taken[triple]:
                spent = add_scaled(load(fixed, _ZEROS), cost[triple], load(fixed, _ONES))
                for k in range(first_outcome[row], first_outcome[row + 1]):
                    following = load(later, 2 * slot[successor[k]] + 1)
                    spent = add_scaled(spent, probability[k], following)
                if decided:
                    spent = either(taken[triple], spent, load(now, 2 * used + 1))
                store(now, 2 * used + 1, spent)
                decided |= taken[triple]
    for node in range(first_node[h + 1], first_node[min(h + 2, first_node.size - 1)]):
        slot[site[node]] = 0
    for node in range(first_node[h], first_node[h + 1]):
        slot[site[node]] = new_slot[node - first_node[h]]


@lean_kernel
def _follow(
    network: Network,
    top: int,
    taken: Indices,
    first: int,
    fixed: Floats,
    slot: Indices,
    mass: Floats,
    arriving: Floats,
    visits: Floats,
) -> None:
    """Each lane's visits to the triples from `first`, which are of stage `top`."""
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    zeros = load(fixed, _ZEROS)
    # The slot of the i-th node of a stage is 2 + i, which keeps the backward pass's zeros.
    for node in range(network.start.size):
        store(mass, 2 + node, add_scaled(zeros, network.start[node], load(fixed, _ONES)))
    for h in range(top + 1):
        following = range(first_node[h + 1], first_node[min(h + 2, top + 1)])
        for i, node in enumerate(following):
            slot[site[node]] = 2 + i
            store(arriving, 2 + i, zeros)
        for i, node in enumerate(range(first_node[h], first_node[h + 1])):
            present = exceeds(load(mass, 2 + i), zeros)
            for triple in range(np.int64(first_triple[node]), np.int64(first_triple[node + 1])):
                taking = present & taken[triple]
                if taking and h < top:
                    flow = load(mass, 2 + i)
                    if taking != present:
                        flow = either(taking, flow, zeros)
                    row = first_row[site[node]] + triple - first_triple[node]
                    for k in range(first_outcome[row], first_outcome[row + 1]):
                        at = slot[successor[k]]
                        store(arriving, at, add_scaled(load(arriving, at), probability[k], flow))
                elif taking and 0 <= triple - first < visits.shape[1]:
                    for lane in range(visits.shape[0]):
                        if taking >> lane & 1:
                            visits[lane, triple - first] = mass[(2 + i) * LANES + lane]
        for node in following:
            slot[site[node]] = 0
        mass, arriving = arriving, mass
