"""SciPy's BLAS and LAPACK for compiled code, on column-major blocks of one flat array.

They are bound as named symbols, since numba cannot cache code that holds a function's address.
"""

from collections.abc import Callable
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.extending import get_cython_function_address, intrinsic

from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import lean_kernel

_LOWER, _RIGHT, _PLAIN, _TRANSPOSED = ord("L"), ord("R"), ord("N"), ord("T")


def _bind(module: str, name: str, *blocks: int) -> Callable[..., int]:
    """Its form is routine(store, (arguments)), where those at the places `blocks` are offsets.

    It returns its last argument, as the routine has left that. A kernel may name it only once.
    """
    symbol = f"phistar_{name}"
    llvmlite.binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.{module}", name))

    # Fortran takes every argument by address. The first bytes of a cell are the character or 32-bit
    # integer on the little-endian machines that numba supports.
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        store = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        cells = []
        for at in range(len(signature.args[1])):
            value = builder.extract_value(arguments[1], at)
            if at in blocks:
                cells.append(builder.gep(store, [value]))
                continue
            with builder.goto_entry_block():
                cells.append(builder.alloca(value.type))
            builder.store(value, cells[-1])
        kind = ir.FunctionType(ir.VoidType(), [cell.type for cell in cells])
        builder.call(ir.Function(builder.module, kind, symbol), cells)
        return builder.load(cells[-1])

    routine: Callable[..., int] = intrinsic(lambda _, store, own: (types.int64(store, own), emit))
    return routine


_potrf = _bind("cython_lapack", "dpotrf", 2)
_trsm = _bind("cython_blas", "dtrsm", 7, 9)
_syrk = _bind("cython_blas", "dsyrk", 5, 8)


@lean_kernel
def eliminate(
    store: Floats, panel: int, stride: int, update: int, update_stride: int, pivots: int, rest: int
) -> bool:
    """As `tiles.eliminate`, and faster for a large front."""
    if _potrf(store, (_LOWER, pivots, panel, stride, 0)):
        return False
    below = panel + pivots
    _trsm(
        store,
        (_RIGHT, _LOWER, _TRANSPOSED, _PLAIN, rest, pivots, 1.0, panel, stride, below, stride),
    )
    _syrk(store, (_LOWER, _PLAIN, rest, pivots, -1.0, below, stride, 1.0, update, update_stride))
    return True


@lean_kernel
def outer_product(store: Floats, block: int, into: int, rows: int, count: int) -> None:
    """The lower triangle of B·Bᵀ, for a rows × count block B."""
    _syrk(store, (_LOWER, _PLAIN, rows, count, 1.0, block, rows, 0.0, into, rows))
