"""One evaluation's MDP and inputs, and the work that many quantities need."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from phistar.solvers.flow.certificate import FlowBracket, lower_bound, upper_bound
from phistar.solvers.flow.solve import narrow_flow
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.gaps import Gaps, value_gaps
from phistar.solvers.mdp.log_visits import log_occupancy, log_reachability
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import node_totals
from phistar.solvers.mdp.policies import uniform_policy
from phistar.solvers.mdp.reach_sketch import ReachSketch, worth_sketching
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.proofs import FLOW, Proof, of_kind
from phistar.solvers.measures.evaluation.workspace import ByValue, Task, Workspace
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import ONE, Bracket
from phistar.solvers.numerics.logs import LogRange, log
from phistar.solvers.numerics.machine import cores

_Result = TypeVar("_Result")

_SOLVERS_SHARE = 0.75  # of the tolerance; the rest is for the targets' error and rounding
_EXTREME = 1e200
_QUICK_PASS = 2e6  # entries


class Flow(NamedTuple):
    task: Task[FlowBracket]
    read: Callable[[], FlowBracket]
    scale: Bracket  # times what is read, it holds φ* of the target


@dataclass(frozen=True, eq=False)
class Question:
    mdp: MDP
    inputs: Inputs
    workspace: Workspace
    deadline: float
    proofs: Sequence[Proof] | None = None  # if given, they are checked, and nothing is solved

    @cached_property
    def epsilon(self) -> Decimal:
        """ε/σ_r."""
        return Decimal(self.inputs.epsilon) / Decimal(self.mdp.reward_scale)

    @property
    def reward_free_epsilon(self) -> Decimal:
        """ε as given, as it is about all rewards in [0, 1] and not the MDP's."""
        return Decimal(self.inputs.epsilon)

    @property
    def log_epsilon(self) -> float:
        return math.log(self.inputs.epsilon) - math.log(self.mdp.reward_scale)

    @property
    def budget(self) -> float:
        """ε/σ_r as a limit on gaps. Past its extremes, no gap is larger or 1/ε² overflows."""
        return min(max(float(self.epsilon), 1 / _EXTREME), _EXTREME)

    @property
    def tolerance(self) -> float:
        """What a solver should reach."""
        return _SOLVERS_SHARE * self.inputs.tolerance

    @cached_property
    def ones(self) -> Floats:
        return np.ones(self.mdp.live_triples)

    @property
    def target(self) -> Target:
        return self.inputs.target or Target(self.ones)

    @property
    def gaps(self) -> Gaps:
        return self.workspace.shared("gaps", lambda: value_gaps(self.mdp))

    @property
    def reaching(self) -> Task[None]:
        """Done when `mdp.reachability` can be read without a wait."""
        return self.workspace.shared("reaching", lambda: Task(_reach(self.mdp, self._sketch)))

    @property
    def sketching(self) -> tuple[Task[None], ...]:
        """Where W takes long, tasks that share the work of bounding it first."""
        if (sketch := self._sketch) is None or self.reaching.done:
            return ()
        return tuple(self.task(("sketching", core), _draw(sketch)) for core in range(cores()))

    def draw_sketch(self, deadline: float) -> None:
        """So that `reach` gives all that can be known of W without waiting for it."""
        Task(_draw(self._sketch)).run(deadline, deadline)

    @property
    def _sketch(self) -> ReachSketch | None:
        if not worth_sketching(self.mdp):
            return None
        return self.workspace.shared("sketch", lambda: ReachSketch(self.mdp))

    def needs(self, target: Target) -> tuple[Task[None], ...]:
        return (*self.sketching, self.reaching) if target.proportional else ()

    def reach(self) -> LogRange:
        """W by triple, as far as it is known."""
        if self.proofs is not None and clock.now() < self.deadline:
            self.reaching.run(self.deadline, self.deadline)
        if self.reaching.done:
            return self.workspace.shared("reach", lambda: log_reachability(self.mdp))
        rough = self.workspace.shared("rough reach", lambda: _rough_reachability(self.mdp))
        if (sketch := self._sketch) is None or not sketch.done:
            return rough
        return self.workspace.shared("sketched reach", lambda: sketch.narrowed(rough))

    def visits(self, target: Target) -> LogRange:
        """c by triple, as far as it is known."""
        weights = LogRange.around(log(target.weights))
        return weights.times(self.reach()) if target.proportional else weights

    def ratios(self, target: Target) -> LogRange:
        """c/W by triple, as far as it is known."""
        weights = LogRange.around(log(target.weights))
        return weights if target.proportional else weights.over(self.reach())

    def flow(self, target: Target, kind: str = FLOW) -> Flow:
        """Equal problems share their task."""
        mdp = self.mdp
        posed, weights, top, scale = target.simplified(mdp), target.weights, target.top, ONE
        may_be_even = top not in (0, 1) and weights[-1] in (0, top)
        if may_be_even and ((weights == top) | (weights == 0)).all():
            posed, scale = Target(weights / top, posed.proportional), Bracket(top, top)
        if self.proofs is not None:
            # Without a proof, what holds before any solver has run.
            proved = (proved_flow(mdp, posed, posed, proof) for proof in of_kind(self.proofs, kind))
            found = next(proved, None) or next(narrow_flow(mdp, posed))
            return Flow(Task(iter([found])), lambda: found, scale)
        key = posed.proportional, *self.key(posed.weights)
        # Most flows close, and need no opening. A quick one can wait until the time is up.
        eager = mdp.pass_work(mdp.live_triples) > _QUICK_PASS
        task = self.workspace.shared(
            ("flow", *key), lambda: Task(self.narrow(posed, opening=eager), factorises=True)
        )

        def read() -> FlowBracket:
            if (found := task.latest).closed(self.tolerance) or eager:
                return found
            opening = self.workspace.shared(("opening", *key), lambda: next(self.narrow(posed)))
            return opening & found

        return Flow(task, read, scale)

    def task(self, key: Hashable, steps: Iterator[_Result]) -> Task[_Result]:
        """Shared by its key, unless it checks this question's own proofs."""
        if self.proofs is not None:
            return Task(steps)
        return self.workspace.shared(key, lambda: Task(steps))

    def narrow(self, target: Target, opening: bool = True) -> Iterator[FlowBracket]:
        return narrow_flow(
            self.mdp,
            target,
            tolerance=self.tolerance,
            solver=self.inputs.solver,
            deadline=self.deadline,
            opening=opening,
        )

    def key(self, values: Floats) -> tuple[Hashable, ...]:
        """Identifies the solution of a problem with these data."""
        return ByValue(values), self.tolerance, self.inputs.solver


def proved_flow(mdp: MDP, low: Target, high: Target, proof: Proof) -> FlowBracket:
    """For any target between the two."""
    policy, prices = (proof.numbers(name, mdp.live_triples) for name in ("policy", "prices"))
    ends = lower_bound(mdp, low, prices), upper_bound(mdp, high, policy)
    return FlowBracket(*ends, policy, prices)


def _draw(sketch: ReachSketch | None) -> Iterator[None]:
    yield
    while sketch and not sketch.advance():
        yield


def _reach(mdp: MDP, sketch: ReachSketch | None) -> Iterator[Any]:
    yield from _draw(sketch)
    if sketch:
        yield sketch  # news for those who read `reach`
    while not mdp.reachability.advance():
        yield


def _rough_reachability(mdp: MDP) -> LogRange:
    """W is at least what uniform play achieves, and at most 1."""
    policy = uniform_policy(mdp)
    actions = node_totals(mdp.network, np.ones(policy.size))[mdp.triple_node]
    return LogRange(log_occupancy(mdp, policy).low + np.log(actions), np.zeros(policy.size))
