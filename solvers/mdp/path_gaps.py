"""How cheap the episodes that arrive at a node can be.

With G the sum of an episode's gaps on its way to node s, V(r) = max_π E[(r − G)⁺; it arrives at s].
So if any policy arrives with probability x, those episodes spend at least r·x − V(r) of its gap.
V is convex in r, so a backward pass that interpolates it between a few levels of r bounds it from
above, and adds only non-negative terms.
"""

import numpy as np

from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Floats, Ints, frozen
from phistar.solvers.numerics.compiled import kernel
from phistar.solvers.numerics.lanes import LANES, add_scaled, larger, load, store

LEVELS = 6


def arrival_surplus(network: Network, gaps: Floats, step: float, nodes: Ints) -> Floats:
    """Rows of V(k·step)/step, k = 1..LEVELS, for up to `LANES` nodes of the last stage."""
    surplus = np.zeros((LEVELS, LANES))
    widest, gaps = int(np.diff(network.first_node).max()), frozen(gaps, np.float64)
    _recur(network, widest, gaps, step, frozen(nodes, np.int64), surplus.reshape(-1))
    return surplus[:, : len(nodes)]


@kernel
def _recur(
    network: Network, widest: int, gaps: Floats, step: float, goals: Ints, surplus: Floats
) -> None:
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    # Each site that can reach the nodes has a slot of LEVELS vectors. Slot 0 holds zeros.
    later, now = np.zeros((widest + 1) * LEVELS * LANES), np.zeros((widest + 1) * LEVELS * LANES)
    slot, new_slot = np.zeros(first_row.size - 1, np.uint32), np.zeros(widest, np.uint32)
    for lane in range(goals.size):
        slot[site[goals[lane]]] = (1 + lane) * LEVELS
        for level in range(LEVELS):
            later[((1 + lane) * LEVELS + level) * LANES + lane] = 1 + level
    for h in range(first_node.size - 3, -1, -1):
        used = 0
        for i, node in enumerate(range(first_node[h], first_node[h + 1])):
            new_slot[i], row = 0, first_row[site[node]]
            for triple in range(first_triple[node], first_triple[node + 1]):
                begin, end, drop = first_outcome[row], first_outcome[row + 1], gaps[triple] / step
                row += 1
                while begin < end and slot[successor[begin]] == 0:
                    begin += 1
                if begin == end or drop >= LEVELS:
                    continue
                if new_slot[i] == 0:
                    new_slot[i] = used = used + LEVELS
                    for level in range(LEVELS):
                        store(now, used + level, load(later, 0))
                whole = np.int64(drop)
                below = load(later, 0)
                for level in range(LEVELS - whole):
                    mean = load(later, 0)
                    for k in range(begin, end):
                        at = slot[successor[k]] + level
                        mean = add_scaled(mean, probability[k], load(later, at))
                    value, at = add_scaled(below, 1 + whole - drop, mean), used + level + whole
                    store(now, at, larger(value, load(now, at)))
                    below = add_scaled(load(later, 0), drop - whole, mean)
        for node in range(first_node[h + 1], first_node[h + 2]):
            slot[site[node]] = 0
        for i, node in enumerate(range(first_node[h], first_node[h + 1])):
            slot[site[node]] = new_slot[i]
        later, now = now, later
    for node in range(network.start.size):
        for level in range(LEVELS):
            at = slot[site[node]] + level
            total = add_scaled(load(surplus, level), network.start[node], load(later, at))
            store(surplus, level, total)
