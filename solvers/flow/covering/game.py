"""A first-order method for covering rows, by a sequence of designs.

At an anchor η₀, a row k becomes the column m = k·(η₀/k·η₀)². Then Σ m/η ≥ 1/k·η, with equality at
η₀, so moving the anchor towards the best design for those columns descends to the rows' solution.
"""

import copy

import numpy as np

from phistar.solvers.flow.design import LEAST_VISITS, Design, spread_design
from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Floats, lengths
from phistar.solvers.numerics.columns import Columns, transposed_times

_UPDATES = 20  # of the design, in a round
_FIRST_FLOOR, _FLOOR_ROUNDS = 0.01, 3  # the design's floor is halved after this many rounds
_ANCHOR_STEP = 0.4  # of the way to the design


class Game:
    """`visits` is the anchor, a positive occupancy. The caller keeps `weights` one a row."""

    def __init__(self, network: Network, rows: int = 0) -> None:
        self.network, self._design, self._rounds = network, spread_design(network), 0
        self.visits, self.weights = self._design.occupancy.copy(), np.ones(rows)

    def copy(self) -> "Game":
        twin = copy.copy(self)
        twin.weights, twin._design = self.weights.copy(), Design(self.network, self._design.policy)
        return twin

    def cover(self, rows: Columns) -> tuple[Floats, Floats]:
        """One round, for rows that each want 1.

        Returns about the episodes that each row needs of the new design, and prices by row.
        """
        covered = np.maximum(transposed_times(rows, self.visits), LEAST_VISITS)
        relative = self.visits.take(rows.row) / covered.repeat(lengths(rows.first))
        columns = Columns(rows.first, rows.row, rows.value * relative * relative)
        self._design.floor = _FIRST_FLOOR / (1 + self._rounds / _FLOOR_ROUNDS)
        needs = self._design.update(columns, self.weights, _UPDATES)
        self.visits = self.visits + _ANCHOR_STEP * (self._design.occupancy - self.visits)
        self._rounds += 1
        return needs, self.weights * np.square(covered.min() / covered)
