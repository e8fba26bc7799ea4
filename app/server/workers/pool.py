"""Workers as the event loop sees them: a fixed number of places in which to await a task."""

import asyncio
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Protocol

from phistar.app.schema.problem import Problem
from phistar.app.server.workers.messages import Assignment, Piece, Progress, Report
from phistar.app.server.workers.supervisor import Allowance, Supervisor, start_template


class Backend(Protocol):
    @property
    def capacity(self) -> int:
        """How many tasks can run at once; 0 while none can."""

    async def run(self, task: Assignment, report: Report) -> bytes:
        """Calls `report` on the event loop. Cancelling kills the worker."""

    async def close(self) -> None: ...


class Pool:
    """The backend on this machine."""

    def __init__(self, size: int, allowance: Allowance) -> None:
        self._size = size
        self._supervisor = Supervisor(allowance)
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="supervisor")
        start_template()
        warm: Future[None] = Future()
        self._warm = asyncio.wrap_future(warm)
        # A daemon, so that the program can end while kernels are still compiling.
        threading.Thread(target=self._warm_up, args=(warm,), daemon=True).start()

    def _warm_up(self, warm: Future[None]) -> None:
        try:
            self._supervisor.warm()
        except Problem as problem:
            warm.set_exception(problem)
        else:
            warm.set_result(None)

    async def ready(self) -> None:
        await asyncio.shield(self._warm)

    @property
    def capacity(self) -> int:
        if not self._warm.done():
            return 0
        self._warm.result()  # raises if no worker could be started
        return self._size

    async def run(self, task: Assignment, report: Report = lambda message: None) -> bytes:
        await self.ready()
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
