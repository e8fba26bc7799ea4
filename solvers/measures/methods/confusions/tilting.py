"""Rows that shift their triples' values by given amounts, with the least divergence.

To raise the mean of V from p·V to m, take p' = p/(1 − λ·z), z = (V − m)/(max V − m), with the λ in
[0, 1] that makes the mean of z zero. Where none does, the rest goes to the best state.
"""

import numpy as np

from phistar.solvers.mdp.dynamic import row_mean
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.measures.methods.confusions.contrast import Rows
from phistar.solvers.measures.methods.confusions.shifts import Ground
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import kernel

_MOST_OF_ROOM = 0.999
_STEEPEST = 0.999
_ACCURACY = 1e-4


@kernel
def tilted_rows(ground: Ground, shift: Floats, scale: float) -> Rows:
    """Backwards, so that each row is tilted by the changed MDP's own values."""
    network, ending, may_end, rewards, _, _ = ground
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    room = 0
    for node in range(site.size):
        for x in range(first_triple[node], first_triple[node + 1]):
            row = first_row[site[node]] + x - first_triple[node]
            # A row may gain the end, and one more state.
            room += (
                int(np.int64(first_outcome[row + 1] - first_outcome[row])) + 2 if shift[x] else 0
            )
    triples, nodes, chances = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    later, node_at = np.zeros(first_row.size - 1), np.zeros(first_row.size - 1, np.int64)
    value, z = np.empty(site.size + 1), np.empty(first_row.size + 1)
    value[ENDS] = 0.0
    at, best, worst = room, ENDS, ENDS
    for h in range(first_node.size - 2 if room else -1, -1, -1):
        for node in range(np.int64(first_node[h + 1]) - 1, np.int64(first_node[h]) - 1, -1):
            begin, top = np.int64(first_triple[node]), -np.inf
            for x in range(np.int64(first_triple[node + 1]) - 1, begin - 1, -1):
                row = first_row[site[node]] + x - begin
                low, high = first_outcome[row], first_outcome[row + 1]
                mean = row_mean(successor, probability, low, high, later)
                extreme = best if shift[x] > 0 else worst
                share = min(scale * shift[x] / (value[extreme] - mean), _MOST_OF_ROOM)
                if share > 0 and abs(value[extreme] - mean) > 1e-9 * abs(mean):
                    mean += share * (value[extreme] - mean)
                    stop = at
                    if ending[row] > 0:
                        at -= 1
                        nodes[at], chances[at] = ENDS, ending[row]
                    for k in range(np.int64(high) - 1, np.int64(low) - 1, -1):
                        at -= 1
                        nodes[at], chances[at] = node_at[successor[k]], probability[k]
                    own = at - 1  # where the extreme state is, or will be
                    for k in range(at, stop):
                        z[k - at] = (value[nodes[k]] - mean) / (value[extreme] - mean)
                        own = k if nodes[k] == extreme else own
                    rest = _tilt(chances, at, stop, z)
                    if rest > 0:
                        if own < at:
                            at -= 1
                            nodes[at], chances[at] = extreme, 0.0
                        chances[own] += rest
                    total = 0.0
                    for k in range(at, stop):
                        total += chances[k]
                    for k in range(at, stop):
                        triples[k], chances[k] = x, chances[k] / total
                top = max(top, rewards[x] + mean)
            value[node] = top
        best = worst = ENDS if may_end else int(np.int64(first_node[h]))
        for node in range(np.int64(first_node[h]), np.int64(first_node[h + 1])):
            later[site[node]], node_at[site[node]] = value[node], node
            best = node if value[node] > value[best] else best
            worst = node if value[node] < value[worst] else worst
    return Rows(triples[at:], nodes[at:], chances[at:])


@kernel
def _tilt(chances: Floats, begin: int, stop: int, z: Floats) -> float:
    """Divide the chances by 1 − λ·z. Returns the mass that the extreme state must add."""
    tilt, low, high, wanted = 0.0, 0.0, np.inf, 0.0
    for step in range(30):
        mean = slope = 0.0
        for k in range(begin, stop):
            ratio = z[k - begin] / (1 - tilt * z[k - begin])
            mean += chances[k] * ratio
            slope += chances[k] * ratio * ratio
        wanted = wanted or -_ACCURACY * mean
        if abs(mean) <= wanted or (mean < 0 and tilt == _STEEPEST) or step == 29:
            break
        low, high = (tilt, high) if mean < 0 else (low, tilt)
        tilt = min(tilt - mean / slope, _STEEPEST)
        tilt = tilt if low < tilt < high else (low + high) / 2
    for k in range(begin, stop):
        chances[k] /= 1 - tilt * z[k - begin]
    return -mean if tilt == _STEEPEST else 0.0
