"""A sparse matrix as compiled loops read it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from phistar.solvers.numerics import lanes
from phistar.solvers.numerics.arrays import Floats, Indices, Ints, frozen, offsets
from phistar.solvers.numerics.compiled import inlined, kernel, lean_kernel
from phistar.solvers.numerics.lanes import TILE, load_tile

_u: Any = np.uint64  # indices of this type need no check for being negative
_SHORT_ROW = 7  # outcomes, up to which a row is unrolled
_ZEROS = np.zeros(TILE)


class Columns(NamedTuple):
    """Compressed columns, whose rows increase after the first.

    In a flow, a column has its own node first, then its successors.
    """

    first: Indices
    row: Indices
    value: Floats


def compressed(sizes: Sequence[int] | Ints, row: Ints | Indices, value: Floats) -> Columns:
    """From each column's length, with the exact types that kernels are compiled for."""
    return Columns(offsets(sizes), np.asarray(row, np.uint32), np.asarray(value, np.float64))


def stacked(columns: Sequence[tuple[Ints, Floats]]) -> Columns:
    """From each column's rows and its entries in them."""
    rows, entries = zip(*columns, strict=True)
    return compressed(list(map(len, rows)), np.concatenate(rows), np.concatenate(entries))


def times(columns: Columns, x: Floats, rows: int) -> Floats:
    product = np.zeros(rows)
    add_product(columns, x, product)
    return product


def transposed_times(columns: Columns, y: Floats) -> Floats:
    product = np.empty(columns.first.size - 1)
    write_transposed_product(columns, y, product)
    return product


@lean_kernel
def add_product(columns: Columns, x: Floats, into: Floats) -> None:
    first, row, value = columns
    for j in range(_u(x.size)):
        at, last = first[j], first[j + _u(1)]
        if at < last:
            second: Any = np.uint32(at + 1)
            into[row[at]] += value[at] * x[j]
            row_spread(row, value, second, last, x[j], into)


@lean_kernel
def write_transposed_product(columns: Columns, y: Floats, into: Floats) -> None:
    first, row, value = columns
    for j in range(_u(into.size)):
        at, last, into[j] = first[j], first[j + _u(1)], 0.0
        if at < last:
            second: Any = np.uint32(at + 1)
            into[j] = value[at] * y[row[at]] + row_mean(row, value, second, last, y)


# A short row is a loop of a fixed length that ends early. That is unrolled, where a loop of any
# length would begin with tests of whether vectors pay. Consecutive successors need no index, so
# dense rows do run on vector units.


@inlined
def row_mean(successor: Indices, probability: Floats, first: int, last: int, by: Floats) -> float:
    """Σ p·by[successor] over outcomes first:last."""
    total, at, count = 0.0, np.int64(first), np.int64(last - first)
    if count <= _SHORT_ROW:
        for k in range(_SHORT_ROW):
            if k == count:
                break
            total += probability[at + k] * by[successor[at + k]]
    elif np.int64(successor[at + count - 1] - successor[at]) == count - 1:
        base, tiled, sums = np.int64(successor[at]), count - count % TILE, load_tile(_ZEROS, 0)
        for k in range(0, tiled, TILE):
            sums = lanes.add_product(sums, load_tile(probability, at + k), load_tile(by, base + k))
        total = lanes.added_up(sums)
        for k in range(tiled, count):
            total += probability[at + k] * by[base + k]
    else:
        for k in range(count):
            total += probability[at + k] * by[successor[at + k]]
    return total


@inlined
def row_spread(
    successor: Indices, probability: Floats, first: int, last: int, mass: float, into: Floats
) -> None:
    """into[successor] += p·mass over outcomes first:last."""
    at, count = np.int64(first), np.int64(last - first)
    if count <= _SHORT_ROW:
        for k in range(_SHORT_ROW):
            if k == count:
                break
            into[successor[at + k]] += probability[at + k] * mass
    elif np.int64(successor[at + count - 1] - successor[at]) == count - 1:
        base = successor[at]
        for k in range(count):
            into[base + k] += probability[at + k] * mass
    else:
        for k in range(count):
            into[successor[at + k]] += probability[at + k] * mass


@kernel
def grouped(keys: Indices, count: int) -> tuple[Indices, Indices]:
    """The places in `keys` that hold i are `places[first[i] : first[i + 1]]`, in order."""
    first, places = np.zeros(count + 2, np.uint32), np.empty(keys.size, np.uint32)
    for place in range(keys.size):
        first[keys[place] + 2] += 1
    for key in range(count):
        first[key + 2] += first[key + 1]
    for place in range(keys.size):
        places[first[keys[place] + 1]] = place
        first[keys[place] + 1] += 1
    return first[:-1], places


def run_totals(first: Indices | Ints, values: Floats) -> Floats:
    """The sums between these offsets."""
    return _run_totals(frozen(first, np.uint32), frozen(values, np.float64))


@kernel
def _run_totals(first: Indices, values: Floats) -> Floats:
    totals = np.empty(first.size - 1)
    for i in range(totals.size):
        total = 0.0
        for k in range(first[i], first[i + 1]):
            total += values[k]
        totals[i] = total
    return totals
