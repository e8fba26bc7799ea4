"""How hot loops are compiled: cached on disk, without the GIL, with IEEE division."""

import inspect
import pkgutil
from collections.abc import Callable
from functools import update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

from numba.core import event
from numba.extending import overload

from phistar.solvers.numerics import clock
from phistar.solvers.numerics.kernel_cache import cached_jit, source_digest

_Function = TypeVar("_Function", bound=Callable[..., Any])

# A product may be fused with a sum. Sums are not reordered: the order would depend on which kernels
# the process had loaded before, and a search makes percents of a last digit.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nsz"}}


def kernel(function: _Function) -> _Function:
    return cast(_Function, Kernel(function))


def lean_kernel(function: _Function) -> _Function:
    """A kernel that allocates nothing, so that it need not count references to its arrays.

    Counting halves the speed of the flows. numba shows the option in `register_jitable`.
    """
    return cast(_Function, Kernel(function, _nrt=False))


def inlined(function: _Function) -> _Function:
    """For a few lines in an innermost loop. Like a lean kernel, they may not allocate."""
    return cast(_Function, Kernel(function, _nrt=False, forceinline=True))


class Kernel:
    """Python calls numba's cached dispatcher. Other kernels call an overload, which needs no
    wrapper for Python, and is not compiled again for each constant that they pass."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        update_wrapper(self, function)
        self.dispatcher = cached_jit(function, _OPTIONS | options)
        overload(self, jit_options=_OPTIONS | options, strict=False)(lambda *_, **__: function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self.dispatcher(*arguments, **keywords)
        except SystemError as error:
            # numba runs Python code to return an array, and misreports a Ctrl-C that arrives there.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            raise cause or error from None

    def __reduce__(self) -> tuple[Any, ...]:
        """numba keys a closure's cache on a pickle of the kernels that it holds. So this is the
        same in every process, and changes with their source."""
        function = self.dispatcher.py_func
        held = [cell.cell_contents for cell in function.__closure__ or ()]
        source = source_digest(Path(inspect.getfile(function)))
        return _named, (f"{function.__module__}:{function.__qualname__}", source, held)


def _named(name: str, *_: object) -> object:
    return pkgutil.resolve_name(name)


class Listener(event.Listener):  # type: ignore[misc]
    """Calls these as one of numba's events starts and ends."""

    def __init__(self, start: Callable[[], None], end: Callable[[], None] = lambda: None) -> None:
        self._start, self._end = start, end

    def on_start(self, _: object) -> None:
        self._start()

    def on_end(self, _: object) -> None:
        self._end()


event.register("numba:compiler_lock", Listener(clock.stop, clock.resume))
