"""numba's dispatcher, for Python to call, with a twin for other kernels to call."""

import gc
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numba
from numba.core import cpu
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.lowering import Lower
from numba.core.registry import CPUDispatcher

from phistar.solvers.numerics import clock
from phistar.solvers.numerics.ahead import before_compiling
from phistar.solvers.numerics.kernel_cache import KernelCache
from phistar.solvers.numerics.pipelines import ForKernels, ForPython

_PRIVATE = (
    (cpu.CPUTargetOptions, "_nrt"),
    (CPUDispatcher, "_numba_type_"),
    (CompileResult, "_reduce"),
    (CompileResult, "_rebuild"),
    (Lower, "_cast_var"),
    (JITCodeLibrary, "_optimize_final_module"),
    (JITCodeLibrary, "_finalize_final_module"),
    (numba.njit(lambda: None), "_cache"),
)
if _missing := [name for owner, name in _PRIVATE if not hasattr(owner, name)]:
    raise ImportError(
        f"phistar cannot compile with numba {numba.__version__}, which has no "
        f'{", ".join(_missing)}. Upgrade phistar, or run: pip install "numba>=0.61.2,<0.69"'
    )


class _Twin(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """numba would compile it again for each constant that a caller passes, or starts from."""
        return super().get_call_template(tuple(map(numba.types.unliteral, arguments)), keywords)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        options = {**options, "nopython": True, "no_cfunc_wrapper": True}
        self._twin = _Twin(function, {}, options, pipeline_class=ForKernels)
        super().__init__(function, {}, options, pipeline_class=ForPython)
        self._cache = KernelCache(function)

    @property
    def _numba_type_(self) -> Any:
        return self._twin._numba_type_

    def compile(self, signature: Any) -> Any:
        """Or load it. Collecting garbage meanwhile would add a tenth to the time."""
        with ExitStack() as stack:
            clock.stop()
            stack.callback(clock.resume)
            if not self._cache.holds(signature, self.targetctx):
                before_compiling(self.__module__, self.__name__)
            stack.enter_context(global_compiler_lock)  # so that one thread at a time decides
            if gc.isenabled():
                gc.disable()
                stack.callback(gc.enable)
            return super().compile(signature)
