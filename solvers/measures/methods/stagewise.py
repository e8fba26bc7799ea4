"""Σ_h φ*(c restricted to stage h): flow problems that are solved in runs of neighbouring stages.

Engines only propose, and `stage_proofs.py` or the flow solver's certificate makes each bracket.
Where an episode can wait in place, a stage first tries the answer of the one before it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import Estimate, Plan, Refinement
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.evaluation.workspace import Task
from phistar.solvers.measures.methods.stage_columns import generate_columns
from phistar.solvers.measures.methods.stage_proofs import Mixture, StageFlow, checked_stages
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.logs import LogRange, log

_SKIPPED_SHARE = 0.1  # of the tolerance, for all the stages that are not worth solving
_ROUNDING_SHARE = 0.1  # of the tolerance, for rounding a policy
_UNITS = 1e9  # in a probability of 1
_MOST_RUNS = 8
_SHORTEST_RUN = 6  # stages, on average


def stage_bounds(mdp: MDP, visits: LogRange, ratios: LogRange) -> LogRange:
    """Each stage's φ* without a solver, from c and c/W. It is exact for one node, or if W = 1."""
    starts = mdp.stage_starts
    by_node = ratios.sums(mdp.network.first_triple[:-1]).low
    hardest_node = np.maximum.reduceat(by_node, mdp.network.first_node[: starts.size])
    return LogRange(np.maximum(visits.sums(starts).low, hardest_node), ratios.sums(starts).high)


def stagewise_sum(context: Context, target: Callable[[], tuple[LogRange, LogRange]]) -> Plan:
    """`target` gives c and c/W, as far as W is known."""
    mdp = context.mdp
    waits = context.reaching.tasks
    yield Refinement(waits, lambda: Estimate(stage_bounds(mdp, *target()).total()))

    visits, ratios = target()
    rough = stage_bounds(mdp, visits, ratios)
    starts = mdp.stage_starts
    # Each stage is solved for the upper target, scaled to a largest c/W of 1.
    top = np.maximum.reduceat(ratios.high, starts)
    asked = ratios.high > -np.inf
    spread = np.subtract(ratios.high, ratios.low, where=asked, out=np.zeros(asked.size))
    bottom = top - np.maximum.reduceat(spread, starts)

    def estimate(found: Iterable[tuple[int, Bracket]]) -> Estimate:
        low, high = rough.low.copy(), rough.high.copy()
        for h, ends in found:
            lower, upper = log(np.array([ends.lower, ends.upper]))
            low[h], high[h] = max(low[h], lower + bottom[h]), min(high[h], upper + top[h])
        return Estimate(LogRange(low, high).total())

    if (proofs := context.proofs) is not None:
        checked = checked_stages(mdp, ratios.high, proofs, lambda: clock.now() < context.deadline)
        yield Refinement((), partial(estimate, list(checked)))
        return

    def task(stages: Ints) -> Task[list[_Solved]]:
        floors = np.exp(rough.low[stages] - top[stages])
        steps = _Run(context, ratios.high).solve(stages, floors)
        return context.task(("stages", stages[0], *key), steps, factorises=True)

    key = *context.key(ratios.high), context.inputs.certify
    tasks = list(map(task, _runs(_worth_solving(rough, context.tolerance))))

    def read() -> Estimate:
        solved = [each for task in tasks for each in task.latest]
        found = estimate((each.stage, each.bracket) for each in solved)
        return replace(found, proofs=lambda: [each.proof() for each in solved if each.proof])

    yield Refinement(tasks, read)


def _worth_solving(rough: LogRange, tolerance: float) -> Ints:
    """The stages whose width matters, beside their own size and beside the sum."""
    if rough.high.max() == -np.inf:
        return np.zeros(0, np.int64)
    lower, upper = np.exp(np.array(rough) - rough.high.max())
    allowed = _SKIPPED_SHARE * tolerance * np.maximum(lower, lower.mean())
    return np.flatnonzero(upper - lower > allowed)


