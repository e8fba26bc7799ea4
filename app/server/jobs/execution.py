"""One attempt at one job: handing its pieces to workers, and collecting what they report."""

import asyncio
import time
from collections import deque
from pathlib import Path
from typing import Any

import orjson

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.jobs.pieces import JobPlan, outcome, solve_pieces
from phistar.app.server.settings import MEGABYTE
from phistar.app.server.workers.messages import Assignment, Piece, Progress
from phistar.app.server.workers.pool import Backend
from phistar.app.server.workers.spool import CHUNK, Payload, Spool, chunks
from phistar.app.server.workers.tasks import Caps, cut_short

_LARGEST_RESULT = 500 * MEGABYTE  # SQLite stores no value over 1 GB
_PAUSE = 0.5  # seconds before trying a cluster again


class Execution:
    """`stored` has the sizes of the pieces that earlier attempts finished."""

    def __init__(self, request: bytes, plan: JobPlan, stored: dict[int, int], folder: Path) -> None:
        self._folder = folder
        self.request = request
        self.plan = plan
        self.phase = "waiting"
        self.unsaved: dict[int, Payload] = {}
        self.has_unsaved = asyncio.Event()
        self._sizes = stored
        self._size = sum(stored.values())
        self._reports: dict[int, Progress] = {}  # of the pieces under way, the latest last
        self._began = self._heard = time.monotonic()

    async def run(self, backend: Backend, caps: Caps, max_attempts: int) -> None:
        """Raises the Problem that fails the job, if one does."""
        groups = deque(self.plan.groups)

        async def lane() -> None:
            spent = 0.0  # a simulation's shares draw on one time limit, but not while they wait
            while groups:
                seconds = await self._run_group(
                    groups.popleft(), backend, caps, max_attempts, spent
                )
                spent += seconds if self.plan.kind == "simulate" else 0

        try:
            async with asyncio.TaskGroup() as lanes:
                for _ in range(min(backend.capacity or 1, len(groups))):
                    lanes.create_task(lane())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _run_group(
        self, group: list[int], backend: Backend, caps: Caps, max_attempts: int, spent: float
    ) -> float:
        """Returns how long its last worker was at it."""
        todo = deque(piece for piece in group if piece not in self._sizes)
        interruptions, began = 0, 0.0

        def report(message: Progress | Piece) -> None:
            nonlocal interruptions, began
            self._heard = time.monotonic()
            began = began or self._heard
            if isinstance(message, Piece):
                todo.remove(message.index)
                self._keep(message)
                interruptions, self.phase = 0, "solving"  # quick pieces report nothing else
                return
            self.phase = "solving" if self._sizes else message.phase
            if message.answer:
                self._reports.pop(todo[0], None)
                self._reports[todo[0]] = message

        while todo:
            began = 0.0
            arguments = (self.request, list(todo), self.plan.pieces, caps, spent)
            try:
                await backend.run(Assignment(solve_pieces, arguments), report)
            except Problem as problem:
                interruptions += 1
                if problem.cause is Cause.INTERRUPTED and interruptions < max_attempts:
                    await asyncio.sleep(_PAUSE)
                    while not backend.capacity:
                        await asyncio.sleep(_PAUSE)
                elif todo:
                    report(Piece(todo[0], self._in_place_of(todo[0], problem)))
        if self.plan.kind != "sweep" and self._size > _LARGEST_RESULT:
            raise _too_large()
        return time.monotonic() - began if began else 0.0

    def _in_place_of(self, piece: int, problem: Problem) -> bytes:
        """What stands for a piece whose worker was lost, unless that fails the job."""
        last = self._reports.get(piece)
        so_far = cut_short(last, problem) if last else None
        in_time = so_far is not None and problem.cause is Cause.TIME_LIMIT
        if self.plan.kind == "sweep":
            return outcome(so_far, None if in_time else problem)
        if so_far and in_time:
            return so_far
        raise problem

    def _keep(self, piece: Piece) -> None:
        if self.plan.kind == "sweep" and self._size + len(piece.data) > _LARGEST_RESULT:
            piece = Piece(piece.index, outcome(None, _too_large()))
        self._reports.pop(piece.index, None)
        self._sizes[piece.index] = len(piece.data)
        self._size += len(piece.data)
        if self.plan.kind == "sweep" or self._size <= _LARGEST_RESULT:
            # While the store lags, large pieces wait on disk.
            spooled = self.unsaved and isinstance(piece.data, bytes) and len(piece.data) > CHUNK
            data = Spool(self._folder, chunks(piece.data)) if spooled else piece.data
            self.unsaved[piece.index] = data
        if self.plan.pieces > 1:
            self.has_unsaved.set()

    def not_stored(self, reason: Problem | str) -> dict[int, Payload]:
        """The unsaved pieces, and the last reports of those that `reason` stopped."""
        wrap = outcome if self.plan.kind == "sweep" else bytes
        stopped = {piece: wrap(cut_short(last, reason)) for piece, last in self._reports.items()}
        return {**stopped, **self.unsaved}

    def progress(self) -> dict[str, Any]:
        plan, now = self.plan, time.monotonic()
        reports = list(self._reports.values())
        done = len(self._sizes) * plan.total // plan.pieces
        if plan.kind != "sweep":
            done += sum(report.done for report in reports)
        return {
            "phase": self.phase,
            "seconds": round(now - self._began, 3),
            "quiet_seconds": round(now - self._heard, 3),
            "done": min(done, plan.total),
            "total": plan.total,
            "quantities": orjson.Fragment(reports[-1].quantities if reports else b"{}"),
        }


def _too_large() -> Problem:
    detail = (
        f"The job's result is over {_LARGEST_RESULT // MEGABYTE} MB. Ask for less in `include`."
    )
    return Problem(Cause.TOO_LARGE, detail)
