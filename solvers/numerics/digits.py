"""Numbers for people to read. A printed bracket holds the computed one."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context

DIGITS = 7


def show(number: float, rounding: str = ROUND_HALF_EVEN) -> str:
    rounded = Context(DIGITS, rounding).create_decimal(str(number))
    if not rounded.is_finite() or -4 <= rounded.adjusted() < DIGITS or not rounded:
        return f"{float(rounded):.{DIGITS}g}"
    # Not through a float, which would overflow or lose digits at the ends of its range.
    return f"{float(rounded.scaleb(-rounded.adjusted())):.{DIGITS}g}e{rounded.adjusted():+03}"


def show_bracket(lower: float | None, upper: float | None) -> str:
    low = "?" if lower is None else show(lower, ROUND_FLOOR)
    high = "?" if upper is None else show(upper, ROUND_CEILING)
    return f"[{low}, {high}]"
