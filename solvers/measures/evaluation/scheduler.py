"""Shares the time fairly among quantities, and the cores among their tasks."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.plan import Estimate, Phase, Plan
from phistar.solvers.measures.evaluation.workspace import Task
from phistar.solvers.numerics import clock

_SLICE = 0.05  # seconds that a task runs before another has its turn
_FACTORISATION_BYTES = 2**29  # for all that are alive at once, beyond one a thread


class Track:
    """One quantity's way through its plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.phase: Phase = next(plan)
        self.waiting = deque(self.phase.tasks)
        self.finished = False
        self.seconds = 0.0

    def advance(self) -> None:
        """Move on to the first phase that has work left."""
        while not self.finished:
            while self.waiting and self.waiting[0].done:
                self.waiting.popleft()
            if self.waiting:
                return
            phase = next(self._plan, None)
            if phase is None:
                self.finished = True
            else:
                self.phase, self.waiting = phase, deque(phase.tasks)


class Scheduler:
    def __init__(self, mdp: MDP, tracks: Sequence[Track], deadline: float, threads: int) -> None:
        self._threads = threads
        self._mdp = mdp
        self._tracks = tracks
        self._deadline = deadline
        self._factorising: set[Task[Any]] = set()

    def run_here(self, until: float) -> None:
        """On the caller's thread, one quantity after another."""
        for track in self._tracks:
            track.advance()
            while track.waiting and clock.now() < until:
                task = track.waiting[0]
                task.run(until, self._deadline)
                self._note(task)
                track.advance()

    def run(self, until: float, report: Callable[[], None]) -> None:
        """Until all is done or the time comes. `report` is called between slices."""
        with ThreadPoolExecutor(self._threads, "phistar") as pool:
            self._run_on(pool, until, report)

    def _run_on(self, pool: Executor, until: float, report: Callable[[], None]) -> None:
        threads = self._threads
        room = max(threads, _FACTORISATION_BYTES // _factorisation_bytes(self._mdp))
        running: dict[Future[float], tuple[Track, Task[Any]]] = {}
        while True:
            for track in self._tracks:
                if clock.now() < until:
                    track.advance()
            turns = self._turns({task for _, task in running.values()}, threads, room, until)
            # Alone, it is spared a thread's cold cache and fresh memory.
            submit = pool.submit if running or turns[1:] else _here
            running |= {submit(self._slice, task, until): (track, task) for track, task in turns}
            if not running:
                return
            for future in wait(running, 4 * _SLICE, FIRST_COMPLETED).done:
                track, task = running.pop(future)
                track.seconds += future.result()
                self._note(task)
            report()

    def _turns(
        self, busy: set[Task[Any]], threads: int, room: int, until: float
    ) -> list[tuple[Track, Task[Any]]]:
        turns = []
        while len(busy) < threads and clock.now() < until and (turn := self._next_turn(busy, room)):
            turns.append(turn)
            busy.add(turn[1])
            self._note(turn[1])
        return turns

    def _next_turn(self, busy: set[Task[Any]], room: int) -> tuple[Track, Task[Any]] | None:
        """The first free task of the quantity that has had the least time."""
        full = len(self._factorising) >= room
        for track in sorted(self._tracks, key=lambda track: track.seconds):
            for task in track.waiting:
                if task.done or task in busy:
                    continue
                if full and task.factorises and task not in self._factorising:
                    break
                if task.takes_turns:
                    track.waiting.rotate(-1)
                return track, task
        return None

    def _note(self, task: Task[Any]) -> None:
        if task.factorises and not task.done:
            self._factorising.add(task)
        else:
            self._factorising.discard(task)

    def _slice(self, task: Task[Any], until: float) -> float:
        began = clock.now()
        task.run(min(began + _SLICE, until), self._deadline)
        return clock.now() - began


def _here(function: Callable[..., float], /, *arguments: Any) -> Future[float]:
    future: Future[float] = Future()
    future.set_result(function(*arguments))
    return future


def follow(plan: Plan, deadline: float, on_the_way: Callable[[Estimate], None] | None) -> Estimate:
    """Run a plan here, to its end or the deadline, and tell what each phase ends with."""
    for phase in plan:
        read = cache(phase.read)
        for task in phase.tasks:
            if not task.done and clock.now() < deadline:
                task.run(deadline, deadline)
        if not all(task.done for task in phase.tasks):
            break
        if on_the_way:
            on_the_way(read())
    return read()


def _factorisation_bytes(mdp: MDP) -> int:
    """About what a flow solver holds: a dense block for each stage, and the unrolled program."""
    blocks = np.square(np.diff(mdp.network.first_node), dtype=np.float64).sum()
    return int(16 * blocks + 200 * mdp.live_triples + 24 * mdp.pass_work(mdp.live_triples))
