"""The one way to compute quantities: cheap brackets for all, narrowed while time lasts."""

import decimal
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.conclusions import Finding, conclude
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.plan import (
    Estimate,
    Infinite,
    NotApplicable,
    Quantity,
    check_inputs,
)
from phistar.solvers.measures.evaluation.results import Evaluation
from phistar.solvers.measures.evaluation.scheduler import Scheduler, Track
from phistar.solvers.measures.evaluation.workspace import Workspace
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.measures.relations import tightened
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.blas import one_blas_thread
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.machine import cores

DEFAULT_QUANTITIES = tuple(name for name, declared in QUANTITIES.items() if declared.default)

_DEFAULTS = Inputs()
_TINY = 500  # entries in a pass, up to which threads would only fight for the interpreter
_LARGE = 200_000  # live triples, from which even cheap brackets must watch the clock
_GRACE = 0.5  # seconds that they may run over
_OVERRUN = 1.5  # seconds after the deadline, by which any step must have ended
_FIRST_REPORT, _REPORT_EVERY = 0.02, 0.25  # seconds
_WIDE = 400  # live states in an average stage


def evaluate(
    mdp: MDP,
    names: Iterable[str] | None = None,
    inputs: Inputs = _DEFAULTS,
    *,
    time_limit: float = 60.0,
    progress: Callable[[Evaluation], None] | None = None,
    workspace: Workspace | None = None,
    threads: int | None = None,
) -> Evaluation:
    """The named quantities, or the defaults. No timing moves the numbers unless time runs out.

    `progress` is called on this thread with the brackets so far, unless the work ends at once.
    """
    workspace = workspace or Workspace(mdp)
    if workspace.mdp is not mdp:
        raise ValueError("The workspace belongs to another MDP.")
    inputs = replace(inputs, named=names is not None)
    context = Context(mdp, inputs, workspace, clock.now() + time_limit)
    asked = DEFAULT_QUANTITIES if names is None else dict.fromkeys(names)
    report = None if progress is None else lambda found: progress(conclude(mdp, inputs, found))
    return conclude(mdp, inputs, investigate(context, asked, threads, report))


def investigate(
    context: Context,
    names: Collection[str],
    threads: int | None,
    progress: Callable[[list[Finding]], None] | None = None,
) -> list[Finding]:
    """What is known of each quantity when its work is done or the deadline has passed."""
    mdp = context.mdp
    count = 1 if mdp.pass_work(mdp.live_triples) <= _TINY else threads or cores()
    try:
        with decimal.localcontext(decimal.Context()), _blas_threads(mdp, names, threads):
            rows = [_Row(QUANTITIES[name], context) for name in names]
            return _run(context, rows, progress, count)
    finally:
        context.workspace.tidy()


def _blas_threads(
    mdp: MDP, names: Iterable[str], threads: int | None
) -> AbstractContextManager[object]:
    """BLAS's threads slow small blocks down, and spin against other tasks. One wide flow gains."""
    solved = [QUANTITIES[name] for name in names if QUANTITIES[name].needs_solver]
    alone = len(solved) <= 1 and all(declared.demand for declared in solved)
    wide = mdp.network.site.size >= _WIDE * mdp.horizon
    return nullcontext() if alone and wide and threads in (None, cores()) else one_blas_thread()


def last_start(mdp: MDP, deadline: float) -> float:
    """When a few passes over the MDP, which cannot be interrupted, may last begin."""
    seconds = 2e-7 * mdp.live_triples + 4e-9 * mdp.pass_work(mdp.live_triples)
    return deadline + min(_GRACE, _OVERRUN - seconds)


class _Row:
    """One quantity, and the last that was read of it."""

    def __init__(self, quantity: Quantity, context: Context) -> None:
        self.quantity = quantity
        self.track: Track | None = None
        self.verdict: Infinite | NotApplicable | None = None
        self.estimate = Estimate(Bracket(quantity.least, math.inf))
        self.final = False
        self._read_at: object = None
        self.reading_seconds = 0.0
        large = context.mdp.live_triples >= _LARGE and not quantity.instant
        self._cutoff = last_start(context.mdp, context.deadline) if large else math.inf
        try:
            check_inputs(quantity, context)
            if clock.now() < self._cutoff:
                self.track = Track(quantity.function(context))
                if large:
                    self.read()
                elif quantity.instant:
                    self.track.advance()
        except (Infinite, NotApplicable) as verdict:
            self.verdict, self.final = verdict.with_traceback(None), True

    def read(self) -> None:
        """Brings `estimate` up to date, if a task has moved and there is time."""
        track, began = self.track, clock.now()
        if track is None or self.final or began + self.reading_seconds > self._cutoff:
            return
        state = track.refinement, sum(task.revision + task.done for task in track.refinement.tasks)
        if state != self._read_at:
            self._read_at, self.estimate = state, track.refinement.read()
            self.reading_seconds = clock.now() - began
        self.final = track.finished


def _run(
    context: Context,
    rows: Sequence[_Row],
    progress: Callable[[list[Finding]], None] | None,
    threads: int,
) -> list[Finding]:
    tracks = [row.track for row in rows if row.track]
    # Where one step can be long, the caller must have the first brackets before it.
    short_steps = context.mdp.live_triples < _LARGE and context.inputs.solver == "auto"
    due = min(clock.now() + _FIRST_REPORT * short_steps, context.deadline)

    def report() -> None:
        nonlocal due
        now = clock.now()
        if progress and now >= due:
            progress(_snapshot(context, rows))
            due = clock.now() + max(_REPORT_EVERY, 10 * (clock.now() - now))

    report()
    # The last reading of the brackets must fit within the limit too.
    reading = sum(row.reading_seconds for row in rows if not row.final)
    until = min(context.deadline, last_start(context.mdp, context.deadline) - reading)
    Scheduler(context.mdp, tracks, context.deadline, threads).run(until, report)
    return _snapshot(context, rows)


def _snapshot(context: Context, rows: Sequence[_Row]) -> list[Finding]:
    for row in rows:
        row.read()
    brackets = {row.quantity.name: row.estimate.bracket for row in rows if not row.verdict}
    brackets = tightened(context.mdp, brackets)
    return [
        Finding(
            row.quantity,
            row.verdict or replace(row.estimate, bracket=brackets[row.quantity.name]),
            row.final,
        )
        for row in rows
    ]
