"""PEDEL's leading term: each stage by the best method that its size allows, and their sum."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.measures.evaluation.plan import (
    ACTIVE_COVERAGE,
    PER_LOG,
    Estimate,
    Phase,
    Plan,
    quantity,
)
from phistar.solvers.measures.evaluation.question import Question
from phistar.solvers.measures.evaluation.workspace import Task
from phistar.solvers.measures.methods.pedel.branching import close_stage
from phistar.solvers.measures.methods.pedel.enumeration import narrow_first_stages
from phistar.solvers.measures.methods.pedel.game import Games
from phistar.solvers.measures.methods.pedel.stage import Stage
from phistar.solvers.measures.quantities.policy_gaps import counting_note, second_best_gap
from phistar.solvers.measures.quantities.principle import GoodReach
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket
from phistar.solvers.numerics.logs import LogRange, log
from phistar.solvers.numerics.machine import ROUNDOFF

_HARD = "Its maximum over deterministic policies has no known polynomial method"


@quantity(
    label="PEDEL",
    symbol=r"\mathcal{C}_{\mathrm{PEDEL}}",
    formula="H⁴·Σ_h min_ρ max_π Σ_{s,a} p_h^π(s,a)²/ρ_h(s,a) / max(ε, Δ(π), Δ_min)², over "
    "deterministic policies",
    meaning="The leading term of PEDEL's cost of finding an ε-optimal policy; at most "
    "H²·principle. It is exact for deterministic MDPs with one start state and for up to 10,000 "
    "distinct policies, and otherwise a bracket.",
    unit=PER_LOG,
    source=f"Wagenmaker and Jamieson, NeurIPS 2022, in the form of {ACTIVE_COVERAGE}, "
    "appendix F.3.1",
    depends_on=("rewards", "epsilon", "exhaustive"),
    needs_solver=True,
    rival=True,
    at_most={"principle": 2},
)
def pedel(question: Question) -> Plan:
    mdp = question.mdp
    budget, factor = _budget_and_factor(question)
    reach = GoodReach(question, budget)
    note = counting_note(question)
    why_open = (
        f"{_HARD}, and the search has reached its limits."
        if question.inputs.exhaustive
        else f"{_HARD}, and the bracket has stopped narrowing. Set exhaustive to branch further."
    )

    def phase(tasks: Sequence[Task[Any]], total: Callable[[], Bracket]) -> Phase:
        return Phase(tasks, lambda: Estimate(total() * factor, note=note, why_open=why_open))

    if mdp.deterministic and mdp.single_start:
        # A policy visits one triple a stage, so the best ρ is in proportion to U².
        yield phase((), LogRange(*(2 * log(end) for end in reach.bounds())).total)
        return

    stages = _Stages(question, budget, reach)
    yield phase((stages.listed,), stages.total)
    if stages.unsettled():
        for tasks in reach.waits():
            yield phase(tasks, stages.total)
        yield phase(stages.begin(_play), stages.total)
        if question.inputs.exhaustive:
            yield phase(stages.begin(close_stage), stages.total)


def _budget_and_factor(question: Question) -> tuple[float, Bracket]:
    """ε' = max(ε, Δ_min), and H⁴/ε'² with the gaps' rounding error."""
    second = second_best_gap(question)
    least, budget = max(second.lower, question.budget), max(second.upper, question.budget)
    ends = [Decimal(end) if end > question.budget else question.epsilon for end in (budget, least)]
    low, high = (Bracket.of(question.mdp.horizon**4 / end**2) for end in ends)
    return budget, Bracket(low.lower, high.upper) * question.gaps.inverse_square_error(least)


def _play(stage: Stage, reach: Floats, tolerance: float) -> Iterator[Bracket]:
    yield UNKNOWN
    yield from Games(stage, reach).play(tolerance)


class _Stages:
    """What all the methods so far have proved of each stage."""

    def __init__(self, question: Question, budget: float, reach: GoodReach) -> None:
        self._question, self._budget, self._reach = question, budget, reach
        self._tasks: list[tuple[int, Task[Bracket]]] = []
        self._tolerance = question.tolerance / 2
        mdp, gaps = question.mdp, question.gaps
        self._starts = mdp.stage_starts
        # The optimal policy alone is worth (Σ p)²/Σ ρ at least.
        alive = np.add.reduceat(occupancy(mdp.network, gaps.optimal_policy), self._starts)
        self._least = np.square(alive) * (1 - 4 * mdp.rounding)
        steps = narrow_first_stages(mdp, gaps.scaled, budget, self._tolerance)
        self.listed = question.workspace.shared(
            ("listed", budget, self._tolerance), lambda: Task(steps)
        )

    def ends(self) -> tuple[Floats, Floats]:
        # Covering U one triple at a time takes Σ U/W episodes.
        lower, upper = self._least.copy(), np.add.reduceat(self._reach.bounds()[1], self._starts)
        found = [*self.listed.latest.copy().items(), *((h, task.latest) for h, task in self._tasks)]
        for h, bracket in found:
            lower[h], upper[h] = max(lower[h], bracket.lower), min(upper[h], bracket.upper)
        return lower, upper

    def total(self) -> Bracket:
        rounding = 2 * ROUNDOFF * self._question.mdp.live_triples
        return LogRange(*map(log, self.ends())).total().widened(rounding)

    def unsettled(self) -> list[int]:
        lower, upper = self.ends()
        allowed = self._tolerance * (upper + 0.5 * lower.mean())
        return list(np.flatnonzero(upper - lower > allowed).tolist())

    def begin(
        self, method: Callable[[Stage, Floats, float], Iterator[Bracket]]
    ) -> list[Task[Bracket]]:
        """A task of this method for each stage that is still open."""
        question, tasks = self._question, []
        reach = self._reach.bounds()[1] * np.exp(question.reach().high)
        for h in self.unsettled():
            stage = Stage(question.mdp, question.gaps.scaled, self._budget, h)
            steps = method(stage, reach[stage.triples], self._tolerance)
            make = partial(Task, steps, endless=method is close_stage)
            tasks.append(
                question.workspace.shared((method, self._budget, self._tolerance, h), make)
            )
            self._tasks.append((h, tasks[-1]))
        return tasks
