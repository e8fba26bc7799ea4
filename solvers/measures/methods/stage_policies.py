"""The deterministic policies that are best for rewards on the last stage, a vector lane each.

Saved proofs name their policies by these rewards, so the rule for ties must never change.
"""

import numpy as np

from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Floats, Indices
from phistar.solvers.numerics.compiled import kernel, lean_kernel
from phistar.solvers.numerics.lanes import (
    TILE,
    add_scaled,
    added_up,
    either,
    exceeds,
    larger,
    load_tile,
    store,
)

_TIE = 1e-12  # relative; far above rounding, so that every machine takes the same action


@kernel
def play_best(
    network: Network, reach: Floats, wishes: Floats, episodes: Floats, flow: Floats
) -> Floats:
    """For up to `TILE` rows of wishes, play these episodes of the best policy for wish/W.

    Adds their visits to `flow`, before the last stage. Returns each one's to that stage's nodes.
    """
    first_node, first_triple = network.first_node, network.first_triple
    widest = actions = 0
    for h in range(first_node.size - 1):
        widest = max(widest, first_node[h + 1] - np.int64(first_node[h]))
    for node in range(network.site.size):
        actions = max(actions, first_triple[node + 1] - np.int64(first_triple[node]))
    # Two stages take turns in `by_node`, after a vector of zeros.
    by_node, by_action = np.zeros((1 + 2 * widest) * TILE), np.zeros(actions * TILE)
    slot, taken = np.zeros(network.first_row.size, np.uint32), np.empty(flow.size, np.uint32)
    last = _place(network, first_node.size - 2, widest, slot)
    for i in range(reach.size):
        for lane in range(episodes.size):
            by_node[(last + i) * TILE + lane] = wishes[lane, i] / reach[i]
    _choose(network, widest, slot, by_node, by_action, taken)
    for node in range(network.start.size):
        for lane in range(TILE):
            played = episodes[lane] if lane < episodes.size else 0.0
            by_node[(1 + node) * TILE + lane] = network.start[node] * played
    _send(network, widest, slot, by_node, taken, flow)
    arrivals = np.empty(wishes.shape)
    for i in range(reach.size):
        for lane in range(episodes.size):
            arrivals[lane, i] = by_node[(last + i) * TILE + lane]
    return arrivals


@lean_kernel
def _place(network: Network, h: int, widest: int, slot: Indices) -> int:
    """Give the sites of stage h their slots, and return the first."""
    first, begin = 1 + widest * (h & 1), network.first_node[h]
    for node in range(begin, network.first_node[h + 1]):
        slot[network.site[node]] = (first + node - begin) * TILE
    return first


@lean_kernel
def _choose(
    network: Network, widest: int, slot: Indices, value: Floats, q: Floats, taken: Indices
) -> None:
    """`taken` marks, by triple, the lanes for which it is the first to tie with the best."""
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    zeros = load_tile(value, 0)
    for h in range(first_node.size - 3, -1, -1):
        _place(network, h + 1, widest, slot)
        for node in range(first_node[h], first_node[h + 1]):
            first, row, best = first_triple[node], first_row[site[node]], zeros
            actions = np.int64(first_triple[node + 1]) - first
            for a in range(actions):
                total = zeros
                for k in range(first_outcome[row + a], first_outcome[row + a + 1]):
                    total = add_scaled(total, probability[k], load_tile(value, slot[successor[k]]))
                store(q, a * TILE, total)
                best = larger(total, best)
            store(value, (1 + widest * (h & 1) + node - first_node[h]) * TILE, best)
            least, left = add_scaled(zeros, 1 - _TIE, best), np.uint32(2**TILE - 1)
            for a in range(actions):
                taken[first + a] = left & ~exceeds(least, load_tile(q, a * TILE))
                left ^= taken[first + a]


@lean_kernel
def _send(
    network: Network, widest: int, slot: Indices, mass: Floats, taken: Indices, flow: Floats
) -> None:
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    zeros = load_tile(mass, 0)
    for h in range(first_node.size - 2):
        following = _place(network, h + 1, widest, slot)
        for i in range(first_node[h + 2] - np.int64(first_node[h + 1])):
            store(mass, (following + i) * TILE, zeros)
        for node in range(first_node[h], first_node[h + 1]):
            own, row = 1 + widest * (h & 1) + node - first_node[h], first_row[site[node]]
            for triple in range(first_triple[node], first_triple[node + 1]):
                if taken[triple]:
                    sent = either(taken[triple], load_tile(mass, own * TILE), zeros)
                    flow[triple] += added_up(sent)
                    for k in range(first_outcome[row], first_outcome[row + 1]):
                        at = slot[successor[k]]
                        store(mass, at, add_scaled(load_tile(mass, at), probability[k], sent))
                row += 1
