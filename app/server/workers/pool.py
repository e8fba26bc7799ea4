"""Workers as the event loop sees them: a fixed number of places in which to await a task."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from phistar.app.schema.problem import Problem
from phistar.app.server.workers.messages import Assignment, Listener, Piece, Progress
from phistar.app.server.workers.spool import Payload
from phistar.app.server.workers.supervisor import Allowance, Supervisor


class Backend(Protocol):
    @property
    def capacity(self) -> int:
        """How many tasks can run at once; 0 while none can."""

    async def run(self, task: Assignment, report: Listener) -> Payload:
        """Calls `report` on the event loop. Cancelling kills the worker."""

    async def close(self) -> None: ...


class WorkerPool:
    """The backend on this machine."""

    def __init__(self, size: int, allowance: Allowance, spool_folder: Path) -> None:
        self.capacity = size
        self._supervisor = Supervisor(allowance, spool_folder)
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="supervisor")

    async def run(self, task: Assignment, report: Listener = lambda message: None) -> Payload:
        loop = asyncio.get_running_loop()
        cancelled = threading.Event()

        def report_on_loop(message: Progress | Piece) -> None:
            loop.call_soon_threadsafe(report, message)

        running = self._threads.submit(self._supervisor.run, task, report_on_loop, cancelled.is_set)
        try:
            return await asyncio.wrap_future(running)
        except asyncio.CancelledError:
            cancelled.set()
            if not running.cancel():
                # Once this returns, the core is free and everything has been reported.
                with suppress(Problem):
                    await asyncio.wrap_future(running)
            raise

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        self._supervisor.close()
