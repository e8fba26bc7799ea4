"""Compiling the interior-point method on another core, while this process compiles the rest.

It is half of what the first flow must compile, and is needed last. So it begins with the first
kernel that is not in the cache, which is usually one that reads an MDP.
"""

from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
import numpy as np

from phistar.solvers.numerics.child import Child
from phistar.solvers.numerics.machine import cores

# In the order of their use. Each takes what its annotations say, with arrays that can be written.
_KERNELS = {
    "numerics.cholesky.tree": ("_grow_tree", "_merge", "_number"),
    "numerics.cholesky.analysis": ("place_fronts", "list_rows"),
    "flow.engines.central_path": ("take_turn",),
}
AHEAD = [(f"phistar.solvers.{home}", name) for home, own in _KERNELS.items() for name in own]
_PATIENCE = 30  # seconds to wait for the helper
_helpers: list[Child[None] | None] = []  # one, once it has been thought of


def before_compiling(module: str, name: str) -> None:
    """Starts the helper, or waits for it if this kernel is one of its own."""
    if not _helpers:
        _helpers.append(None)
        if cores() > 1 and (module, name) not in AHEAD:
            with suppress(OSError):  # where no process may start, all is compiled here
                _helpers[0] = Child(_compile)
    if (helper := _helpers[0]) and (module, name) in AHEAD:
        helper.wait(_PATIENCE)


def annotated(kernel: Any) -> tuple[Any, ...]:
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


def _compile() -> None:
    _helpers.append(None)
    for module, name in AHEAD:
        kernel = getattr(import_module(module), name)
        kernel.compile(annotated(kernel))
