"""Factoring a small front in tiles of 8 × 4, where LAPACK's calls cost more than their work.

Blocks are column-major in one flat array. Only their lower triangles mean anything, and they are
padded so that any tile that begins inside one, at multiples of 4, ends inside it.
"""

import numpy as np

from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import inlined, lean_kernel
from phistar.solvers.numerics.lanes import TILE, add_scaled, load_tile, store

ZEROS = 4  # the array holds a tile of zeros here
_WIDTH = 4


@inlined
def padded(rows: int, columns: int) -> tuple[int, int]:
    """A block's stride, and its size."""
    stride = (rows + TILE - 1) // _WIDTH * _WIDTH
    return stride, stride * ((columns + _WIDTH - 1) // _WIDTH * _WIDTH)


@lean_kernel
def eliminate(
    data: Floats, panel: int, stride: int, update: int, update_stride: int, pivots: int, rest: int
) -> bool:
    """Factor the (pivots + rest) × pivots panel, and subtract its outer product from `update`."""
    rows, zeros = pivots + rest, load_tile(data, ZEROS)
    for first in range(0, pivots, _WIDTH):
        corner = panel + first * stride + first
        _subtract_outer(data, corner, stride, panel + first, stride, rows - first, first)
        for j in range(min(_WIDTH, pivots - first)):
            column = corner + j * stride
            pivot = data[np.uint64(column + j)]
            for k in range(j):
                pivot -= data[np.uint64(corner + k * stride + j)] ** 2
            if not pivot > 0:
                return False
            scale = 1 / np.sqrt(pivot)
            for i in range(0, rows - first, TILE):
                total = load_tile(data, column + i)
                for k in range(corner, column, stride):
                    total = add_scaled(total, -data[np.uint64(k + j)], load_tile(data, k + i))
                store(data, column + i, add_scaled(zeros, scale, total))
    for first in range(0, rest, _WIDTH):
        corner, source = update + first * update_stride + first, panel + pivots + first
        _subtract_outer(data, corner, update_stride, source, stride, rest - first, pivots)
    return True


@lean_kernel
def _subtract_outer(
    data: Floats, into: int, into_stride: int, source: int, stride: int, rows: int, count: int
) -> None:
    """Four columns at `into` lose B·Cᵀ, for a rows × count block B whose first four rows are C."""
    for i in range(0, rows, TILE):
        at, k = into + i, source
        a, b = load_tile(data, at), load_tile(data, at + into_stride)
        c, d = load_tile(data, at + 2 * into_stride), load_tile(data, at + 3 * into_stride)
        for _ in range(count):
            tile = load_tile(data, k + i)
            a = add_scaled(a, -data[np.uint64(k)], tile)
            b = add_scaled(b, -data[np.uint64(k + 1)], tile)
            c = add_scaled(c, -data[np.uint64(k + 2)], tile)
            d = add_scaled(d, -data[np.uint64(k + 3)], tile)
            k += stride
        store(data, at, a)
        store(data, at + into_stride, b)
        store(data, at + 2 * into_stride, c)
        store(data, at + 3 * into_stride, d)
