"""numba's compiler, made to do less.

numba optimises a called function, makes machine code of it and wraps it for Python, and then does
the first two again inside each caller. Here a function that a kernel calls goes no further than
LLVM's intermediate form. Nor is the wrapper for Python optimised.
"""

import copy
from collections.abc import Callable
from functools import cache
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering

from phistar.solvers.numerics.lowering import Lowering

# For closures, array expressions and the like, which a kernel that allocates nothing has none of.
_NEEDLESS = {"with_lifting", "inline_closure_likes", "inline_overloads", "nopython_rewrites"}


def _remembering(context: Any) -> Any:
    """A typing context that works out a built-in function once for each choice of types."""
    own, resolve = copy.copy(context), cache(lambda *call: context.resolve_function_type(*call, {}))

    def resolve_function_type(function: Any, arguments: Any, keywords: Any) -> Any:
        module = getattr(getattr(function, "typing_key", None), "__module__", None)
        if module in ("_operator", "builtins") and not keywords:
            return resolve(function, tuple(arguments))
        return context.resolve_function_type(function, arguments, keywords)

    own.resolve_function_type = resolve_function_type
    own.resolve_setitem = cache(context.resolve_setitem)
    return own


_TYPING = _remembering(cpu_target.typing_context)


class _PlainWrapper(JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions if module.name == "wrapper" else ():
            if not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class ForPython(Compiler):  # type: ignore[misc]
    library: Any = _PlainWrapper

    def define_pipelines(self) -> Any:
        state = self.state
        state.typingctx = _TYPING
        state.library = self.library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        [pipeline] = super().define_pipelines()
        pipeline.passes[:] = [
            (Lowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
            if state.flags.nrt or step.name() not in _NEEDLESS
        ]
        pipeline.finalize()
        return [pipeline]


class ForKernels(ForPython):
    library = _Unfinished

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        key = object().__dir__  # numba wants a built-in function, which it never calls
        result = super().compile_extra(function)._replace(entry_point=key)
        result.target_context.insert_user_function(key, result.fndesc, [result.library])
        return result

    def define_pipelines(self) -> Any:
        # Set this late, the flags do not make numba compile its own functions once more.
        self.state.flags.no_compile = self.state.flags.no_cpython_wrapper = True
        return super().define_pipelines()
