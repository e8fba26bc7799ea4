"""An interval that holds a true number, with arithmetic that rounds outwards."""

import math
import sys
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from phistar.solvers.errors import InternalError
from phistar.solvers.numerics.machine import ROUNDOFF

EQUAL_WITHIN = 1e-9  # against a threshold, numbers this close in relative terms are equal
_LARGEST_LOG = math.log(sys.float_info.max)


@dataclass(frozen=True)
class Bracket:
    """`upper` is inf where it is unknown or beyond floating point. Arithmetic needs `lower` ≥ 0."""

    lower: float
    upper: float

    @classmethod
    def of(cls, number: Decimal | int) -> Self:
        """The floats around a non-negative number. Decimals neither overflow nor underflow."""
        nearest = float(Decimal(number))
        return cls(nearest, nearest) if nearest == number else cls(_down(nearest), _up(nearest))

    @classmethod
    def from_logs(cls, low: float, high: float) -> Self:
        """From logarithms, allowing for a few roundings of each."""
        if high == -math.inf:
            return cls(0.0, 0.0)
        low, high = (min(max(float(end), -800.0), 800.0) for end in (low, high))
        slack = 8 * ROUNDOFF
        return cls(
            _down(_exp(low - slack * (1 + abs(low)))), _up(_exp(high + slack * (1 + abs(high))))
        )

    def widened(self, error: float) -> Self:
        """Each end moves outwards by at least this share of itself."""
        if error == 0 or self.upper == 0:
            return self
        less, more = _down(max(0.0, 1 - error)), _up(1 + error)
        return type(self)(_down(self.lower * less), _up(self.upper * more))

    def __add__(self, other: "Bracket") -> "Bracket":
        if self.upper == 0 or other.upper == 0:
            return other if self.upper == 0 else self
        return Bracket(_down(self.lower + other.lower), _up(self.upper + other.upper))

    def __mul__(self, other: "Bracket") -> "Bracket":
        if self.upper == 0 or other == ONE:
            return self
        if other.upper == 0 or self == ONE:
            return other
        return Bracket(_down(self.lower * other.lower), _up(self.upper * other.upper))

    def __and__(self, other: "Bracket") -> "Bracket":
        """What two brackets of the same number prove together."""
        return Bracket(max(self.lower, other.lower), min(self.upper, other.upper))


ZERO = Bracket(0.0, 0.0)
ONE = Bracket(1.0, 1.0)
UNKNOWN = Bracket(0.0, math.inf)


def is_closed(lower: float, upper: float, tolerance: float) -> bool:
    if not lower <= upper:
        raise InternalError(f"The ends of a bracket cross: [{lower!r}, {upper!r}].")
    return math.isfinite(upper) and upper - lower <= tolerance * abs(upper)


def _down(number: float) -> float:
    return math.nextafter(number, 0.0)


def _up(number: float) -> float:
    return math.nextafter(number, math.inf)


def _exp(log: float) -> float:
    return math.exp(log) if log < _LARGEST_LOG else math.inf
