"""Σ_h φ*(c restricted to stage h): independent flow problems, of which only the ends are kept."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.plan import Estimate, Phase, Plan
from phistar.solvers.measures.evaluation.question import Question
from phistar.solvers.measures.evaluation.workspace import Task
from phistar.solvers.measures.methods.stage_simplex import solve_stage
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket, is_closed
from phistar.solvers.numerics.logs import LogRange, log

_SKIPPED_SHARE = 0.1  # of the tolerance, for all the stages that are not worth solving


def stage_bounds(mdp: MDP, visits: LogRange, ratios: LogRange) -> LogRange:
    """Each stage's φ* without a solver, from c and c/W. It is exact for one node, or if W = 1."""
    starts = mdp.stage_starts
    by_node = ratios.sums(mdp.network.first_triple[:-1]).low
    hardest_node = np.maximum.reduceat(by_node, mdp.network.first_node[: starts.size])
    return LogRange(np.maximum(visits.sums(starts).low, hardest_node), ratios.sums(starts).high)


def stagewise_sum(question: Question, target: Callable[[], tuple[LogRange, LogRange]]) -> Plan:
    """`target` gives c and c/W, as far as W is known."""
    mdp = question.mdp
    yield Phase((question.reaching,), lambda: Estimate(stage_bounds(mdp, *target()).total()))

    visits, ratios = target()
    rough = stage_bounds(mdp, visits, ratios)
    starts = mdp.stage_starts
    # Each stage is solved for the upper target, scaled to a largest c/W of 1.
    top = np.maximum.reduceat(ratios.high, starts)
    asked = ratios.high > -np.inf
    spread = np.subtract(ratios.high, ratios.low, where=asked, out=np.zeros(asked.size))
    bottom = top - np.maximum.reduceat(spread, starts)
    key = question.key(ratios.high)
    stages = _worth_solving(rough, question.tolerance)
    tasks = [
        question.workspace.shared(
            ("stage", h, *key), partial(_stage_task, question, ratios.high, h)
        )
        for h in stages.tolist()
    ]

    def read() -> Estimate:
        found = [task.latest for task in tasks]
        low, high = rough.low.copy(), rough.high.copy()
        lower, upper = np.reshape([(ends.lower, ends.upper) for ends in found], (-1, 2)).T
        low[stages] = np.maximum(low[stages], log(lower) + bottom[stages])
        high[stages] = np.minimum(high[stages], log(upper) + top[stages])
        return Estimate(LogRange(low, high).total())

    yield Phase(tasks, read)


def _worth_solving(rough: LogRange, tolerance: float) -> Ints:
    """The stages whose width matters, beside their own size and beside the sum."""
    if rough.high.max() == -np.inf:
        return np.zeros(0, np.int64)
    lower, upper = np.exp(np.array(rough) - rough.high.max())
    allowed = _SKIPPED_SHARE * tolerance * np.maximum(lower, lower.mean())
    return np.flatnonzero(upper - lower > allowed)


def _stage_task(question: Question, log_ratios: Floats, stage: int) -> Task[Bracket]:
    def steps() -> Iterator[Bracket]:
        bracket = UNKNOWN
        yield bracket
        triples = slice(*question.mdp.first_triple_of_stage[stage : stage + 2])
        ratios = np.exp(log_ratios[triples] - log_ratios[triples].max())
        if question.inputs.solver == "auto":
            bracket = solve_stage(question.mdp, stage, ratios, question.tolerance)
            yield bracket
            if is_closed(bracket.lower, bracket.upper, question.tolerance):
                return
        weights = np.zeros(log_ratios.size)
        weights[triples] = ratios
        for found in question.narrow(Target(weights, proportional=True)):
            bracket &= Bracket(found.lower, found.upper)
            yield bracket

    return Task(steps(), factorises=True)
