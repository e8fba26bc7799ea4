"""One attempt at one job: handing its pieces to workers, and collecting what they report."""

import asyncio
import time
from collections import deque
from typing import Any

import orjson

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.jobs.pieces import Division, solve_pieces
from phistar.app.server.jobs.points import outcome
from phistar.app.server.settings import MEGABYTE
from phistar.app.server.workers.messages import Assignment, Piece, Progress
from phistar.app.server.workers.pool import Backend
from phistar.app.server.workers.spool import BULKY, Payload, Shelf
from phistar.app.server.workers.tasks import Terms, cut_short

_LARGEST_RESULT_MB = 500  # SQLite stores no value over 1 GB
_PAUSE = 0.5  # seconds before trying a cluster again


class Execution:
    def __init__(
        self, request: bytes, plan: Division, pieces: dict[int, Payload], shelf: Shelf
    ) -> None:
        self.request = request
        self.plan = plan
        self.phase = "waiting"
        self.unsaved: asyncio.Queue[Piece] = asyncio.Queue()
        self._pieces = pieces
        self._shelf = shelf
        self._size = sum(map(len, pieces.values()))
        self._reports: dict[int, Progress] = {}  # of the pieces under way, the latest last
        self._began = self._heard = time.monotonic()

    async def run(self, backend: Backend, terms: Terms, max_attempts: int) -> None:
        """Raises the Problem that fails the job, if one does."""
        groups = deque(self.plan.groups)

        async def lane() -> None:
            spent = 0.0  # a simulation's shares draw on one time limit, but not while they wait
            while groups:
                seconds = await self._run_group(
                    groups.popleft(), backend, terms, max_attempts, spent
                )
                spent += seconds if self.plan.kind == "simulate" else 0

        try:
            async with asyncio.TaskGroup() as lanes:
                for _ in range(min(backend.capacity or 1, len(groups))):
                    lanes.create_task(lane())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _run_group(
        self, group: list[int], backend: Backend, terms: Terms, max_attempts: int, spent: float
    ) -> float:
        """Returns how long its last worker was at it."""
        todo = deque(piece for piece in group if piece not in self._pieces)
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
            self.phase = "solving" if self._pieces else message.phase
            if message.answer:
                self._reports.pop(todo[0], None)
                self._reports[todo[0]] = message

        while todo:
            began = 0.0
            arguments = (self.request, list(todo), self.plan.pieces, terms, spent)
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
        if self.plan.kind != "sweep" and self._size > _LARGEST_RESULT_MB * MEGABYTE:
            self._pieces.clear()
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
        if (
            self.plan.kind == "sweep"
            and self._size + len(piece.data) > _LARGEST_RESULT_MB * MEGABYTE
        ):
            piece = Piece(piece.index, outcome(None, _too_large()))
        if self._size > BULKY and isinstance(piece.data, bytes):
            piece = Piece(piece.index, self._shelf.put([piece.data]))
        self._reports.pop(piece.index, None)
        self._pieces[piece.index] = piece.data
        self._size += len(piece.data)
        if self.plan.pieces > 1:
            self.unsaved.put_nowait(piece)

    def harvest(self, reason: Problem | str) -> dict[int, Payload]:
        """The finished pieces, and the last reports of those that `reason` stopped."""
        wrap = outcome if self.plan.kind == "sweep" else bytes
        stopped = {piece: wrap(cut_short(last, reason)) for piece, last in self._reports.items()}
        return {**stopped, **self._pieces}

    def progress(self) -> dict[str, Any]:
        plan, now = self.plan, time.monotonic()
        reports = list(self._reports.values())
        done = len(self._pieces) * plan.total // plan.pieces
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
    detail = f"The job's result is over {_LARGEST_RESULT_MB} MB. Ask for less in `include`."
    return Problem(Cause.TOO_LARGE, detail)
