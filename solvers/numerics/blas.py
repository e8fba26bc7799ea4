"""Holds BLAS to one thread for a while, and then leaves it as it was."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_HELD = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so only the first of overlapping calls touches it."""
    if not _HELD.acquire(blocking=False):
        yield
        return
    before = {}
    try:
        for library in _libraries():
            before[library] = library.get_num_threads()
            library.set_num_threads(1)
        yield
    finally:
        for library, threads in before.items():
            library.set_num_threads(threads)
        _HELD.release()


@cache
def _libraries() -> Any:
    """Set one by one, as `ThreadpoolController.limit` would add a tenth to a small request."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
