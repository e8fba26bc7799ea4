"""The one rule by which numbers are rounded for people to read.

An open bracket is rounded outwards, so that it holds the computed one. A closed bracket is one
number where both ends round to it. A bound is never rounded past the bracket that holds it.
"""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

DIGITS = 7
MOST_DIGITS = 17
DOWN, NEAREST, UP = ROUND_FLOOR, ROUND_HALF_EVEN, ROUND_CEILING

_WHOLE = 5  # a number with up to this many whole digits keeps them all


def show(number: float, rounding: str = NEAREST, digits: int = DIGITS) -> str:
    """Such as 4.75 or 1.6e+07."""
    # Not through a float, which would overflow or lose digits at the ends of its range.
    exact = Decimal(str(number))
    if not exact.is_finite() or not exact:
        return f"{float(exact) + 0:g}"
    if exact.adjusted() < _WHOLE:
        digits = max(digits, exact.adjusted() + 1)
    context = Context(digits, rounding)
    rounded = context.normalize(exact)
    power = rounded.adjusted()
    if -4 <= power < max(digits, _WHOLE):
        return f"{rounded:f}"
    return f"{context.scaleb(rounded, -power):f}e{power:+03}"


def show_bracket(lower: float | None, upper: float | None, digits: int = DIGITS) -> str:
    low = "?" if lower is None else show(lower, DOWN, digits)
    high = "?" if upper is None else show(upper, UP, digits)
    return f"[{low}, {high}]"


def show_closed(lower: float, upper: float, rounding: str = NEAREST, digits: int = DIGITS) -> str:
    """One number where that is true. `rounding` is DOWN for a lower bound, and UP for an upper."""
    # One digit more settles a tie. The default tolerance leaves the last two of seven in doubt.
    for tried in (digits, digits + 1, *range(digits - 1, max(digits - 3, _WHOLE - 1), -1)):
        text = show(upper, NEAREST, tried)
        past = float(text) > upper if rounding == DOWN else rounding == UP and float(text) < lower
        if text == show(lower, NEAREST, tried):
            if past:
                break
            return text
    if rounding == NEAREST:
        return show_bracket(lower, upper, digits)
    return show(lower if rounding == DOWN else upper, rounding, digits)
