"""Shares the time fairly among quantities, and the cores among their tasks."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.plan import Plan, Refinement
from phistar.solvers.measures.evaluation.workspace import Task
from phistar.solvers.numerics import clock

_SLICE = 0.05  # seconds that a task runs before another has its turn
_FACTORISATION_BYTES = 2**29  # for all that are alive at once, beyond one a thread


class Track:
    """One quantity's way through its plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.refinement: Refinement = next(plan)
        self.waiting = deque(self.refinement.tasks)
        self.finished = False
        self.seconds = 0.0

    def advance(self) -> None:
        """Move on to the first refinement that has work left."""
        while not self.finished:
            while self.waiting and self.waiting[0].done:
                self.waiting.popleft()
            if self.waiting:
                return
            refinement = next(self._plan, None)
            if refinement is None:
                self.finished = True
            else:
                self.refinement, self.waiting = refinement, deque(refinement.tasks)


Turn = tuple[Track, Task[Any]]


class Scheduler:
    def __init__(self, mdp: MDP, tracks: Sequence[Track], deadline: float, threads: int) -> None:
        self._tracks, self._deadline, self._threads = tracks, deadline, threads
        self._mdp = mdp
        self._factorising: set[Task[Any]] = set()

    def run(self, until: float, report: Callable[[], None]) -> None:
        """Until all is done or the time comes. `report` is called between slices."""
        running: dict[Future[None], Turn] = {}
        with ThreadPoolExecutor(self._threads, "phistar") as pool:
            while (turns := self._turns(running.values(), until)) or running:
                if running or turns[1:]:
                    running |= {pool.submit(self._slice, *turn, until): turn for turn in turns}
                    for future in wait(running, 4 * _SLICE, FIRST_COMPLETED).done:
                        del running[future]
                        future.result()
                else:  # alone, a task is spared a thread's cold cache and fresh memory
                    self._slice(*turns[0], until)
                report()

    def _turns(self, running: Iterable[Turn], until: float) -> list[Turn]:
        """Those to begin now, one for each idle thread."""
        for track in self._tracks:
            if clock.now() < until:
                track.advance()
        self._factorising = {task for task in self._factorising if not task.done}
        busy, turns = {task for _, task in running}, []
        while len(busy) < self._threads and clock.now() < until and (turn := self._next_turn(busy)):
            turns.append(turn)
            busy.add(task := turn[1])
            if task.factorises:
                self._factorising.add(task)
        return turns

    def _next_turn(self, busy: set[Task[Any]]) -> Turn | None:
        """The first free task of the quantity that has had the least time."""
        alive = len(self._factorising)
        full = alive >= self._threads and alive >= _room_for_factors(self._mdp)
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

    def _slice(self, track: Track, task: Task[Any], until: float) -> None:
        began = clock.now()
        task.run(min(began + _SLICE, until), self._deadline)
        track.seconds += clock.now() - began


def _room_for_factors(mdp: MDP) -> int:
    """How many flow solvers fit. Each holds a dense block a stage, and the unrolled program."""
    blocks = np.square(np.diff(mdp.network.first_node), dtype=np.float64).sum()
    each = 16 * blocks + 200 * mdp.live_triples + 24 * mdp.pass_work(mdp.live_triples)
    return int(_FACTORISATION_BYTES // each)
