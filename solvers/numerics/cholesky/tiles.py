"""Factoring and solving in tiles of 8 × 4. On a small front, LAPACK's calls cost more than this.

Blocks are column-major in one flat array. Only their lower triangles mean anything, and they are
padded so that any tile that begins inside one, at multiples of 4, ends inside it. A panel's padding
rows are zeros, and the solves want the reciprocals of its diagonal.
"""

import numpy as np

from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import inlined, lean_kernel
from phistar.solvers.numerics.lanes import TILE, add_product, add_scaled, added_up, load_tile, store

ZEROS = 0  # the array holds a tile of zeros here
WIDTH = 4
_u = np.uint64  # indices of this type need no check for being negative


@inlined
def padded(rows: int, columns: int) -> tuple[int, int]:
    """A block's stride, and its size."""
    stride = (rows + TILE - 1) // WIDTH * WIDTH
    return stride, stride * ((columns + WIDTH - 1) // WIDTH * WIDTH)


@lean_kernel
def eliminate(
    data: Floats, panel: int, stride: int, update: int, update_stride: int, pivots: int, rest: int
) -> bool:
    """Factor the (pivots + rest) × pivots panel, and subtract its outer product from `update`."""
    rows, zeros = pivots + rest, load_tile(data, ZEROS)
    for first in range(0, pivots, WIDTH):
        corner = panel + first * stride + first
        _subtract_outer(data, corner, stride, panel + first, stride, rows - first, first)
        for j in range(min(WIDTH, pivots - first)):
            column = corner + j * stride
            pivot = data[_u(column + j)]
            for k in range(corner + j, column, stride):
                pivot -= data[_u(k)] * data[_u(k)]
            if not pivot > 0:
                return False
            scale = 1 / np.sqrt(pivot)
            for i in range(0, rows - first, TILE):
                total = load_tile(data, column + i)
                for k in range(corner, column, stride):
                    total = add_scaled(total, -data[_u(k + j)], load_tile(data, k + i))
                store(data, column + i, add_scaled(zeros, scale, total))
    for first in range(0, rest, WIDTH):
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
            a = add_scaled(a, -data[_u(k)], tile)
            b = add_scaled(b, -data[_u(k + 1)], tile)
            c = add_scaled(c, -data[_u(k + 2)], tile)
            d = add_scaled(d, -data[_u(k + 3)], tile)
            k += stride
        store(data, at, a)
        store(data, at + into_stride, b)
        store(data, at + 2 * into_stride, c)
        store(data, at + 3 * into_stride, d)


@lean_kernel
def solve_forward(data: Floats, panel: int, pivots: int, rows: int, vector: int) -> None:
    """Substitute through a factored panel, in the `rows` entries at `vector`."""
    stride, _ = padded(rows, pivots)
    for first in range(0, pivots, WIDTH):
        one, x = panel + first * stride + first, vector + first
        two, three, four = one + stride, one + 2 * stride, one + 3 * stride
        width = pivots - first
        a = data[_u(x)] * data[_u(one)]
        b = data[_u(x + 1)] - a * data[_u(one + 1)]
        c = data[_u(x + 2)] - a * data[_u(one + 2)]
        d = data[_u(x + 3)] - a * data[_u(one + 3)]
        if width > 1:
            b *= data[_u(two + 1)]
            c, d = c - b * data[_u(two + 2)], d - b * data[_u(two + 3)]
        if width > 2:
            c *= data[_u(three + 2)]
            d -= c * data[_u(three + 3)]
        if width > 3:
            d *= data[_u(four + 3)]
        data[_u(x)], data[_u(x + 1)], data[_u(x + 2)], data[_u(x + 3)] = a, b, c, d
        b, c, d = -b if width > 1 else 0.0, -c if width > 2 else 0.0, -d if width > 3 else 0.0
        for i in range(WIDTH, rows - first, TILE):
            total = add_scaled(load_tile(data, x + i), -a, load_tile(data, one + i))
            total = add_scaled(total, b, load_tile(data, two + i))
            total = add_scaled(total, c, load_tile(data, three + i))
            store(data, x + i, add_scaled(total, d, load_tile(data, four + i)))


@lean_kernel
def solve_backward(data: Floats, panel: int, pivots: int, rows: int, vector: int) -> None:
    """The same for the panel's transpose. The vector is padded with zeros, like a column."""
    stride, _ = padded(rows, pivots)
    for first in range((pivots - 1) // WIDTH * WIDTH, -1, -WIDTH):
        one, x = panel + first * stride + first, vector + first
        two, three, four = one + stride, one + 2 * stride, one + 3 * stride
        width = pivots - first
        p = q = r = s = load_tile(data, ZEROS)
        # From the far end, so that what was solved last is needed last.
        for i in range(WIDTH + (rows - first - WIDTH - 1) // TILE * TILE, 0, -TILE):
            known = load_tile(data, x + i)
            p = add_product(p, known, load_tile(data, one + i))
            q = add_product(q, known, load_tile(data, two + i))
            r = add_product(r, known, load_tile(data, three + i))
            s = add_product(s, known, load_tile(data, four + i))
        a, b, c, d = data[_u(x)], data[_u(x + 1)], data[_u(x + 2)], data[_u(x + 3)]
        if width > 3:
            d = (d - added_up(s)) * data[_u(four + 3)]
        if width > 2:
            c = (c - added_up(r) - d * data[_u(three + 3)]) * data[_u(three + 2)]
        if width > 1:
            b -= added_up(q) + d * data[_u(two + 3)] + c * data[_u(two + 2)]
            b *= data[_u(two + 1)]
        a -= added_up(p) + d * data[_u(one + 3)] + c * data[_u(one + 2)] + b * data[_u(one + 1)]
        a *= data[_u(one)]
        data[_u(x)], data[_u(x + 1)], data[_u(x + 2)], data[_u(x + 3)] = a, b, c, d
