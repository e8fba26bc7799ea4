"""How hot loops are compiled: cached on disk, without the GIL, with IEEE division."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from phistar.solvers.numerics.dispatch import Kernel

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets them use vector units. Infinities keep their meaning,
# and the rounding bound of a sum of non-negative terms holds in any order.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
}


def kernel(function: _Function) -> _Function:
    return _compiled(function)


def lean_kernel(function: _Function) -> _Function:
    """A kernel that allocates nothing, so that it need not count references to its arrays."""
    return _compiled(function, _nrt=False)


def inlined(function: _Function) -> _Function:
    """For a few lines in an innermost loop. Like a lean kernel, they may not allocate."""
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: _Function, **options: bool) -> _Function:
    return cast(_Function, Kernel(function, _OPTIONS | options))
