"""How hot loops are compiled: cached on disk, without the GIL, with IEEE division."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from phistar.solvers.numerics import clock
from phistar.solvers.numerics.kernel_cache import Locator, folder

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
    cache = folder(Path(inspect.getfile(function))) is not None
    # The setting is read only here, so other libraries' functions never see ours.
    theirs = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{Locator.__module__}.{Locator.__name__}"
    try:
        return cast(_Function, numba.njit(function, cache=cache, **_OPTIONS, **options))
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = theirs


class _StopsTheClock(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        clock.stop()

    def on_end(self, _: object) -> None:
        clock.resume()


event.register("numba:compiler_lock", _StopsTheClock())
