"""Counts of what followed each of some rows, or a model's probabilities in the same form."""

from typing import Any, NamedTuple, Self

import numpy as np

from phistar.solvers.mdp.table import row_sums, run_starts
from phistar.solvers.numerics.arrays import Floats, Ints, lengths


class Outcomes(NamedTuple):
    """Row i has the outcomes first[i] : first[i + 1]. State S is the end of the episode."""

    first: Ints
    state: Ints
    reward: Floats  # as observed, with no discount
    weight: Floats  # a count or a probability

    @classmethod
    def tally(
        cls, rows: int, row: Ints, state: Ints, reward: Floats, weight: Floats | None = None
    ) -> Self:
        """From entries in any order. Equal ones are added up."""
        order = np.lexsort((reward, row * (int(state.max(initial=0)) + 1) + state))
        row, state, reward = row[order], state[order], reward[order]
        runs = run_starts(row, state, reward) if row.size else np.zeros(1, np.int64)  # type: ignore[arg-type]
        total = lengths(runs) if weight is None else row_sums(runs, weight[order])
        first = np.searchsorted(row[runs[:-1]], np.arange(rows + 1))
        return cls(
            first, state[runs[:-1]].astype(np.int64), reward[runs[:-1]], total.astype(np.float64)
        )

    @classmethod
    def none(cls, rows: int) -> Self:
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(0))

    @property
    def row(self) -> Ints:
        """By outcome."""
        return np.arange(self.first.size - 1).repeat(lengths(self.first))

    @property
    def totals(self) -> Floats:
        """By row."""
        return row_sums(self.first, self.weight)

    def plus(self, other: Self) -> Self:
        entries: Any = zip((self.row, *self[1:]), (other.row, *other[1:]), strict=True)
        return self.tally(self.first.size - 1, *[np.concatenate(e) for e in entries])

    def taken(self, rows: Ints) -> Self:
        """These rows in turn, and an empty one for each -1."""
        sizes = np.where(rows < 0, 0, lengths(self.first)[rows])
        first = np.append(0, sizes.cumsum())
        outcome = np.arange(first[-1]) + (self.first[rows] - first[:-1]).repeat(sizes)
        return type(self)(first, self.state[outcome], self.reward[outcome], self.weight[outcome])

    def reweighted(self, weight: Floats) -> Self:
        """Without the outcomes whose new weight is 0."""
        kept = np.flatnonzero(weight)
        first = np.searchsorted(kept, self.first)
        return type(self)(first, self.state[kept], self.reward[kept], weight[kept])

    def normalized(self) -> Self:
        return self._replace(weight=self.weight / self.totals.repeat(lengths(self.first)))
