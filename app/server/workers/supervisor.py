"""Running a task in a child process, which is killed at its deadline or its memory cap.

This is blocking code, used alike by the server's threads and by a Dask worker's.
"""

import pickle
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import psutil

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.settings import MEGABYTE
from phistar.app.server.workers.child import serve_tasks
from phistar.app.server.workers.messages import (
    CLERICAL_SECONDS,
    Assignment,
    Bulk,
    Deadline,
    Listener,
    Paused,
    Piece,
)
from phistar.app.server.workers.processes import exit_code, start_template, start_worker
from phistar.app.server.workers.spool import Payload, Spool

_CHECK_EVERY = 0.02  # seconds between looks at the limits; messages wake the parent at once
_TEMPLATE_LOST = 255  # the exit code of a worker that went with the fork server
_RETIRE_ABOVE = 200 * MEGABYTE  # allocators keep what a large solve has freed


@dataclass(frozen=True)
class Allowance:
    memory_mb: int  # beyond what an idle worker holds
    may_fork: bool
    niceness: int = 0


class _NeverTaken(Problem):
    """The worker died before it had the task, which is therefore not to blame."""


class Supervisor:
    """Keeps idle workers, and starts another when none is idle."""

    def __init__(self, allowance: Allowance, spool_folder: Path | None = None) -> None:
        self._allowance = allowance
        self._spool_folder = spool_folder  # without one, large answers stay in memory
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()

    def run(self, task: Assignment, report: Listener, cancelled: Callable[[], bool]) -> Payload:
        while worker := self._take_idle():
            with suppress(_NeverTaken):
                return self._run_in(worker, task, report, cancelled)
        try:
            worker = _Worker(self._allowance, self._spool_folder)
        except (OSError, psutil.Error) as error:
            raise Problem(Cause.INTERRUPTED, f"No worker could be started: {error}") from error
        return self._run_in(worker, task, report, cancelled)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().kill()

    def _take_idle(self) -> "_Worker | None":
        with self._lock:
            while self._idle:
                worker = self._idle.pop()
                if not (worker.stands_in and start_template().done()):
                    return worker
                worker.kill()
        return None

    def _run_in(
        self, worker: "_Worker", task: Assignment, report: Listener, cancelled: Callable[[], bool]
    ) -> Payload:
        try:
            outcome = worker.run(task, report, cancelled)
        except BaseException:
            worker.kill()
            raise
        if worker.growth() > min(_RETIRE_ABOVE, self._allowance.memory_mb * MEGABYTE // 2):
            worker.kill()
        else:
            with self._lock:
                self._idle.append(worker)
        if isinstance(outcome, Problem):
            raise outcome
        return outcome


class _Worker:
    def __init__(self, allowance: Allowance, spool_folder: Path | None) -> None:
        self._allowance = allowance
        self._spool_folder = spool_folder
        self._pipe, far_end = Pipe()
        with far_end:
            self._child = start_worker(allowance.may_fork, serve_tasks, far_end, allowance.niceness)
        self.stands_in = allowance.may_fork and not start_template().done()  # while that compiles
        self._process = psutil.Process(self._child.pid)
        self._inbox = select.poll()  # the pipe's own `poll` builds a selector at every call
        self._inbox.register(self._pipe, select.POLLIN)
        self._idle_size = 0
        self._deadline = self._next_check = time.monotonic()
        # When the pause began, and the growth by then. Starting is the first.
        self._pause: tuple[float, int] | None = self._deadline, 0

    def growth(self) -> int:
        """Of resident memory, less the libraries' code where the system tells it apart."""
        with suppress(psutil.NoSuchProcess):
            memory = self._process.memory_info()
            return int(memory.rss - getattr(memory, "shared", 0)) - self._idle_size
        return 0

    def kill(self) -> int | None:
        """Returns its exit code."""
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        self._pipe.close()
        return exit_code(self._child)

    def run(
        self, task: Assignment, report: Listener, cancelled: Callable[[], bool]
    ) -> Payload | Problem:
        """Returns the task's outcome, and raises if the worker has to go."""
        failure: type[Problem] = _NeverTaken
        try:
            while self._pause:
                self._note(self._receive(cancelled))
            self._note(Deadline(CLERICAL_SECONDS))
            # Streamed, as the pipe's own `send` and `recv` would copy a large body three times.
            with open(self._pipe.fileno(), "wb", closefd=False) as stream:
                pickler = pickle.Pickler(stream)
                pickler.fast = True  # or it would hold on to every chunk of a spool
                pickler.dump(task)
            self._receive(cancelled)  # its receipt
            failure = Problem
            while not isinstance(message := self._receive(cancelled), Payload | Problem):
                if isinstance(message, Deadline | Paused):
                    self._note(message)
                else:
                    report(message)
                    if time.monotonic() >= self._next_check:
                        self._check(cancelled)
            return message
        except (EOFError, OSError):
            raise failure(*self._death()) from None

    def _receive(self, cancelled: Callable[[], bool]) -> Any:
        while not self._inbox.poll(1000 * _CHECK_EVERY):
            self._check(cancelled)
        message = self._pipe.recv()
        if not isinstance(message, Bulk):
            return message
        data = Spool(self._spool_folder, iter(self._pipe.recv_bytes, b""))
        return data if message.piece is None else Piece(message.piece, data)

    def _note(self, message: Deadline | Paused) -> None:
        now = time.monotonic()
        if isinstance(message, Deadline):
            self._deadline = (self._pause[0] if self._pause else now) + message.seconds
        elif message.now:
            self._pause = now, self.growth()
        elif self._pause:
            (since, growth), self._pause = self._pause, None
            self._deadline += now - since
            self._idle_size += self.growth() - growth

    def _check(self, cancelled: Callable[[], bool]) -> None:
        self._next_check = time.monotonic() + _CHECK_EVERY
        if cancelled():
            raise Problem(Cause.INTERRUPTED, "The work was cancelled.")
        if self._pause:
            return
        if self.growth() > self._allowance.memory_mb * MEGABYTE:
            raise Problem(
                Cause.MEMORY_LIMIT,
                f"The solve was stopped at the memory limit of {self._allowance.memory_mb} MB. Ask "
                "for fewer quantities or a shorter horizon, or raise PHISTAR_MEMORY_LIMIT_MB.",
            )
        if time.monotonic() > self._deadline:
            raise Problem(
                Cause.TIME_LIMIT, "The work was stopped in mid-step, just after its time limit."
            )

    def _death(self) -> tuple[Cause, str]:
        code = self.kill()
        # A service manager may send SIGTERM to every process at once: the task is not to blame.
        if code in (-signal.SIGTERM, _TEMPLATE_LOST):
            return Cause.INTERRUPTED, "The worker was told to stop. Send the request again."
        return Cause.CRASHED, (
            f"The worker process ended with code {code}. If that is -9, the system may have run "
            "out of memory."
        )
