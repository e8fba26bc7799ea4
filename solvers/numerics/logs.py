"""Arrays held as logarithms, in which no reachability underflows and no 1/ε² overflows."""

from typing import NamedTuple, Self

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Indices, Ints
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.machine import ROUNDOFF


class LogRange(NamedTuple):
    """Bounds on the logarithms of non-negative numbers. -inf in `high` is exactly 0."""

    low: Floats
    high: Floats

    @classmethod
    def around(cls, logs: Floats, error: float = 0.0) -> Self:
        """The slack also covers the few operations that follow."""
        slack = error + 16 * ROUNDOFF * (1 + largest_finite(logs))
        return cls(logs - slack, logs + slack)

    def times(self, other: "LogRange") -> "LogRange":
        return LogRange(self.low + other.low, self.high + other.high)

    def over(self, other: "LogRange") -> "LogRange":
        """0 over anything is 0."""
        ends = (self.low, other.high), (self.high, other.low)
        return LogRange(*(top - np.where(top == -np.inf, 0, bottom) for top, bottom in ends))

    def sums(self, starts: Ints | Indices) -> "LogRange":
        """Over the runs that begin at `starts`, none of them empty."""
        low, high = log_sums(self.low, starts), log_sums(self.high, starts)
        largest = max(largest_finite(low), largest_finite(high))
        slack = ROUNDOFF * (2 * self.low.size + 16 + 4 * largest)
        return LogRange(low - slack, high + slack)

    def total(self) -> Bracket:
        return self.sums(np.zeros(1, np.int64)).largest()

    def largest(self) -> Bracket:
        return Bracket.from_logs(self.low.max(), self.high.max())


def log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


def largest_finite(logs: Floats) -> float:
    return float(np.abs(logs).max(where=np.isfinite(logs), initial=0.0))


def log_sums(logs: Floats, starts: Ints | Indices) -> Floats:
    top = np.maximum.reduceat(logs, starts)
    shift = np.where(np.isfinite(top), top, 0.0)
    lengths = np.diff(starts, append=logs.size)
    with np.errstate(over="ignore"):  # beside an infinite term
        terms = np.exp(logs - np.repeat(shift, lengths))
        return shift + log(np.add.reduceat(terms, starts))
