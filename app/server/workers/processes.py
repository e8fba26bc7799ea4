"""Where workers come from: copies of the template once that is warm, or else fresh interpreters.

multiprocessing's fork server would need a socket in the temporary directory, whose name may be too
long for one and which may be cleaned. These processes share nothing but pipes.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from importlib.util import find_spec
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import NamedTuple

from phistar.app.schema.problem import Cause, Problem
from phistar.solvers.errors import InputError
from phistar.solvers.numerics.machine import cores

TEMPLATE_LOST = 255  # in place of the exit code of a worker that went with it
_LOADING_SECONDS = 4  # a template that takes longer is compiling, and not worth waiting for
_BLAS_SETTINGS = {
    # It counts the cores by itself, and knows of no quota.
    **dict.fromkeys(("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), str(cores())),
    # Idle threads spin for 2^this cycles. By default, they slow a new worker's first request.
    "OPENBLAS_THREAD_TIMEOUT": "20",
}


class Child(NamedTuple):
    pid: int
    reap: Callable[[], int]  # waits for its end, and gives its exit code
    forked: bool


def _launch(role: str, pipe: Connection) -> subprocess.Popen[bytes]:
    """On Linux the child dies with the calling thread, so that must be a lasting one."""
    # -P, or it would import from the current directory.
    command = [sys.executable, "-P", "-m", "phistar.app.server.template", role, str(pipe.fileno())]
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        pass_fds=[pipe.fileno()],
        env={**_BLAS_SETTINGS, **os.environ},
    )


class Template:
    def __init__(self) -> None:
        self._pipe, far_end = Pipe()
        with far_end:
            self.process = _launch("template", far_end)
        self._loaded_by = time.monotonic() + _LOADING_SECONDS
        self._lock = threading.Lock()
        self.warm: Future[None] = Future()
        self.warm.set_running_or_notify_cancel()  # so that no one who waits for it can cancel it
        # A daemon, so that the program can end while kernels are still compiling.
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        try:
            self.warm.set_result(self._pipe.recv())
        except (EOFError, OSError):
            detail = f"The solvers could not be loaded (exit code {self.process.wait()})."
            self.warm.set_exception(Problem(Cause.INTERRUPTED, detail))

    def is_warm(self) -> bool:
        return self.warm.done() and not self.warm.exception()

    def fork(self, pipe: Connection) -> Child | None:
        """None while it is compiling, or if it has died."""
        wait([self.warm], self._loaded_by - time.monotonic())
        if self.is_warm():
            with self._lock, suppress(EOFError, OSError):
                self._pipe.send(None)
                send_handle(self._pipe, pipe.fileno(), self.process.pid)
                pid = self._pipe.recv()
                return Child(pid, lambda: self._reap(pid), forked=True)
        return None

    def _reap(self, pid: int) -> int:
        with self._lock, suppress(EOFError, OSError):
            self._pipe.send(pid)
            return int(self._pipe.recv())
        return TEMPLATE_LOST


_template: Template | None = None
_starting = threading.Lock()


def start_template() -> Template:
    """The one that is running, or a new one. Returns at once."""
    global _template
    if not find_spec("fcntl"):
        raise InputError(
            "The server and `phistar sweep` need Linux or macOS. On Windows, run them under WSL, "
            "or call phistar.sweep from Python."
        )
    with _starting:
        if _template is None or _template.process.poll() is not None:
            _template = Template()
        return _template


def start_worker(pipe: Connection, may_fork: bool) -> Child:
    if may_fork and (copy := start_template().fork(pipe)):
        return copy
    process = _launch("worker", pipe)
    return Child(process.pid, process.wait, forked=False)
