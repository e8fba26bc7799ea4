"""Compiling kernels on other cores, while this process compiles those that it needs first."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np

from phistar.solvers.numerics.child import Child
from phistar.solvers.numerics.dispatch import Kernel
from phistar.solvers.numerics.machine import cores


def compile_ahead(*functions: Callable[..., Any]) -> None:
    """For kernels that take what their annotations say, with flat arrays that can be written."""
    kernels = [cast(Kernel, function) for function in functions]
    missing = [kernel for kernel in kernels if not kernel.is_compiled(annotated(kernel))]
    helpers = min(cores() - 1, len(missing))
    for share in (missing[first::helpers] for first in range(helpers)):
        with suppress(OSError):  # where no process may start, they are compiled here
            helper = Child(_compile, [(kernel.__module__, kernel.__name__) for kernel in share])
            for kernel in share:
                kernel.helper = helper


def annotated(kernel: Kernel) -> tuple[Any, ...]:
    hints = get_type_hints(kernel.py_func, include_extras=True)
    return tuple(numba.typeof(_example(hints[name])) for name in hints if name != "return")


def _example(hint: Any) -> Any:
    if hasattr(hint, "_fields"):
        return hint(*map(_example, get_type_hints(hint, include_extras=True).values()))
    if get_origin(hint) is Annotated:  # one record, or an array of them
        kind, records = get_args(hint)[0], np.zeros(1, get_args(hint)[1])
        return records[0] if kind is Any else records
    if get_args(hint):  # NDArray[scalar], however this NumPy spells it
        scalar = get_args(hint)[-1]
        return np.empty(0, (get_args(scalar) or [scalar])[0])
    return hint()


def _compile(names: Sequence[tuple[str, str]]) -> None:
    for module, name in names:
        kernel = getattr(import_module(module), name)
        kernel.compile(annotated(kernel))
