"""What a quantity's function is given: the MDP, the inputs, and the work that quantities share."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import TypeVar

import numpy as np

from phistar.solvers.flow.certificate import FlowBracket
from phistar.solvers.flow.solve import narrow_flow
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.gaps import Gaps, value_gaps
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.evaluation.reach import Reach
from phistar.solvers.measures.evaluation.workspace import ByValue, Task, Workspace
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.logs import LogRange, log

_Result = TypeVar("_Result")

_SOLVERS_SHARE = 0.75  # of the tolerance; the rest is for the targets' error and rounding
_EXTREME = 1e200  # past it and its inverse, no gap is larger than ε, or 1/ε² overflows


@dataclass(frozen=True, eq=False)
class Context:
    mdp: MDP
    inputs: Inputs
    workspace: Workspace
    deadline: float
    proofs: Sequence[Proof] | None = None  # if given, they are checked, and nothing is solved

    @cached_property
    def epsilon(self) -> Decimal:
        """ε/σ_r, the accuracy for rewards scaled to [0, 1]."""
        return Decimal(self.inputs.epsilon) / Decimal(self.mdp.reward_scale)

    @property
    def reward_free_epsilon(self) -> Decimal:
        """ε as given, as it is about all rewards in [0, 1] and not the MDP's."""
        return Decimal(self.inputs.epsilon)

    @property
    def budget(self) -> float:
        """ε/σ_r as a float: the largest gap of an ε-optimal policy."""
        return min(max(float(self.epsilon), 1 / _EXTREME), _EXTREME)

    @property
    def tolerance(self) -> float:
        """The relative width that a solver should reach."""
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

    @cached_property
    def reaching(self) -> Reach:
        return Reach(self.workspace)

    def needs(self, target: Target) -> tuple[Task[None], ...]:
        """The tasks after which `visits(target)` is exact."""
        return self.reaching.tasks if target.proportional else ()

    def reach(self) -> LogRange:
        """W by triple, as far as it is known. A check has no scheduler, so it waits for W here."""
        if self.proofs is not None and clock.now() < self.deadline:
            self.reaching.exact.run(self.deadline, self.deadline)
        return self.reaching.bounds()

    def visits(self, target: Target) -> LogRange:
        """c by triple, as far as W is known."""
        weights = LogRange.around(log(target.weights), 2 * target.error)
        return weights.times(self.reach()) if target.proportional else weights

    def ratios(self, target: Target) -> LogRange:
        """c/W by triple, as far as W is known."""
        weights = LogRange.around(log(target.weights), 2 * target.error)
        return weights if target.proportional else weights.over(self.reach())

    def narrow(self, target: Target, opening: bool = True) -> Iterator[FlowBracket]:
        """The flow solver's brackets on φ*, under the request's options."""
        return narrow_flow(
            self.mdp,
            target,
            tolerance=self.tolerance,
            solver=self.inputs.solver,
            deadline=self.deadline,
            opening=opening,
        )

    def task(self, key: Hashable, steps: Iterator[_Result], **options: bool) -> Task[_Result]:
        """Shared by its key, unless it checks this context's own proofs."""
        if self.proofs is not None:
            return Task(steps)
        return self.workspace.shared(key, lambda: Task(steps, **options))

    def key(self, values: Floats) -> tuple[Hashable, ...]:
        """Identifies the solution of a problem with these data."""
        return ByValue(values), self.tolerance, self.inputs.solver
