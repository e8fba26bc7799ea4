"""The inside of the template, which forks workers, and of a worker, which runs tasks."""

import ctypes
import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.workers.messages import Assignment, Bulk, Paused, Piece, Send
from phistar.app.server.workers.spool import BULKY, CHUNK
from phistar.solvers.errors import InputError
from phistar.solvers.numerics import clock

_PR_SET_PDEATHSIG = 1
_PARENT_GONE = (EOFError, ConnectionError, pickle.UnpicklingError)


def ask_kernel_to_end_with_parent() -> None:
    """Works even while native code holds the interpreter's lock, but only on Linux."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def serve_forks(parent: Connection) -> None:
    """Answers None and a pipe with a new worker's id, and an id with that worker's exit code."""
    with suppress(*_PARENT_GONE):
        parent.send(None)
        while True:
            pid = parent.recv()
            parent.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) if pid else _fork(parent))


def _fork(parent: Connection) -> int:
    with Connection(recv_handle(parent)) as pipe:
        if pid := os.fork():
            return pid
        try:
            parent.close()
            ask_kernel_to_end_with_parent()
            serve_tasks(pipe)
        finally:
            os._exit(1)


def serve_tasks(parent: Connection) -> None:
    threading.Thread(target=_end_with_server, daemon=True).start()
    sending = threading.Lock()  # solvers report from several threads

    def send(message: object) -> None:
        piece, data = (message.index, message.data) if type(message) is Piece else (None, message)
        with sending:
            if isinstance(data, bytes) and len(data) > BULKY:
                parent.send(Bulk(piece))
                for start in range(0, len(data), CHUNK):
                    parent.send_bytes(data[start : start + CHUNK])
                parent.send_bytes(b"")
            else:
                parent.send(message)

    clock.watchers.append(lambda stopped: send(Paused(stopped)))
    with suppress(*_PARENT_GONE), open(parent.fileno(), "rb", closefd=False) as tasks:
        os.nice(parent.recv())
        send(Paused(False))
        while True:
            task = pickle.load(tasks)
            send(None)  # a receipt
            send(_outcome(task, send))
            del task  # an idle worker holds no body


def _end_with_server() -> None:
    os.read(0, 1)  # the server holds the other end of standard input, and writes nothing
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
