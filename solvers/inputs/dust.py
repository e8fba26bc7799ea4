"""Which probabilities are only rounding, such as 1 − 0.9 − 0.1.

What cancelling leaves has few significant bits, where a real probability of that size has many.
So have exact fractions such as a binomial's k/2²⁴. They are told from it by their row, which shows
no rounding, or has other small entries. All this is read from the values, so it is the same after
JSON or CSV.
"""

import math
from decimal import Decimal

import numpy as np

from phistar.solvers.mdp.table import DUST, row_sums
from phistar.solvers.numerics.arrays import Bools, Floats, Ints, lengths

_SINGLE_DUST, _MOST_DUST = 3e-7, 3e-6  # five roundings of a number near 1; and in a long row
_TAIL = 1e-5  # beside an entry below this, a smaller one continues a distribution's tail
_COARSE = 2.0**-15  # its multiples need no rounding
_FEW_BITS = 12
_TEN_DECIMALS = 1e-10  # all that pandas writes in JSON


def find_dust(first: Ints, probability: Floats, zero_below: float | None = None) -> Bools:
    """By entry, with the zeros. `first` holds the offsets of the rows."""
    size = np.abs(probability)
    dust = size <= (DUST if zero_below is None else zero_below)
    if zero_below is None and (small := (size <= _MOST_DUST) & ~dust).any():
        rows = np.unique(first.searchsorted(np.flatnonzero(small), side="right") - 1)
        theirs = np.isin(np.arange(first.size - 1), rows).repeat(lengths(first))
        dust[theirs] |= _residues(np.append(0, lengths(first)[rows].cumsum()), probability[theirs])
    return dust


def _residues(first: Ints, probability: Floats) -> Bools:
    size = np.abs(probability)

    def count_in_row(flags: Bools) -> Floats:
        return np.repeat(row_sums(first, flags.astype(np.float64)), lengths(first))

    terms = count_in_row(size > 0)  # each that was taken from 1 can add its rounding
    large = size > np.clip(terms * 2.0**-26, _SINGLE_DUST, _MOST_DUST)
    with np.errstate(over="ignore", invalid="ignore"):
        double = count_in_row(large & (abs(size.astype(np.float32) - size) > _TEN_DECIMALS)) > 0
        rounded = count_in_row(abs(size - np.round(size / _COARSE) * _COARSE) > _SINGLE_DUST) > 0
    isolated = rounded & (count_in_row(large & (size < _TAIL)) == 0)
    found = (isolated | (probability < 0)) & (size > DUST) & ~large
    for i in np.flatnonzero(found):
        of_double = size[i] <= terms[i] * 2.0**-53 and size[i] == np.float32(size[i])
        found[i] = of_double or _has_few_bits(size.item(i), not double[i])
    return np.asarray(found)


def _has_few_bits(number: float, in_single_row: bool) -> bool:
    """Whether it is such a number of single precision, as far as its digits were written."""
    last_digit = 10.0 ** int(Decimal(repr(number)).as_tuple().exponent)
    if in_single_row and last_digit >= _TEN_DECIMALS:
        last_digit, last_bit = _TEN_DECIMALS, 2.0**-30  # that of a probability of 0.01
    else:  # the bits must end well before the digits do, or any number would pass
        last_bit = 2.0 ** math.ceil(math.log2(max(number * 2.0**-_FEW_BITS, 512 * last_digit)))
    shortened = last_digit > 1e-10 * number  # as a row in single precision looks once printed
    beyond = abs(math.remainder(number, last_bit))
    return (in_single_row or shortened) and beyond < 0.51 * last_digit
