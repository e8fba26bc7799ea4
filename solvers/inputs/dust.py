"""Which probabilities are rounding, such as 1 − 0.9 − 0.1, by the precision of their row.

The precision is read from the values, so it is the same after JSON or CSV. Exact fractions such as
a binomial's k/2²⁴ also fit in single precision. They are told from it by their tails: a residue
stands far below every other entry of its row.
"""

import numpy as np

from phistar.solvers.mdp.table import DUST, row_sums
from phistar.solvers.numerics.arrays import Bools, Floats, Ints, lengths

_SINGLE_DUST, MOST_DUST = 3e-7, 3e-6  # five roundings of a number near 1; and in a long row
_ISOLATED = 1e-5
_COARSE = 2.0**-15  # multiples of it need no rounding, and so say nothing of the precision
_RESIDUE_BITS = 10


def find_dust(first: Ints, probability: Floats, zero_below: float | None = None) -> Bools:
    """By entry, with the zeros. `first` holds the offsets of the rows."""
    size = np.abs(probability)
    if zero_below is not None:
        return size <= zero_below
    dust = size <= DUST
    small = np.flatnonzero((size <= MOST_DUST) & ~dust)
    if small.size:
        doubtful = np.zeros(first.size - 1, np.bool_)
        doubtful[first.searchsorted(small, side="right") - 1] = True
        theirs = doubtful.repeat(lengths(first))
        own_first = np.append(0, lengths(first)[doubtful].cumsum())
        dust[theirs] |= _residues(own_first, probability[theirs])
    return dust


def _residues(first: Ints, probability: Floats) -> Bools:
    size = np.abs(probability)

    def in_row(flags: Bools) -> Bools:
        return np.repeat(row_sums(first, flags.astype(np.float64)) > 0, lengths(first))

    # Each entry that was taken from 1 can add its rounding.
    terms = np.repeat(row_sums(first, (size > 0).astype(np.float64)), lengths(first))
    tiny = size <= np.clip(terms * 2.0**-26, _SINGLE_DUST, MOST_DUST)
    with np.errstate(over="ignore", invalid="ignore"):
        # Some writers keep only 15 digits, and pandas 10 decimals.
        written = np.where(np.round(size, 10) == size, 0.51e-10, 1e-14 * size)
        double = np.abs(size.astype(np.float32) - size) > written
        rounded = np.abs(size - np.round(size / _COARSE) * _COARSE) > _SINGLE_DUST
    isolated = in_row(rounded & ~tiny) & ~in_row(~tiny & (size < _ISOLATED))
    suspect = tiny & (size > DUST) & (isolated | (probability < 0))
    residue = ~in_row(double & ~tiny) & in_row(~tiny) & ~double
    residue |= (size <= terms * 2.0**-53) & ~double
    residue[suspect] |= _printed_residues(size[suspect])
    return np.asarray(suspect & residue)


def _printed_residues(size: Floats) -> Bools:
    """Single precision in 6 to 9 digits, as 2.2351742e-08: cancelling left it few bits."""
    mantissa, exponent = np.frexp(size)
    short = np.ldexp(np.round(np.ldexp(mantissa, _RESIDUE_BITS)), exponent - _RESIDUE_BITS)
    found = (np.abs(short - size) < 1e-5 * size) & (short != size)
    found[found] = [
        float(f"{number:.4g}") != number
        and any(float(f"{exact:.{digits}g}") == number for digits in range(6, 10))
        for number, exact in zip(size[found], short[found], strict=True)
    ]
    return np.asarray(found)
