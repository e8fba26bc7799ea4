"""A sparse matrix as compiled loops read it."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Indices
from phistar.solvers.numerics.compiled import lean_kernel


class Columns(NamedTuple):
    """Compressed columns. In a flow, a column has its own node first, then its successors."""

    first: Indices
    row: Indices
    value: Floats


def times(columns: Columns, x: Floats, rows: int) -> Floats:
    product = np.zeros(rows)
    add_product(columns, x, 1.0, product)
    return product


def transposed_times(columns: Columns, y: Floats) -> Floats:
    product = np.empty(columns.first.size - 1)
    write_transposed_product(columns, y, product)
    return product


@lean_kernel
def add_product(columns: Columns, x: Floats, factor: float, into: Floats) -> None:
    first, row, value = columns
    for j in range(x.size):
        scaled = factor * x[j]
        for k in range(first[j], first[j + 1]):
            into[row[k]] += value[k] * scaled


@lean_kernel
def write_transposed_product(columns: Columns, y: Floats, into: Floats) -> None:
    first, row, value = columns
    for j in range(into.size):
        total = 0.0
        for k in range(first[j], first[j + 1]):
            total += value[k] * y[row[k]]
        into[j] = total
