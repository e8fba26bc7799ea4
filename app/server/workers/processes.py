"""Where workers come from: multiprocessing's fork server, or else fresh interpreters.

The fork server cannot serve while it compiles, nor without its socket in the temporary directory,
whose name may be too long for one and which may be cleaned.
"""

import os
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import connection, forkserver, get_context
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from phistar.app.schema.problem import Cause, Problem
from phistar.solvers.errors import InputError
from phistar.solvers.numerics.machine import cores

_TEMPLATE = "phistar.app.server.template"
_LOADING_SECONDS = 4  # a template that takes longer is compiling, and not worth waiting for
_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",  # or children would import from the current directory
    # BLAS counts the cores by itself, and knows of no quota.
    **dict.fromkeys(("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), str(cores())),
    # Idle threads spin for 2^this cycles. By default, they slow a new worker's first request.
    "OPENBLAS_THREAD_TIMEOUT": "20",
}
_reaping = threading.Lock()  # every start polls all children, and an exit code can be read once


@cache
def start_template() -> Future[None]:
    """Returns at once, with a future that is done when the solvers are loaded.

    On Linux a child dies with the thread that started it, so the caller must be a lasting one.
    """
    if not find_spec("fcntl"):
        raise InputError(
            "The server and `phistar sweep` need Linux or macOS. On Windows, run them under WSL, "
            "or call phistar.sweep from Python."
        )
    os.environ.update(_ENVIRONMENT | dict(os.environ))
    forkserver.set_forkserver_preload([_TEMPLATE])
    with suppress(OSError):
        forkserver.ensure_running()
    loaded: Future[None] = Future()
    loaded.set_running_or_notify_cancel()  # so that no one who waits for it can cancel it

    def load() -> None:
        if code := exit_code(_start(True, import_module, _TEMPLATE)):
            detail = f"The solvers could not be loaded (exit code {code})."
            loaded.set_exception(Problem(Cause.INTERRUPTED, detail))
        else:
            loaded.set_result(None)

    threading.Thread(target=load, daemon=True).start()  # the program may end while it compiles
    return loaded


def start_worker(may_fork: bool, *call: Any) -> BaseProcess:
    fork = may_fork and bool(wait([start_template()], _LOADING_SECONDS).done)
    with _reaping:
        return _start(fork, *call)


def exit_code(process: BaseProcess) -> int | None:
    """Waits for its end. The code is 255 if it was lost with the fork server."""
    connection.wait([process.sentinel])
    with _reaping:
        process.join()
    return process.exitcode


def _start(fork: bool, function: Any, *arguments: Any) -> BaseProcess:
    def start(method: str) -> BaseProcess:
        context: Any = get_context(method)
        process: BaseProcess = context.Process(target=function, args=arguments, daemon=True)
        process.start()
        return process

    try:
        os.chdir(Path.cwd())  # as the child will
    except OSError:
        os.chdir("/")
    if fork:
        with suppress(OSError, EOFError):
            return start("forkserver")
    return start("spawn")
