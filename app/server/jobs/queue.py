"""The life of jobs: accepted into the store, run oldest first, cancelled, finished, expired."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import orjson

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.jobs.execution import Execution
from phistar.app.server.jobs.pieces import JobPlan, join_pieces
from phistar.app.server.jobs.store import Record, Store, Submission
from phistar.app.server.settings import ServerSettings
from phistar.app.server.workers.messages import Assignment
from phistar.app.server.workers.pool import Backend, WorkerPool
from phistar.app.server.workers.spool import Payload
from phistar.app.server.workers.supervisor import Allowance
from phistar.app.server.workers.tasks import Caps, call

_log = logging.getLogger("phistar.jobs")
_Result = TypeVar("_Result")

_NICENESS = 10  # jobs give way to requests, whose callers are waiting
_JOINERS = 2
_TICK = 1.0  # seconds between looks at the cluster, the expired jobs and a full disk
_CANCEL_SECONDS = 20


@dataclass
class _Attempt:
    cancelled: bool = False
    execution: Execution | None = None
    solving: asyncio.Task[None] | None = None
    task: asyncio.Task[None] = field(init=False)


class JobQueue:
    def __init__(self, store: Store, settings: ServerSettings) -> None:
        self._store = store
        self._settings = settings
        self._store_thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        allowance = Allowance(settings.memory_limit_mb, settings.fork_workers, _NICENESS)
        self._caps = Caps(settings.limits, settings.max_time_limit, settings.threads)
        # They join pieces, however busy the backend is.
        self._joiners = WorkerPool(_JOINERS, allowance, store.folder)
        self._backend: Backend
        if settings.dask_scheduler:
            from phistar.app.server.workers.cluster import Cluster

            self._backend = Cluster(settings.dask_scheduler, allowance)
            self._caps = replace(self._caps, threads=settings.threads or 1)
        else:
            self._backend = WorkerPool(settings.job_workers, allowance, store.folder)
        self._attempts: dict[str, _Attempt] = {}
        self._endings: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._changed = asyncio.Event()

    @property
    def capacity(self) -> int:
        return self._backend.capacity

    @property
    def spread(self) -> int:
        """Over how many workers to divide one MDP's work."""
        return max(2, self.capacity) if self._settings.dask_scheduler else 1

    async def _db(self, method: Callable[..., _Result], *arguments: Any) -> _Result:
        """Calls run one at a time and in order, which rules out the races between them."""
        return await asyncio.wrap_future(self._store_thread.submit(method, *arguments))

    async def earlier(self, submission: Submission) -> str | None:
        return await self._db(self._store.earlier, submission, self._settings.max_jobs)

    async def add(self, submission: Submission, request: bytes, plan: bytes) -> str:
        kind, most = JobPlan.load(plan).kind, self._settings.max_jobs
        job = await self._db(self._store.add, submission, kind, request, plan, most)
        self._changed.set()
        return job

    async def counts(self) -> dict[str, int]:
        return await self._db(self._store.counts)

    async def find(self, job: str, owner: str, wait: float = 0) -> Record:
        """Waits up to `wait` seconds for the job to finish."""
        ending = self._endings.setdefault(job, asyncio.Event())
        record = await self._db(self._store.find, job, owner)
        if record.finished_at or not wait:
            return record
        with suppress(TimeoutError):
            await asyncio.wait_for(ending.wait(), wait)
        return await self._db(self._store.find, job, owner)

    async def result(self, record: Record) -> Payload | None:
        if not record.finished_at:
            return None
        return await self._db(self._store.result, record.id)

    def progress(self, record: Record) -> dict[str, Any] | None:
        attempt = self._attempts.get(record.id)
        if record.state != "running" or not (attempt and attempt.execution):
            return None
        return attempt.execution.progress()

    async def describe(self, record: Record) -> list[Payload]:
        """The parts of a `schema.jobs.Job`, with the stored JSON passed through unread."""
        times = {
            name: moment and datetime.fromtimestamp(moment, UTC)
            for name, moment in vars(record).items()
            if name.endswith("_at")
        }
        result = await self.result(record)
        details = {
            "progress": self.progress(record),
            "error": record.error and orjson.Fragment(record.error),
        }
        rest = orjson.dumps(vars(record) | times | details, option=orjson.OPT_UTC_Z)
        return [rest.removesuffix(b"}"), b',"result":', result or b"null", b"}"]

    async def cancel(self, job: str, owner: str) -> Record:
        if not (record := await self.find(job, owner)).finished_at:
            attempt = self._attempts.get(job) or self._launch(record)
            attempt.cancelled = True
            if attempt.solving and not attempt.solving.cancelling():
                attempt.solving.cancel()
            record = await self.find(job, owner, wait=_CANCEL_SECONDS)
        if not record.finished_at:
            raise Problem(
                Cause.NOT_READY,
                "The work has stopped, but that is not stored yet. The store may be busy or full.",
            )
        return record

    async def delete(self, job: str, owner: str) -> None:
        """Stores nothing on the way, so that it works on a full disk."""
        await self.find(job, owner)
        await self._db(self._store.delete, job)
        if attempt := self._attempts.get(job):
            attempt.task.cancel()
            await asyncio.wait([attempt.task])
        self._end(job)
        await self._tidy()

    async def _tidy(self) -> None:
        """In small steps, between which other calls have their turn."""
        with suppress(Problem):  # a failing disk: next time
            await self._db(self._store.expire)
            while await self._db(self._store.shrink):
                pass

    async def _keep_tidy(self) -> None:
        while True:
            await self._tidy()
            await asyncio.sleep(_TICK)

    def release_waiters(self) -> None:
        for ending in self._endings.values():
            ending.set()

    async def dispatch(self) -> None:
        """Runs until it is cancelled."""
        tidying = asyncio.create_task(self._keep_tidy())
        try:
            await self._start_jobs()
        finally:
            tidying.cancel()

    async def _start_jobs(self) -> None:
        await self._retry(None, self._store.requeue, False)
        while True:
            self._changed.clear()
            while len(self._attempts) < self.capacity:
                record = await self._retry(None, self._store.next_queued, list(self._attempts))
                if record is None:
                    break
                if record.id not in self._attempts:
                    self._launch(record)
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK if self.capacity else _TICK / 10):
                    await self._changed.wait()

    async def close(self) -> None:
        """After `dispatch` has ended. Running jobs go back to the queue."""
        tasks = [attempt.task for attempt in self._attempts.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        with suppress(Problem):  # a full disk: the next server does it
            await self._db(self._store.requeue, True)
        await self._backend.close()
        await self._joiners.close()
        await self._db(self._store.close)
        self._store_thread.shutdown()

    def _launch(self, record: Record) -> _Attempt:
        attempt = self._attempts[record.id] = _Attempt()
        attempt.task = asyncio.create_task(self._run_to_end(record, attempt))
        return attempt

    async def _run_to_end(self, record: Record, attempt: _Attempt) -> None:
        try:
            result, problem = await self._attempt(record, attempt)
        except Exception:
            _log.exception("A job met a fault.")
            result, problem = None, Problem(Cause.INTERNAL, "The server's log has the details.")
        state = "cancelled" if attempt.cancelled else "failed" if problem else "succeeded"
        error = orjson.dumps(problem.to_dict()) if problem and state == "failed" else None
        lifetime = self._settings.result_ttl_seconds
        await self._retry(attempt, self._store.finish, record.id, state, result, error, lifetime)
        _log.info("Job %s (%s) %s.", record.id[:8], record.kind, state)
        self._end(record.id)

    def _end(self, job: str) -> None:
        self._attempts.pop(job, None)
        self._endings.pop(job, asyncio.Event()).set()
        self._changed.set()

    async def _attempt(
        self, record: Record, attempt: _Attempt
    ) -> tuple[Payload | None, Problem | None]:
        most, problem = self._settings.max_attempts, None
        if record.attempts >= most:
            detail = f"The server died during each of this job's {most} attempts."
            problem = Problem(Cause.INTERRUPTED, detail)
        elif not attempt.cancelled:
            await self._retry(attempt, self._store.start, record.id)
        request, plan, stored = await self._retry(attempt, self._store.work, record.id)
        execution = Execution(request, JobPlan.load(plan), stored, self._store.folder)
        attempt.execution = execution
        if not (problem or attempt.cancelled):
            problem = await self._solve(record, attempt, execution)
        execution.phase = "storing"
        rest = execution.not_stored(problem or "The job was cancelled.")
        if execution.plan.pieces == 1 and record.kind != "sweep":
            return rest.get(0), problem
        if not (pieces := await self._retry(attempt, self._store.pieces, record.id, rest)):
            return None, problem
        try:
            joining = Assignment(call, (join_pieces, request, pieces))
            return await self._joiners.run(joining), problem
        except Problem as failure:
            return None, problem or failure

    async def _solve(
        self, record: Record, attempt: _Attempt, execution: Execution
    ) -> Problem | None:
        """Returns what failed the job, if anything did."""
        saving = asyncio.create_task(self._save_pieces(record.id, attempt, execution))
        run = execution.run(self._backend, self._caps, self._settings.max_attempts)
        attempt.solving = asyncio.create_task(run)
        try:
            await attempt.solving
        except Problem as problem:
            return problem
        except asyncio.CancelledError:
            if attempt.task.cancelling():
                raise
        finally:
            saving.cancel()
        return None

    async def _save_pieces(self, job: str, attempt: _Attempt, execution: Execution) -> None:
        while await execution.has_unsaved.wait():
            execution.has_unsaved.clear()
            batch = dict(execution.unsaved)
            await self._retry(attempt, self._store.add_pieces, job, batch)
            execution.unsaved = {n: data for n, data in execution.unsaved.items() if n not in batch}

    async def _retry(
        self, attempt: _Attempt | None, method: Callable[..., _Result], *arguments: Any
    ) -> _Result:
        """A call that waits for disk space and for other programs, so that no work is lost."""
        while True:
            try:
                return await self._db(method, *arguments)
            except Problem as problem:
                _log.warning("%s", problem)
                if attempt and attempt.execution and problem.cause is Cause.STORAGE:
                    attempt.execution.phase = "waiting_for_disk_space"
                await asyncio.sleep(_TICK)
