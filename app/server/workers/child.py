"""The inside of a worker, which runs one task after another."""

import ctypes
import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing import current_process, parent_process
from multiprocessing.connection import Connection

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.workers.messages import Assignment, Bulk, Paused, Piece, Send
from phistar.app.server.workers.spool import BULKY, CHUNK
from phistar.solvers.errors import InputError
from phistar.solvers.numerics import clock

_PR_SET_PDEATHSIG = 1


def load_tasks() -> None:
    """Ties the process to its parent first, as the imports are slow."""
    if sys.platform == "linux":  # it works even while native code holds the interpreter's lock
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server to act on
    current_process().daemon = False  # so that a solver may start processes
    import_module("phistar.app.server.jobs.pieces")


def serve_tasks(parent: Connection, niceness: int) -> None:
    threading.Thread(target=_end_with_server, daemon=True).start()
    load_tasks()
    os.nice(niceness)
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
    parent_gone = suppress(EOFError, ConnectionError, pickle.UnpicklingError)
    with parent_gone, open(parent.fileno(), "rb", closefd=False) as tasks:
        send(Paused(False))
        while True:
            task = pickle.load(tasks)
            send(None)  # a receipt
            send(_outcome(task, send))
            del task  # an idle worker holds no body


def _end_with_server() -> None:
    if server := parent_process():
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
