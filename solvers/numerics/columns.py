"""A sparse matrix as compiled loops read it."""

from typing import NamedTuple

from phistar.solvers.numerics.arrays import Floats, Indices


class Columns(NamedTuple):
    """Compressed columns. In a flow, a column has its own node first, then its successors."""

    first: Indices
    row: Indices
    value: Floats
