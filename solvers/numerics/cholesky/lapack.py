"""SciPy's BLAS and LAPACK for compiled code, on column-major blocks of one flat array.

They are bound as named symbols, since numba cannot cache code that holds a function's address.
"""

from collections.abc import Callable

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import lean_kernel

_LOWER, _RIGHT, _PLAIN, _TRANSPOSED = ord("L"), ord("R"), ord("N"), ord("T")


def _bind(module: str, name: str, arguments: int) -> Callable[..., None]:
    symbol = f"phistar_{name}"
    llvmlite.binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.{module}", name))
    routine: Callable[..., None] = types.ExternalFunction(
        symbol, types.void(*[types.uintp] * arguments)
    )
    return routine


_potrf = _bind("cython_lapack", "dpotrf", 5)
_trsm = _bind("cython_blas", "dtrsm", 11)
_syrk = _bind("cython_blas", "dsyrk", 10)

# Fortran takes every argument by address. `cells` is scratch space that holds them; the first bytes
# of a cell are the character or 32-bit integer on the little-endian machines that numba supports.
CELLS = 9


@lean_kernel
def eliminate(
    store: Floats,
    panel: int,
    stride: int,
    update: int,
    update_stride: int,
    pivots: int,
    rest: int,
    cells: Ints,
) -> bool:
    """As `tiles.eliminate`, and faster for a large front."""
    cells[0], cells[1], cells[2], cells[3], cells[4] = pivots, rest, stride, update_stride, 0
    cells[5], cells[6], cells[7], cells[8] = _LOWER, _RIGHT, _PLAIN, _TRANSPOSED
    at = np.int64(cells.ctypes.data)
    k, u, m, info, lower, plain = at, at + 8, at + 16, at + 32, at + 40, at + 56
    one = np.int64(store.ctypes.data)
    top = one + 8 * panel
    _potrf(lower, k, top, m, info)
    if rest and not cells[4]:
        below = top + 8 * pivots
        _trsm(at + 48, lower, at + 64, plain, u, k, one, top, m, below, m)
        _syrk(lower, plain, u, k, one + 8, below, m, one, one + 8 * update, at + 24)
    return not cells[4]


@lean_kernel
def outer_product(store: Floats, block: int, into: int, rows: int, count: int, cells: Ints) -> None:
    """The lower triangle of B·Bᵀ, for a rows × count block B."""
    cells[0], cells[1], cells[2], cells[3] = rows, count, _LOWER, _PLAIN
    at = np.int64(cells.ctypes.data)
    one = np.int64(store.ctypes.data)
    _syrk(at + 16, at + 24, at, at + 8, one, one + 8 * block, at, one + 16, one + 8 * into, at)


# `store` begins with the scalars that the routines need.
CONSTANTS = (1.0, -1.0, 0.0)
