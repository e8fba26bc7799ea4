"""A sparse matrix as compiled loops read it."""

from typing import Any, NamedTuple

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Indices, Ints, frozen
from phistar.solvers.numerics.compiled import inlined, lean_kernel
from phistar.solvers.numerics.lanes import usually

_u: Any = np.uint64  # indices of this type need no check for being negative
_SHORT_ROW = 7


class Columns(NamedTuple):
    """Compressed columns, whose rows increase after the first.

    In a flow, a column has its own node first, then its successors.
    """

    first: Indices
    row: Indices
    value: Floats


def times(columns: Columns, x: Floats, rows: int) -> Floats:
    product = np.zeros(rows)
    add_product(columns, 0, x.size, x, product)
    return product


def transposed_times(columns: Columns, y: Floats) -> Floats:
    product = np.empty(columns.first.size - 1)
    write_transposed_product(columns, 0, product.size, y, product)
    return product


@lean_kernel
def add_product(columns: Columns, begin: int, end: int, x: Floats, into: Floats) -> None:
    """Of the columns from `begin` to `end`."""
    first, row, value = columns
    for j in range(_u(begin), _u(end)):
        at, last = first[j], first[j + _u(1)]
        if at < last:
            second: Any = np.uint32(at + 1)
            into[row[at]] += value[at] * x[j]
            row_spread(row, value, second, last, x[j], into)


@lean_kernel
def write_transposed_product(
    columns: Columns, begin: int, end: int, y: Floats, into: Floats
) -> None:
    first, row, value = columns
    for j in range(_u(begin), _u(end)):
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
    if usually(count <= _SHORT_ROW):
        for k in range(_SHORT_ROW):
            if k == count:
                break
            total += probability[at + k] * by[successor[at + k]]
    elif np.int64(successor[at + count - 1] - successor[at]) == count - 1:
        for k in range(count):
            total += probability[at + k] * by[successor[at] + k]
    else:
        for k in range(count):
            total += probability[at + k] * by[successor[at + k]]
    return total


@inlined
def two_row_means(
    successor: Indices, probability: Floats, first: int, last: int, by: Floats, other: Floats
) -> tuple[float, float]:
    """Two of those, for little more than the price of one."""
    total, second, at, count = 0.0, 0.0, np.int64(first), np.int64(last - first)
    if usually(count <= _SHORT_ROW):
        for k in range(_SHORT_ROW):
            if k == count:
                break
            total += probability[at + k] * by[successor[at + k]]
            second += probability[at + k] * other[successor[at + k]]
    elif np.int64(successor[at + count - 1] - successor[at]) == count - 1:
        for k in range(count):
            total += probability[at + k] * by[successor[at] + k]
            second += probability[at + k] * other[successor[at] + k]
    else:
        for k in range(count):
            total += probability[at + k] * by[successor[at + k]]
            second += probability[at + k] * other[successor[at + k]]
    return total, second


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


def grouped(keys: Indices, count: int) -> tuple[Indices, Indices]:
    """The places in `keys` that hold i are `places[first[i] : first[i + 1]]`, in order."""
    first, places = np.zeros(count + 2, np.uint32), np.empty(keys.size, np.uint32)
    _group(keys, first, places)
    return first, places


@lean_kernel
def _group(keys: Indices, first: Indices, places: Indices) -> None:
    for place in range(keys.size):
        first[keys[place] + 2] += 1
    for key in range(first.size - 2):
        first[key + 2] += first[key + 1]
    for place in range(keys.size):
        places[first[keys[place] + 1]] = place
        first[keys[place] + 1] += 1


def over_runs(first: Indices, values: Floats) -> Floats:
    """Each value, for every place in its run. `np.repeat` takes three times as long."""
    spread = np.empty(first[-1])
    _repeat(frozen(first, np.uint32), frozen(values, np.float64), spread)
    return spread


@lean_kernel
def _repeat(first: Indices, values: Floats, spread: Floats) -> None:
    for i in range(first.size - 1):
        for k in range(first[i], first[i + 1]):
            spread[k] = values[i]


def run_totals(first: Indices | Ints, values: Floats) -> Floats:
    """The sums between these offsets, each in any order."""
    totals = np.empty(first.size - 1)
    _add_up(frozen(first, np.uint32), frozen(values, np.float64), totals)
    return totals


@lean_kernel
def _add_up(first: Indices, values: Floats, totals: Floats) -> None:
    for i in range(totals.size):
        total = 0.0
        for k in range(first[i], first[i + 1]):
            total += values[k]
        totals[i] = total
