"""Running a task in a child process, which is killed at its deadline or its memory cap.

This is blocking code, used alike by the server's threads and by a Dask worker's.
"""

import multiprocessing
import multiprocessing.forkserver
import os
import pickle
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.settings import MEGABYTE
from phistar.app.server.workers.child import serve_tasks
from phistar.app.server.workers.messages import Assignment, Deadline, Report

_CHECK_EVERY = 0.02  # seconds between looks at the limits; messages wake the parent at once

_RETIRE_ABOVE = 200 * MEGABYTE  # allocators keep what a large solve has freed
_FORK_SERVER_LOST = 255  # the exit code that multiprocessing then reports

_CONTEXT = multiprocessing.get_context("forkserver")
# Starting a process polls all the others, which races with joining one of them.
_PROCESS_TABLE = threading.Lock()


@dataclass(frozen=True)
class Allowance:
    memory_mb: int  # beyond what an idle worker holds
    seconds: float  # until the task sets a deadline of its own
    niceness: int = 0


def start_template() -> None:
    """Returns at once. The template dies with the calling thread, so that must be a lasting one."""
    os.environ["PYTHONSAFEPATH"] = "1"  # or it would import from the current directory
    _CONTEXT.set_forkserver_preload(["phistar.app.server.template"])
    multiprocessing.forkserver.ensure_running()


class Supervisor:
    """Keeps idle workers, and forks another when none is idle."""

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()

    def warm(self) -> None:
        """Blocks until a worker is idle, which takes as long as the kernels take to compile."""
        self._release(self._acquire())

    def run(self, task: Assignment, report: Report, cancelled: Callable[[], bool]) -> bytes:
        worker = self._acquire()
        try:
            outcome = worker.run(task, report, cancelled)
        except BaseException:
            worker.kill()
            raise
        self._release(worker)
        if isinstance(outcome, Problem):
            raise outcome
        return outcome

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().kill()

    def _acquire(self) -> "_Worker":
        with self._lock:
            while self._idle:
                worker = self._idle.pop()
                if worker.is_listening():
                    return worker
                worker.kill()
        try:
            return _Worker(self._allowance)
        except (OSError, EOFError, psutil.Error) as error:
            raise Problem(Cause.INTERRUPTED, f"No worker could be started: {error}") from error

    def _release(self, worker: "_Worker") -> None:
        if worker.growth() > min(_RETIRE_ABOVE, self._allowance.memory_mb * MEGABYTE // 2):
            worker.kill()
            return
        with self._lock:
            self._idle.append(worker)


class _Worker:
    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._pipe, far_end = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(
            target=serve_tasks, args=(far_end, allowance.niceness), daemon=True
        )
        with far_end, _PROCESS_TABLE:
            start_template()
            self._process.start()
        self._usage = psutil.Process(self._process.pid)
        self._idle_size = self._size()
        self._inbox = select.poll()  # the pipe's own `poll` builds a selector at every call
        self._inbox.register(self._pipe, select.POLLIN)

    def is_listening(self) -> bool:
        """An idle worker sends nothing, so anything to read is the end of the pipe."""
        return not self._inbox.poll(0)

    def growth(self) -> int:
        with suppress(psutil.NoSuchProcess):
            return self._size() - self._idle_size
        return 0

    def _size(self) -> int:
        """Resident memory, less the libraries' code where the system tells it apart."""
        memory = self._usage.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))

    def kill(self) -> int | None:
        with _PROCESS_TABLE:
            self._process.kill()
            self._process.join()
        self._pipe.close()
        return self._process.exitcode

    def run(
        self, task: Assignment, report: Report, cancelled: Callable[[], bool]
    ) -> bytes | Problem:
        """Returns the task's outcome, and raises if the worker has to go."""
        next_check = time.monotonic() + _CHECK_EVERY
        deadline = time.monotonic() + self._allowance.seconds
        try:
            # Streamed, as the pipe's own `send` and `recv` would copy a large body three times.
            with open(self._pipe.fileno(), "wb", closefd=False) as stream:
                pickle.dump(task, stream)
            while True:
                if self._inbox.poll(1000 * _CHECK_EVERY):
                    message = self._pipe.recv()
                    if isinstance(message, bytes | Problem):
                        return message
                    if isinstance(message, Deadline):
                        deadline = time.monotonic() + message.seconds
                    else:
                        report(message)
                if time.monotonic() >= next_check:
                    self._check(deadline, cancelled)
                    next_check = time.monotonic() + _CHECK_EVERY
        except (EOFError, OSError):
            raise self._death() from None

    def _check(self, deadline: float, cancelled: Callable[[], bool]) -> None:
        if cancelled():
            raise Problem(Cause.INTERRUPTED, "The work was cancelled.")
        if self.growth() > self._allowance.memory_mb * MEGABYTE:
            raise Problem(
                Cause.MEMORY_LIMIT,
                f"The solve was stopped at the memory limit of {self._allowance.memory_mb} MB. Ask "
                "for fewer quantities or a shorter horizon, or raise PHISTAR_MEMORY_LIMIT_MB.",
            )
        if time.monotonic() > deadline:
            raise Problem(
                Cause.TIME_LIMIT,
                "The work was stopped in mid-step, just after its time limit.",
            )

    def _death(self) -> Problem:
        code = self.kill()
        # A service manager may send SIGTERM to every process at once: the task is not to blame.
        if code in (-signal.SIGTERM, _FORK_SERVER_LOST):
            return Problem(
                Cause.INTERRUPTED, "The worker was told to stop. Send the request again."
            )
        return Problem(
            Cause.CRASHED,
            f"The worker process ended with code {code}. If that is -9, the system may have run "
            "out of memory.",
        )
