"""The leading columns of sparse rows, which say what each row is about."""

from collections.abc import Mapping

import numpy as np

from phistar.solvers.inputs.values import as_indices
from phistar.solvers.numerics.arrays import Floats, Ints, frozen
from phistar.solvers.numerics.compiled import lean_kernel


def read_keys(
    rows: Floats, name: str, axes: str, counts: Mapping[str, int], base: int
) -> dict[str, Ints]:
    """By axis, from 0. A next state may be −1."""
    keys, numbers = {}, frozen(rows, np.float64).reshape(-1)
    for column, axis in enumerate(axes):
        key, count, ends = np.empty(len(rows), np.int64), counts[axis], axis == "t"
        if not _write_plain(numbers, column, rows.shape[1], count, base, key):
            key = as_indices(rows[:, column], name, count, base, ends=ends, axis=f"[{column}]")
        keys[axis] = key
    return keys


@lean_kernel
def _write_plain(
    numbers: Floats, column: int, width: int, count: int, base: int, key: Ints
) -> bool:
    """Whether all are indices. NumPy would read a column of a wide array several times."""
    for i in range(key.size):
        number = numbers[i * width + column]
        if not (base <= number < base + count and np.int64(number) == number):
            return False
        key[i] = np.int64(number) - base
    return True
