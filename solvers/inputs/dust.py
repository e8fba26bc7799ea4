"""Which probabilities are rounding, such as 1 − 0.9 − 0.1, by the precision of their row.

The precision is read from the values, so it is the same after JSON or CSV. Exact fractions such as
a binomial's k/2²⁴ also fit in single precision. They are told from it by their tails: a residue
stands far below every other entry of its row.
"""

import numpy as np

from phistar.solvers.mdp.table import DUST, row_sums
from phistar.solvers.numerics.arrays import Bools, Floats, Ints

_SINGLE_DUST = 3e-7  # five roundings of a number near 1
_ISOLATED = 1e-5
_COARSE = 2.0**-15  # multiples of it need no rounding, and so say nothing of the precision
_RESIDUE_BITS = 10


def find_dust(first: Ints, probability: Floats, zero_below: float | None = None) -> Bools:
    """By entry, with the zeros. `first` holds the offsets of the rows."""
    size = np.abs(probability)
    if zero_below is not None:
        return size <= zero_below
    dust = size <= DUST
    tiny = (size <= _SINGLE_DUST) & ~dust
    if not tiny.any():
        return dust

    def in_row(flags: Bools) -> Bools:
        return np.repeat(row_sums(first, flags.astype(np.float64)) > 0, np.diff(first))

    with np.errstate(over="ignore", invalid="ignore"):
        # Some writers keep only 15 digits.
        double = np.abs(size.astype(np.float32) - size) > 1e-14 * size
        rounded = np.abs(size - np.round(size / _COARSE) * _COARSE) > _SINGLE_DUST
    isolated = in_row(rounded) & ~in_row((size > _SINGLE_DUST) & (size < _ISOLATED))
    suspect = tiny & (isolated | (probability < 0))
    single = ~in_row(double)
    single[suspect] |= _printed_residues(size[suspect])
    return dust | (suspect & single)


def _printed_residues(size: Floats) -> Bools:
    """Single precision in its shortest digits, as 2.2351742e-08: cancelling left it few bits."""
    single = size.astype(np.float32)
    found = (np.ldexp(np.frexp(single)[0], _RESIDUE_BITS) % 1 == 0) & (single != size)
    found[found] = [float(f"{number:.9g}") == number for number in size[found]]
    return np.asarray(found)
