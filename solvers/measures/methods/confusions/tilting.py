"""Rows that shift their triples' values by given amounts, with the least divergence.

To raise the mean of V from p·V to m, take p' = p/(1 − λ·z), z = (V − m)/(max V − m), with the λ in
[0, 1] that makes the mean of z zero. Where none does, the rest goes to the best state.
"""

import numpy as np

from phistar.solvers.mdp.dynamic import row_mean
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.measures.methods.confusions.contrast import Rows
from phistar.solvers.measures.methods.confusions.shifts import FLAT, BaseMDP
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import kernel

_MOST_OF_RANGE = 0.999  # that a shift fills, so that KL stays finite
_STEEPEST = 0.999  # λ
_ACCURACY = 1e-4  # relative, of the shift


@kernel
def tilted_rows(base: BaseMDP, shift: Floats, scale: float) -> Rows:
    """Backwards, so that each row is tilted by the changed MDP's own values, unless pooled."""
    network, ending, rewards, _, _, known_support, may_end, may_enter, pooled_values = base
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    entries = 0
    for node in range(site.size):
        for x in range(first_triple[node], first_triple[node + 1]):
            row = first_row[site[node]] + x - first_triple[node]
            # A row may gain the end, and one more state.
            if shift[x]:
                entries += int(np.int64(first_outcome[row + 1] - first_outcome[row])) + 2
    triples, nodes = np.empty(entries, np.int64), np.empty(entries, np.int64)
    chances = np.empty(entries)
    later, node_at = np.zeros(first_row.size - 1), np.zeros(first_row.size - 1, np.int64)
    value, z = np.empty(site.size + 1), np.empty(first_row.size + 1)
    value[ENDS] = 0.0
    at, best, worst = entries, ENDS, ENDS
    last = first_node.size - 2
    for h in range(last if entries else -1, -1, -1):
        for node in range(np.int64(first_node[h + 1]) - 1, np.int64(first_node[h]) - 1, -1):
            begin, top = np.int64(first_triple[node]), -np.inf
            for x in range(np.int64(first_triple[node + 1]) - 1, begin - 1, -1):
                row = first_row[site[node]] + x - begin
                low, high = first_outcome[row], first_outcome[row + 1]
                mean = row_mean(successor, probability, low, high, later)
                extreme = best if shift[x] > 0 else worst
                if known_support and shift[x] and h < last:
                    extreme = ENDS if ending[row] > 0 else node_at[successor[low]]
                    for k in range(low, high):
                        if (later[successor[k]] - value[extreme]) * shift[x] > 0:
                            extreme = node_at[successor[k]]
                gap = value[extreme] - mean
                if shift[x] * gap > 0 and abs(gap) > FLAT * abs(mean):
                    mean += min(scale * shift[x] / gap, _MOST_OF_RANGE) * gap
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
            value[node] = pooled_values[site[node]] if pooled_values.size else top
        best, worst, first = ENDS, ENDS, not may_end
        for node in range(np.int64(first_node[h]), np.int64(first_node[h + 1])):
            later[site[node]], node_at[site[node]] = value[node], node
            if may_enter[site[node]]:
                best = node if first or value[node] > value[best] else best
                worst, first = node if first or value[node] < value[worst] else worst, False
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
