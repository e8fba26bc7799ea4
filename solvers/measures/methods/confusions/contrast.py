"""One backward pass over two changed MDPs: their conflict, and how far each is from the MDP.

The conflict is the least expected cost (1−t)·Δ¹ + t·Δ² under the kernel min(p¹, p²).

Rounding: the computed values are exact for rewards that are off by u·(Δ + 3·max|V|) at a triple,
where u is one stage's rounding. Summed over an episode, that is what the conflict gives away.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.dynamic import row_mean
from phistar.solvers.mdp.network import Network
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.numerics.arrays import Floats, Indices, Ints
from phistar.solvers.numerics.compiled import inlined, kernel
from phistar.solvers.numerics.machine import ROUNDOFF

_UNDERFLOW = 1e-300  # more than a whole pass can lose by underflow
_SUBNORMAL = 1e-310  # more than one probability can gain by it
_SERIES, _TERMS = 0.05, 12  # up to this |z|, so many terms give z − log(1 + z) in full


class Rows(NamedTuple):
    """Outcomes that replace the whole row of each triple named. A row is divided by its sum."""

    triple: Ints  # never decreasing
    successor: Ints  # a node of the next stage, or ENDS
    probability: Floats


NO_ROWS = Rows(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


class Variant(NamedTuple):
    """An MDP that differs from a network's own."""

    rewards: Floats  # by triple
    rows: Rows


class Contrast(NamedTuple):
    conflict: float  # rounded down
    divergence: Floats  # by triple, rounded up: KL(p ‖ p¹), KL(p ‖ p²) and 1 − Σ min(p, p¹, p²)
    q: Floats  # Q* by triple of each side, and then the conflict that follows


@kernel
def contrast(
    network: Network,
    ending: Floats,
    first: Variant,
    second: Variant,
    mix: float,
    rounding: float,
    largest: float,
) -> Contrast:
    """`rounding` is that of a pass over any of the MDPs. If the last rewards stand for later
    stages, `largest` is the largest |V| that went into them."""
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    end = first_row.size - 1  # the slot, after the sites, of an episode that has ended
    # Rows 0 and 1 are of the two MDPs. Row 2 is the conflict, or in `chance` the MDP itself.
    later, chance = np.zeros((3, end + 1)), np.zeros((3, end + 1))
    value, q = np.empty((3, site.size)), np.empty((3, first.rewards.size))
    divergence = np.zeros((3, first.rewards.size))
    slots = np.empty(3 * (end + 1), np.int64)
    in_a_row = rounding / (first_node.size - 1)  # bounds the error of one stage's probabilities
    # Views are made here, as in the loop each would count a reference.
    (rewards1, rows1), (rewards2, rows2), chance1, chance2 = first, second, chance[0], chance[1]
    later1, later2, later_conflict = later[0], later[1], later[2]
    left1, left2 = rows1.triple.size, rows2.triple.size
    for h in range(first_node.size - 2, -1, -1):
        for node in range(np.int64(first_node[h + 1]) - 1, np.int64(first_node[h]) - 1, -1):
            begin, stop = np.int64(first_triple[node]), np.int64(first_triple[node + 1])
            best1 = best2 = -np.inf
            for x in range(stop - 1, begin - 1, -1):
                row = first_row[site[node]] + x - begin
                low, high = first_outcome[row], first_outcome[row + 1]
                rest1, listed = _take(rows1, left1, x, site, chance1, slots, 0)
                rest2, listed = _take(rows2, left2, x, site, chance2, slots, listed)
                mean1 = mean2 = shared = 0.0
                if listed == 0:
                    mean1 = row_mean(successor, probability, low, high, later1)
                    mean2 = row_mean(successor, probability, low, high, later2)
                    shared = row_mean(successor, probability, low, high, later_conflict)
                else:
                    for k in range(low, high):
                        chance[2, successor[k]], slots[listed] = probability[k], successor[k]
                        listed += 1
                    chance[2, end], slots[listed] = ending[row], end
                    for i in range(listed + 1):
                        slot = slots[i]
                        own = chance[2, slot]
                        one = chance[0, slot] if rest1 < left1 else own
                        two = chance[1, slot] if rest2 < left2 else own
                        chance[0, slot] = chance[1, slot] = chance[2, slot] = 0.0
                        mean1 += one * later[0, slot]
                        mean2 += two * later[1, slot]
                        shared += min(one, two) * later[2, slot]
                        divergence[2, x] += own * (1 + 4 * rounding) - min(own, min(one, two))
                        if rest1 < left1:
                            divergence[0, x] += _divergence_term(own, one, in_a_row)
                        if rest2 < left2:
                            divergence[1, x] += _divergence_term(own, two, in_a_row)
                left1, left2 = rest1, rest2
                q[0, x], q[1, x], q[2, x] = rewards1[x] + mean1, rewards2[x] + mean2, shared
                best1, best2 = max(best1, q[0, x]), max(best2, q[1, x])
            least = np.inf
            for x in range(begin, stop):
                regret = (1 - mix) * (best1 - q[0, x]) + mix * (best2 - q[1, x])
                least = min(least, regret + q[2, x])
            value[0, node], value[1, node], value[2, node] = best1, best2, least
            largest = max(largest, max(abs(best1), abs(best2)))
        for node in range(first_node[h], first_node[h + 1]):
            for i in range(3):
                later[i, site[node]] = value[i, node]
    conflict = 0.0
    for node in range(network.start.size):
        conflict += network.start[node] * value[2, node]
    conflict = conflict * (1 - 4 * rounding) - 12 * rounding * largest - _UNDERFLOW
    return Contrast(conflict, divergence, q)


@inlined
def _take(
    rows: Rows, left: int, triple: int, site: Indices, chance: Floats, slots: Ints, listed: int
) -> tuple[int, int]:
    """Spread the triple's row, if it is the last of those left, and list the slots it uses."""
    rest, total = left, 0.0
    while rest > 0 and rows.triple[rest - 1] == triple:
        rest -= 1
        total += rows.probability[rest]
    for k in range(rest, left):
        slot = chance.size - 1 if rows.successor[k] == ENDS else np.int64(site[rows.successor[k]])
        if chance[slot] == 0 and rows.probability[k] / total > 0:
            slots[listed] = slot
            listed += 1
        chance[slot] += rows.probability[k] / total
    return rest, listed


@inlined
def _divergence_term(own: float, changed: float, rounding: float) -> float:
    """p·log(p/p') − p + p', rounded up. It is never negative, and adds up to KL over a row.

    Both p and p' may be off by the relative error `rounding`.
    """
    if own == 0:
        return changed * (1 + 4 * rounding)
    change = changed - own
    z = change / own
    if abs(z) < _SERIES:  # where the logarithm's absolute error would swamp z − log(1 + z)
        series = 0.0
        for power in range(_TERMS + 1, 1, -1):
            series = 1 / power - z * series
        term, log = change * z * series, z
    else:
        log = min(np.log(max(changed - _SUBNORMAL, 0.0) / own), 700.0)
        term = change - own * log + 4 * ROUNDOFF * (own + changed)
    return float(term + 2 * rounding * (abs(change) + own * (abs(log) + 2 * rounding)))
