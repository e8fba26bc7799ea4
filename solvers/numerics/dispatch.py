"""numba's dispatcher, made to compile less. This and `kernel_cache` use numba's private parts.

numba optimises a called function, makes machine code of it and wraps it for Python, and then does
the first two again inside each caller. Here a kernel has a twin for other kernels to call, which
goes no further than LLVM's intermediate form. Nor is the wrapper for Python optimised.
"""

import gc
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numba
from numba.core import cpu
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from phistar.solvers.numerics import clock
from phistar.solvers.numerics.ahead import before_compiling
from phistar.solvers.numerics.kernel_cache import KernelCache

_PRIVATE = (
    (cpu.CPUTargetOptions, "_nrt"),
    (CPUDispatcher, "_numba_type_"),
    (CompileResult, "_reduce"),
    (CompileResult, "_rebuild"),
    (JITCodeLibrary, "_optimize_final_module"),
    (JITCodeLibrary, "_finalize_final_module"),
    (numba.njit(lambda: None), "_cache"),
)
if _missing := [name for owner, name in _PRIVATE if not hasattr(owner, name)]:
    raise ImportError(
        f"phistar cannot compile with numba {numba.__version__}, which has no "
        f'{", ".join(_missing)}. Upgrade phistar, or run: pip install "numba>=0.61.2,<0.69"'
    )


class _PlainWrapper(JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions if module.name == "wrapper" else ():
            if not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class _ForPython(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _PlainWrapper(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _ForKernels(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        # Set this late, the flags do not make numba compile its own functions once more.
        state.flags.no_compile = state.flags.no_cpython_wrapper = True
        state.library = _Unfinished(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        key = object().__dir__  # numba wants a built-in function, which it never calls
        result = super().compile_extra(function)._replace(entry_point=key)
        result.target_context.insert_user_function(key, result.fndesc, [result.library])
        return result


class _Twin(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """numba would compile it again for each constant that a caller passes, or starts from."""
        return super().get_call_template(tuple(map(numba.types.unliteral, arguments)), keywords)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        options = {**options, "nopython": True, "no_cfunc_wrapper": True}
        self._twin = _Twin(function, {}, options, pipeline_class=_ForKernels)
        super().__init__(function, {}, options, pipeline_class=_ForPython)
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
