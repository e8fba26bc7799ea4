"""Many runs of one experiment, over threads and within a deadline."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from phistar.solvers.learners.experiment import Experiment
from phistar.solvers.learners.run import Run, Trace
from phistar.solvers.learners.scoring import Checkpoint, Score, score
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.arrays import Floats

Ending = Literal["stopping_rule", "budget", "max_episodes", "time_limit", "running"]

_MEMORY = 1 << 29  # for the learners of all threads
_REPORT_EVERY = 0.25
_SCORING = 2.5e-9  # seconds for each byte of a learner, at worst
_GRACE = 0.5  # seconds of those that may fall past the deadline


@dataclass(frozen=True)
class Wanted:
    """Beside each run's trace and score."""

    checkpoints: Sequence[int] = ()  # increasing
    counts: bool = False
    model: bool = False


@dataclass(frozen=True, eq=False)
class RunOutcome:
    index: int
    ended_by: Ending
    trace: Trace  # empty if the run never began
    checkpoints: Sequence[Checkpoint] = ()
    score: Score | None = None  # None unless the run began and is over
    counts: Floats | None = None
    model: tuple[NDArray[Any], ...] | None = None  # as `Counts.transitions` gives it

    @property
    def episodes(self) -> int:
        return int(self.trace.episodes.max(initial=0))


def never_began(index: int) -> RunOutcome:
    return RunOutcome(index, "time_limit", Trace(np.empty(0, np.int64), np.empty(0)))


def play_runs(
    experiment: Experiment,
    seed: int,
    indices: Sequence[int],
    wanted: Wanted,
    deadline: float,
    threads: int,
    report: Callable[[list[RunOutcome]], None] | None = None,
) -> list[RunOutcome]:
    """Each run is played to its end before its thread takes the next, so that a short time limit
    gives a few whole runs and not many cut-off ones. `report` is called on this thread.
    """
    threads = min(threads, len(indices), _MEMORY // experiment.bytes_per_run)
    threads = max(threads, 1) if experiment.algorithm.compiled else 1
    # A checkpoint that has just begun is scored to its end, before the run is.
    scorings = 3 if wanted.checkpoints else 1
    deadline -= max(0.0, scorings * _SCORING * experiment.bytes_per_run - _GRACE)
    begun: dict[int, Run | RunOutcome] = {}
    waiting = iter(indices)
    abandoned = threading.Event()

    def out_of_time() -> bool:
        return clock.now() >= deadline or abandoned.is_set()

    def work() -> None:
        while not out_of_time() and (index := next(waiting, None)) is not None:
            begun[index] = run = Run(experiment, seed, index)
            begun[index] = _finish(run, index, wanted, out_of_time)
            del run  # before the next one is allocated

    def so_far() -> list[RunOutcome]:
        return [
            found if isinstance(found, RunOutcome) else _outcome(found, index, "running")
            for index, found in sorted(begun.copy().items())
        ]

    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(work) for _ in range(threads)]
            pause = _REPORT_EVERY
            while wait(futures, pause).not_done:
                began = clock.now()
                if report:
                    report(so_far())
                pause = max(_REPORT_EVERY, 20 * (clock.now() - began))
            for future in futures:
                future.result()
        finally:
            abandoned.set()
    return so_far() + [never_began(index) for index in waiting]


def _outcome(run: Run, index: int, ending: Ending) -> RunOutcome:
    return RunOutcome(index, ending, run.trace(), tuple(run.checkpoints))


def _finish(run: Run, index: int, wanted: Wanted, out_of_time: Callable[[], bool]) -> RunOutcome:
    algorithm = run.algorithm
    ending: Ending = "max_episodes" if algorithm.stops else "budget"
    if any(out_of_time() for _ in run.slices(wanted.checkpoints)):
        ending = "time_limit"
    return replace(
        _outcome(run, index, "stopping_rule" if run.stopped else ending),
        score=score(run.experiment, algorithm),
        counts=algorithm.seen().visits.copy() if wanted.counts else None,
        model=algorithm.model().transitions(run.learner) if wanted.model else None,
    )
