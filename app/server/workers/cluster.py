"""The backend on Dask distributed.

Dask cannot stop a running call, so each of its tasks supervises a child process, as the server
does, and passes the child's messages on through a queue at the scheduler.
"""

import asyncio
import functools
import logging
import time
import uuid
from contextlib import suppress
from dataclasses import astuple
from typing import Any

import distributed

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.workers.messages import Assignment, Listener, Piece, Progress
from phistar.app.server.workers.spool import Payload
from phistar.app.server.workers.supervisor import Allowance, Supervisor

_log = logging.getLogger(__name__)
_dask: Any = distributed  # its calls are untyped
_STARTED, _ENDED = "started", "ended"
_CONNECT_SECONDS = 5
_ASK_EVERY = 0.5  # seconds between questions to the scheduler


class Cluster:
    def __init__(self, address: str, allowance: Allowance) -> None:
        self._address = address
        self._allowance = allowance
        self._channel = f"phistar-messages-{uuid.uuid4().hex}"
        self._inboxes: dict[str, asyncio.Queue[Any]] = {}
        self._client: Any = None
        self.capacity = 0
        self._connection = asyncio.create_task(self._stay_connected())

    async def run(self, task: Assignment, report: Listener) -> Payload:
        try:
            outcome = await self._run(task, report)
        except Exception as error:  # Dask has many ways to say that a peer has gone
            raise Problem(Cause.INTERRUPTED, f"The cluster lost the task: {error}") from error
        if isinstance(outcome, Problem):
            raise outcome
        return outcome

    async def close(self) -> None:
        self._connection.cancel()
        await asyncio.wait([self._connection])

    async def _stay_connected(self) -> None:
        while True:
            try:
                async with _dask.Client(
                    self._address, asynchronous=True, set_as_default=False, timeout=_CONNECT_SECONDS
                ) as self._client:
                    await self._listen(await _dask.Queue(self._channel, client=self._client))
            except Exception as error:
                _log.warning("The Dask scheduler does not answer: %s", error)
            await asyncio.sleep(_ASK_EVERY)

    async def _listen(self, queue: Any) -> None:
        """Sorts the tasks' messages, until the scheduler goes."""
        counting = asyncio.create_task(self._count_threads())
        try:
            while True:
                key, message = await queue.get()
                if key in self._inboxes:
                    self._inboxes[key].put_nowait(message)
        finally:
            counting.cancel()
            self.capacity = 0

    async def _count_threads(self) -> None:
        while True:
            with suppress(OSError):
                self.capacity = sum((await self._client.nthreads()).values())
            await asyncio.sleep(_ASK_EVERY)

    async def _run(self, task: Assignment, report: Listener) -> Payload | Problem:
        key = f"phistar-{uuid.uuid4().hex}"
        # Bound beforehand, or Dask would search the arguments for keys of its own.
        call = functools.partial(_supervise, task, self._allowance, self._channel, key)
        future = self._client.submit(call, key=key)
        self._inboxes[key] = asyncio.Queue()
        relay = asyncio.ensure_future(_relay(self._inboxes[key], report))
        result = asyncio.ensure_future(future.result())
        try:
            await asyncio.gather(relay, result)
            outcome: Payload | Problem = result.result()
            return outcome
        finally:
            del self._inboxes[key]
            relay.cancel()
            result.cancel()
            future.release()


async def _relay(inbox: asyncio.Queue[Any], report: Listener) -> None:
    await inbox.get()  # _STARTED
    while (message := await inbox.get()) != _ENDED:
        if message == _STARTED:
            # Dask is running the task again from its start; the job would rather resume.
            raise ConnectionError("a worker has gone")
        is_piece, *fields = message
        report(Piece(*fields) if is_piece else Progress(*fields))


@functools.cache
def _supervisor(allowance: Allowance) -> Supervisor:
    return Supervisor(allowance)


def _supervise(task: Assignment, allowance: Allowance, channel: str, key: str) -> Payload | Problem:
    """Runs in a thread of a Dask worker."""
    client, worker, asked = _dask.get_client(), _dask.get_worker().address, time.monotonic()
    queue = _dask.Queue(channel, client=client)

    def report(message: Progress | Piece) -> None:
        if isinstance(message, Piece):
            queue.put((key, (True, message.index, bytes(message.data))))
        else:
            queue.put((key, (False, *astuple(message))))

    def cancelled() -> bool:
        """The scheduler forgets a task when its job is cancelled, and when the server dies."""
        nonlocal asked
        if time.monotonic() < asked + _ASK_EVERY:
            return False
        asked = time.monotonic()
        return key not in client.processing([worker])[worker]

    queue.put((key, _STARTED))
    try:
        return _supervisor(allowance).run(task, report, cancelled)
    except Problem as problem:
        return problem
    finally:
        queue.put((key, _ENDED))
