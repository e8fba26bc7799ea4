"""A second core for one step of work, while whoever hands out the threads has no use for it."""

import _thread
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from phistar.solvers.numerics.blas import blas_has_one_thread

_Result = TypeVar("_Result")
_Other = TypeVar("_Other")
_LENT = ContextVar("spare core", default=False)


@contextmanager
def lending(spare: bool) -> Iterator[None]:
    token = _LENT.set(spare)
    try:
        yield
    finally:
        _LENT.reset(token)


def both(first: Callable[[], _Result], second: Callable[[], _Other]) -> tuple[_Result, _Other]:
    """At once if a core is lent and BLAS does not want it, and otherwise in turn."""
    if not (_LENT.get() and blas_has_one_thread()):
        return first(), second()
    pending: Future[_Other] = Future()
    # `threading` would wait for the thread to wake, which takes as long as a small step.
    _thread.start_new_thread(_fulfil, (pending, second))
    with lending(False):
        own = first()
    return own, second() if pending.cancel() else pending.result()


def _fulfil(pending: Future[_Result], call: Callable[[], _Result]) -> None:
    if pending.set_running_or_notify_cancel():
        try:
            pending.set_result(call())
        except BaseException as error:
            pending.set_exception(error)
