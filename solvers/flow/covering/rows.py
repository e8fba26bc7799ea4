"""Covering rows are the columns of a sparse matrix over the triples."""

from collections.abc import Sequence

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Indices, Ints, offsets
from phistar.solvers.numerics.columns import Columns


def compressed(sizes: Sequence[int] | Ints, row: Ints | Indices, value: Floats) -> Columns:
    """From each column's length, with the exact types that kernels are compiled for."""
    return Columns(offsets(sizes), np.asarray(row, np.uint32), np.asarray(value, np.float64))


def stacked(rows: Sequence[tuple[Ints, Floats]]) -> Columns:
    """From each row's triples and its entries on them."""
    triples, entries = zip(*rows, strict=True)
    return compressed(list(map(len, triples)), np.concatenate(triples), np.concatenate(entries))
