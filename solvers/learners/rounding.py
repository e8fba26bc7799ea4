"""Fixing the order of arithmetic where its last bit decides a tie, and so a seeded run."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic


def _fence(_: Any, number: Any) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        kind = ir.FunctionType(double, [double])
        fence = builder.module.declare_intrinsic("llvm.arithmetic.fence", [double], kind)
        return builder.call(fence, arguments)

    return number(number), generate


# Inside a kernel: the same number, which the compiler may not regroup or fuse with what follows.
rounded: Callable[[float], float] = intrinsic(_fence)
