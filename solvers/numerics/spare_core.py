"""A second core for one step of work, while whoever hands out the threads has no use for it."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from phistar.solvers.numerics.blas import blas_has_one_thread

_Result = TypeVar("_Result")
_LENT: ContextVar[Executor | None] = ContextVar("spare core", default=None)


@contextmanager
def lending(idle: Executor | None) -> Iterator[None]:
    token = _LENT.set(idle)
    try:
        yield
    finally:
        _LENT.reset(token)


def both(first: Callable[[], _Result], second: Callable[[], _Result]) -> tuple[_Result, _Result]:
    """At once if a core is lent and BLAS does not want it, and otherwise in turn."""
    if (idle := _LENT.get()) is None or not blas_has_one_thread():
        return first(), second()
    pending = idle.submit(second)
    with lending(None):
        own = first()
    return own, second() if pending.cancel() else pending.result()
