"""Handing jobs from a kernel to one on another thread, in about a microsecond.

The helper is optional: a job that it has not begun is taken back. Both wait by offering their core
to others, so little is lost when the machine is busy.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import intrinsic

from phistar.solvers.numerics.arrays import Ints
from phistar.solvers.numerics.compiled import inlined
from phistar.solvers.numerics.spare_core import both

STOP = -1
_POSTED, _DONE = 0, 8  # on two cache lines

if sys.platform == "win32":
    _YIELD = ctypes.windll.kernel32.SwitchToThread
else:
    _YIELD = ctypes.CDLL(None).sched_yield
llvmlite.binding.add_symbol("phistar_yield", ctypes.cast(_YIELD, ctypes.c_void_p).value)
_offer_core: Callable[[], int] = types.ExternalFunction("phistar_yield", types.intc())


def _atomic_swap(_: Any, box: Any, place: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entries = context.make_array(box)(context, builder, arguments[0]).data
        entry = builder.gep(entries, [arguments[1]])
        return builder.atomic_rmw("xchg", entry, arguments[2], "seq_cst")

    return types.int64(box, types.int64, types.int64), emit


_swap: Callable[[Ints, int, int], int] = intrinsic(_atomic_swap)  # returns what was there


def with_helper(call: Callable[[Ints, bool], None], wanted: bool) -> None:
    """call(box, leading) must end by posting `STOP` if it leads, and otherwise on getting that."""
    box = np.zeros(_DONE + 1, np.int64)
    if not wanted:
        return call(box, True)
    try:
        both(partial(call, box, True), partial(call, box, False))
    finally:
        box[_POSTED] = STOP  # even after Ctrl-C


@inlined
def post(box: Ints, job: int) -> None:
    """A job is a positive number."""
    _swap(box, _POSTED, job)


@inlined
def taken_back(box: Ints) -> bool:
    """If not, the helper has done the job by the time that this returns."""
    if _swap(box, _POSTED, 0):
        return True
    while not _swap(box, _DONE, 0):
        _offer_core()
    return False


@inlined
def next_job(box: Ints) -> int:
    while True:
        job = _swap(box, _POSTED, 0)
        if job:
            return job
        _offer_core()


@inlined
def report_done(box: Ints) -> None:
    _swap(box, _DONE, 1)