def _runs(stages: Ints) -> list[Ints]:
    """Of about equal work, which grows with the stage."""
    runs = min(_MOST_RUNS, 1 + stages.size // _SHORTEST_RUN)
    edges = np.round(stages.size * np.sqrt(np.arange(1, runs) / runs)).astype(np.int64)
    return [run for run in np.split(stages, edges) if run.size]


class _Solved(NamedTuple):
    stage: int
    bracket: Bracket
    proof: Callable[[], Proof] | None  # if proofs are wanted


class _Answer(NamedTuple):
    """For one stage."""

    bracket: Bracket
    policy: Floats | Mixture  # weights go by triple of the earlier stages at least
    prices: Floats  # by node of the stage
    since: int = 0  # the stage up to which its weights are the last answer's


class _Run:
    def __init__(self, context: Context, log_ratios: Floats) -> None:
        self._context, self._log_ratios = context, log_ratios
        self._last: tuple[StageFlow, _Answer] | None = None

    def solve(self, stages: Ints, floors: Floats) -> Iterator[list[_Solved]]:
        """`floors` are lower ends that are known already."""
        certify = self._context.inputs.certify
        done: list[_Solved] = []
        yield done
        for stage, floor in zip(stages.tolist(), floors.tolist(), strict=True):
            flow = StageFlow(self._context.mdp, self._log_ratios, stage)
            for answer in self._answers(flow, floor):
                prove = partial(flow.proof, answer.policy, answer.since, answer.prices)
                yield [*done, _Solved(stage, answer.bracket, prove if certify else None)]
            self._last = flow, answer
            # The finished proof is far smaller than the arrays that it is made from.
            kept = partial(copy, prove()) if certify else None
            done = [*done, _Solved(stage, answer.bracket, kept)]
            yield done

    def _answers(self, flow: StageFlow, floor: float) -> Iterator[_Answer]:
        context = self._context

        def closed(answer: _Answer) -> bool:
            lower, upper = max(answer.bracket.lower, floor), answer.bracket.upper
            return upper < math.inf and upper - lower <= context.tolerance * upper

        if context.inputs.solver == "auto":
            earlier = None
            if self._last and _same_states(self._last[0], flow):
                last, before = self._last
                earlier = before.policy if isinstance(before.policy, Mixture) else None
                if answer := _by_waiting(last, before, flow, closed):
                    yield answer
                    return
            if proposal := generate_columns(flow, context.tolerance, earlier):
                mixture, prices = proposal
                bracket = Bracket(flow.lower(prices), flow.upper_of_mixture(mixture))
                if closed(answer := _Answer(bracket, mixture, prices)):
                    yield answer
                    return
        for found in context.narrow(flow.target):
            prices = flow.by_node(found.prices, np.maximum)
            yield (solved := _Answer(Bracket(found.lower, found.upper), found.policy, prices))
        yield self._rounded(flow, solved)

    def _rounded(self, flow: StageFlow, answer: _Answer) -> _Answer:
        """With whole weights, if that costs next to nothing. They are short, and rows repeat."""
        assert not isinstance(answer.policy, Mixture)
        policy = np.round(_UNITS * answer.policy[: flow.triples.start])
        upper = flow.upper(policy)
        if upper > answer.bracket.upper * (1 + _ROUNDING_SHARE * self._context.tolerance):
            return answer
        return _Answer(Bracket(answer.bracket.lower, upper), policy, answer.prices)


def _same_states(first: StageFlow, second: StageFlow) -> bool:
    site = first.mdp.network.site
    return np.array_equal(site[first.nodes], site[second.nodes])


def _by_waiting(
    last: StageFlow, before: _Answer, flow: StageFlow, closed: Callable[[_Answer], bool]
) -> _Answer | None:
    """The last answer, if each of its nodes has an action that stays there, and that is enough."""
    stays = _stays(flow.mdp, slice(last.triples.start, flow.triples.start))
    if isinstance(before.policy, Mixture) or not stays.any():
        return None
    policy = np.append(before.policy[: last.triples.start], stays)
    answer = _Answer(Bracket(0.0, flow.upper(policy)), policy, before.prices, last.stage)
    if not closed(answer):
        answer = answer._replace(bracket=Bracket(flow.lower(before.prices), answer.bracket.upper))
    return answer if closed(answer) else None


def _stays(mdp: MDP, triples: slice) -> Floats:
    """1 for each triple that is sure to stay in its state, if every node has one. Else all 0."""
    network, node = mdp.network, mdp.triple_node[triples]
    first = network.first_outcome[mdp.triple_row[triples]]
    single = network.first_outcome[mdp.triple_row[triples] + 1] == first + 1
    outcome, stays = first[single], np.zeros(node.size)
    stays[single] = (network.successor[outcome] == network.site[node[single]]) & (
        network.probability[outcome] == 1
    )
    return stays * bool(np.unique(node[stays > 0]).size == node[-1] - node[0] + 1)
