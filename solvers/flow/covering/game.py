"""A first-order method: the design game min_η max_j Σ m_j/η, by multiplicative updates.

At an anchor η₀, a row k stands in the game as m = k·(η₀/k·η₀)². Then Σ m/η ≥ 1/k·η, with equality
at η₀, so moving the anchor towards the game's solution descends to that of the rows. The curvature
of 1/η keeps the updates from swinging, and as only ratios are used, rare nodes need no scaling.
"""

import copy

import numpy as np

from phistar.solvers.flow.covering.rows import stacked
from phistar.solvers.mdp.dynamic import backward_pass, forward_pass
from phistar.solvers.mdp.network import Network
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.columns import Columns, write_transposed_product
from phistar.solvers.numerics.compiled import kernel

_LEAST_VISITS = 1e-140
_UPDATES = 20
_FIRST_FLOOR = 0.01  # of a node's episodes, shared by the actions that no row wants
_ANCHOR_STEP = 0.4


class Game:
    """`visits` is the anchor, a positive occupancy. The caller keeps `weights` one a row."""

    def __init__(self, network: Network, rows: int = 0) -> None:
        self.network = network
        triples = int(network.first_triple[-1])
        self._policy = as_policy(network, np.ones(triples)).copy()
        self._floor = _FIRST_FLOOR / int(np.diff(network.first_triple).max())
        self._rounds = 0
        # The anchor begins near the most Σ √η, which neglects no triple that is within reach.
        everywhere = stacked([(np.arange(triples), np.ones(triples))])
        self.visits, self.weights = np.ones(triples), np.ones(1)
        for updates in 0, 3, 3, 3, 3:
            self.visits = self._balance(everywhere, self.visits**1.5, updates)[0]
        self.weights = np.ones(rows)

    def copy(self) -> "Game":
        twin = copy.copy(self)
        twin.weights, twin._policy = self.weights.copy(), self._policy.copy()
        return twin

    def play(self, columns: Columns) -> tuple[Floats, Floats]:
        """A round against columns m. Returns its design, and each column's value there."""
        return self._balance(columns, columns.value, _UPDATES)

    def cover(self, rows: Columns) -> tuple[Floats, Floats]:
        """A round against rows that each want 1. Returns about the episodes that each row needs
        of the new design, and prices by row."""
        entries, discount = _stand_ins(rows, self.visits)
        design, needs = self._balance(rows, entries, _UPDATES)
        self.visits = self.visits + _ANCHOR_STEP * (design - self.visits)
        self._rounds += 1
        return needs, self.weights * discount

    def _balance(self, columns: Columns, entries: Floats, updates: int) -> tuple[Floats, Floats]:
        columns = Columns(columns.first, columns.row, entries)
        floor = self._floor / (1 + self._rounds / 3)
        return _balance(self.network, columns, self.weights, self._policy, floor, updates)


@kernel
def _stand_ins(rows: Columns, anchor: Floats) -> tuple[Floats, Floats]:
    """The entries of each row's m, and its 1/(k·η₀)² over the largest."""
    entries, covered = np.empty(rows.value.size), np.empty(rows.first.size - 1)
    write_transposed_product(rows, 0, covered.size, anchor, covered)
    least = np.inf
    for j in range(covered.size):
        covered[j] = max(covered[j], _LEAST_VISITS)
        least = min(least, covered[j])
        for k in range(rows.first[j], rows.first[j + 1]):
            relative = anchor[rows.row[k]] / covered[j]
            entries[k] = rows.value[k] * relative * relative
    for j in range(covered.size):
        covered[j] = (least / covered[j]) ** 2
    return entries, covered


@kernel
def _balance(
    network: Network, columns: Columns, weights: Floats, policy: Floats, floor: float, updates: int
) -> tuple[Floats, Floats]:
    """Columns gain weight with their value, and actions with theirs for Σ weight·m/η²."""
    first, triple, entry = columns
    first_triple = network.first_triple
    worth, inverse, rewards = np.zeros(weights.size), np.empty(policy.size), np.empty(policy.size)
    while True:
        visits = forward_pass(network, policy)
        for x in range(policy.size):
            visits[x] = max(visits[x], _LEAST_VISITS)
            inverse[x], rewards[x] = 1 / visits[x], 0.0
        most = total = 0.0
        for j in range(weights.size):
            value = 0.0
            for k in range(first[j], first[j + 1]):
                value += entry[k] * inverse[triple[k]]
            worth[j], most = value, max(most, value)
        if updates == 0:
            return visits, worth
        updates -= 1
        for j in range(weights.size):
            share = worth[j] / most
            weights[j] = max(weights[j], 1e-3 / (weights.size * weights.size)) * share * share
            total += weights[j]
        for j in range(weights.size):
            weights[j] /= total
            weight = weights[j] / most
            for k in range(first[j], first[j + 1]):
                rewards[triple[k]] += weight * entry[k]
        for x in range(policy.size):
            rewards[x] = rewards[x] * inverse[x] * inverse[x]
        values, q = backward_pass(network, rewards, policy)
        for node in range(values.size):
            total = 0.0
            for x in range(first_triple[node], first_triple[node + 1]):
                gain = np.sqrt((q[x] + 1e-300) / (values[node] + 1e-300))
                policy[x] = max(policy[x] * gain, floor)
                total += policy[x]
            for x in range(first_triple[node], first_triple[node + 1]):
                policy[x] /= total
