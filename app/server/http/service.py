"""What the routes share: the workers, the line of requests that wait for one, and the jobs."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.http.bodies import BodyReader
from phistar.app.server.http.metrics import REQUESTS_IN_HAND
from phistar.app.server.http.responses import respond
from phistar.app.server.jobs.queue import JobQueue
from phistar.app.server.jobs.store import Store
from phistar.app.server.settings import ServerSettings
from phistar.app.server.workers.messages import Assignment, Piece, Progress
from phistar.app.server.workers.pool import WorkerPool
from phistar.app.server.workers.processes import start_template
from phistar.app.server.workers.spool import Payload
from phistar.app.server.workers.supervisor import Allowance
from phistar.app.server.workers.tasks import Caps, answer_body, call, cut_short


class Service:
    """Requests have workers of their own, so that no number of jobs can hold them up."""

    def __init__(self, store: Store, settings: ServerSettings) -> None:
        self.caps = Caps(settings.limits, settings.max_time_limit, settings.threads)
        self.bodies = BodyReader(settings.max_body_mb, settings.transfer_seconds)
        self.jobs = JobQueue(store, settings)
        allowance = Allowance(settings.memory_limit_mb, settings.fork_workers)
        self.pool = WorkerPool(settings.request_workers, allowance, store.folder)
        self._settings = settings
        self._free_workers = asyncio.Semaphore(settings.request_workers)
        self._in_hand = 0
        self._stopped: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        REQUESTS_IN_HAND.set_function(lambda: self._in_hand)

    async def run(self, request: Request, task: Assignment) -> Payload:
        """Once the body has been read. The worker is killed if the caller leaves."""
        work = asyncio.create_task(self._run(task))
        caller_left = asyncio.create_task(_disconnection(request))
        endings: list[asyncio.Future[Any]] = [work, caller_left, self._stopped]
        try:
            done, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            caller_left.cancel()
        if work in done:
            return work.result()
        if caller_left in done:
            raise ClientDisconnect
        raise Problem(Cause.INTERRUPTED, "The server is stopping. Send the request again.")

    def interrupt_requests(self) -> None:
        with suppress(asyncio.InvalidStateError):
            self._stopped.set_result(None)

    async def close(self) -> None:
        self.interrupt_requests()
        await self.jobs.close()
        await self.pool.close()

    async def _run(self, task: Assignment) -> Payload:
        last_report = None

        def report(message: Progress | Piece) -> None:
            nonlocal last_report
            if isinstance(message, Progress):
                last_report = message

        async with self._turn():
            try:
                return await self.pool.run(task, report)
            except Problem as problem:
                if last_report and problem.cause in (Cause.TIME_LIMIT, Cause.MEMORY_LIMIT):
                    return cut_short(last_report, problem)
                if problem.cause is Cause.TIME_LIMIT:
                    advice = "It had nothing to report yet. Raise time_limit."
                    raise Problem(problem.cause, f"{problem} {advice}") from None
                raise

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        settings = self._settings
        advice = "Try again, or POST it to /v1/jobs."
        if self._in_hand >= settings.request_workers + settings.max_waiting_requests:
            raise Problem(Cause.BUSY, f"All workers are busy, and the line is full. {advice}")
        self._in_hand += 1
        try:
            try:
                # Workers that are compiling may take longer than a request should ever wait.
                patience = settings.max_wait_seconds if start_template().done() else None
                async with asyncio.timeout(patience):
                    await self._free_workers.acquire()
            except TimeoutError:
                detail = f"All workers were busy for {patience:g} s. {advice}"
                raise Problem(Cause.BUSY, detail) from None
            try:
                yield
            finally:
                self._free_workers.release()
        finally:
            self._in_hand -= 1


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def solve_in_worker(request: Request, model: type, method: Callable[..., Any]) -> Response:
    service = service_of(request)
    async with service.bodies.read(request) as body:
        task = Assignment(answer_body, (body, service.caps, model, method))
        return respond(await service.run(request, task))


async def in_worker(request: Request, function: Callable[..., bytes], *arguments: Any) -> bytes:
    """`function(body, *arguments)`, for any function at the top level of a module."""
    service = service_of(request)
    async with service.bodies.read(request) as body:
        return bytes(await service.run(request, Assignment(call, (function, body, *arguments))))


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
