"""The inside of a worker: take a task, run it, send the outcome."""

import ctypes
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.workers.messages import Assignment, Send
from phistar.solvers.errors import InputError

_PR_SET_PDEATHSIG = 1


def ask_kernel_to_end_with_parent() -> None:
    """Works even while native code holds the interpreter's lock, but only on Linux."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def serve_tasks(parent: Connection, niceness: int) -> None:
    ask_kernel_to_end_with_parent()
    threading.Thread(target=_end_with_server, daemon=True).start()
    os.nice(niceness)
    sending = threading.Lock()  # solvers report from several threads

    def send(message: object) -> None:
        with sending:
            parent.send(message)

    server_gone = suppress(EOFError, ConnectionError, pickle.UnpicklingError)
    with server_gone, open(parent.fileno(), "rb", closefd=False) as tasks:
        while True:
            send(_outcome(pickle.load(tasks), send))


def _end_with_server() -> None:
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    os._exit(1)


def _outcome(task: Assignment, send: Send) -> bytes | Problem:
    try:
        return task.function(send, *task.arguments)
    except InputError as error:
        return Problem.from_input(error)
    except MemoryError:
        return Problem(Cause.MEMORY_LIMIT, "The machine has too little memory for this request.")
    except Exception as error:
        # The message is left out of the log, as it may quote the MDP.
        name = type(error).__name__
        print(f"{name} in a worker:", *traceback.format_tb(error.__traceback__), file=sys.stderr)
        return Problem(Cause.INTERNAL, f"{name}: {error}. Please report this, with the request.")
