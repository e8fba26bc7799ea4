"""The command line's sweep: a job in a store of its own, which running it again resumes."""

import asyncio
import hashlib
import shutil
from collections.abc import Callable

import orjson

from phistar.app.core.grid import Grid
from phistar.app.core.sweeps import check_grid
from phistar.app.errors import ServerError
from phistar.app.render.results import Sweep
from phistar.app.schema.jobs import writable
from phistar.app.schema.problem import Problem
from phistar.app.schema.sweep import SweepRequest
from phistar.app.server.jobs.pieces import plan_sweep
from phistar.app.server.jobs.queue import JobQueue
from phistar.app.server.jobs.store import Store, Submission
from phistar.app.server.settings import ServerSettings
from phistar.app.server.workers.spool import Payload

_REFRESH = 0.2  # seconds
_OWNER = ""
_FOLDER_FORMAT = b"0.1.0"  # if it changes, half-done sweeps are not found again

Watcher = Callable[[int, int], None]  # of how many points are done, of how many


class ResumableSweep:
    def __init__(self, request: SweepRequest, settings: ServerSettings) -> None:
        self._grid = Grid(request)
        check_grid(self._grid, settings.limits)
        self._settings = settings
        sweep = writable({"request": request.request, "grid": request.grid})
        self._body = orjson.dumps({"sweep": sweep})
        self._fingerprint = hashlib.sha256(_FOLDER_FORMAT + self._body).hexdigest()
        self._folder = settings.data_dir / f"sweep-{self._fingerprint[:16]}"

    def run(self, watch: Watcher) -> Sweep:
        self._settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            result, error = asyncio.run(self._run(Store(self._folder / "jobs.sqlite"), watch))
        except Problem as problem:
            raise ServerError(problem.detail) from None
        if result is None:
            self.forget()
            raise ServerError(orjson.loads(error or b"{}")["detail"])
        return Sweep.model_validate(orjson.loads(bytes(result)))

    def forget(self) -> None:
        """For when the result has been written."""
        shutil.rmtree(self._folder)

    async def _run(self, store: Store, watch: Watcher) -> tuple[Payload | None, bytes | None]:
        # Someone chose to run it again, so there is no need to cap the attempts across restarts.
        store.requeue(refund=True)
        jobs = JobQueue(store, self._settings)
        try:
            async with asyncio.TaskGroup() as tasks:
                dispatching = tasks.create_task(jobs.dispatch())
                while not jobs.capacity:
                    await asyncio.sleep(_REFRESH / 4)
                plan = plan_sweep(self._grid, jobs.spread)
                submission = Submission(_OWNER, self._fingerprint, self._fingerprint)
                job = await jobs.add(submission, self._body, plan)
                while not (record := await jobs.find(job, _OWNER, _REFRESH)).finished_at:
                    if progress := jobs.progress(record):
                        watch(progress["done"], progress["total"])
                dispatching.cancel()
            return await jobs.result(record), record.error
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            await jobs.close()
