"""PEDEL's leading term: each stage by the best method that its size allows, and their sum."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from decimal import Decimal

import numpy as np

from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import (
    ACTIVE_COVERAGE,
    PER_LOG,
    Estimate,
    Plan,
    Refinement,
    quantity,
)
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.evaluation.workspace import Task
from phistar.solvers.measures.methods.good_reach import GoodReach, Shares
from phistar.solvers.measures.methods.pedel.branching import close_stage
from phistar.solvers.measures.methods.pedel.chain import chains, narrow_chain
from phistar.solvers.measures.methods.pedel.checking import proofs_of, proved_stages
from phistar.solvers.measures.methods.pedel.enumeration import narrow_first_stages
from phistar.solvers.measures.methods.pedel.stage import DesignProblem, Stage, StageEnds
from phistar.solvers.measures.quantities.policy_gaps import counting_note, second_best_gap
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.logs import LogRange, log
from phistar.solvers.numerics.machine import ROUNDOFF

_HARD = "Its maximum over deterministic policies has no known polynomial method"


def _check(context: Context, proofs: Sequence[Proof]) -> Estimate:
    total = _Sum(context)
    shares = total.reach.proved(proofs)
    found = proved_stages(total.problem(shares), proofs, context.deadline)
    return total.estimate(shares, _best((h, StageEnds(bracket)) for h, bracket in found))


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
    check=_check,
    at_most={"principle": 2},
)
def pedel(context: Context) -> Plan:
    total, tolerance = _Sum(context), context.tolerance / 2
    tasks: list[Task[dict[int, StageEnds]]] = []

    def findings() -> dict[int, StageEnds]:
        return _best(pair for task in tasks for pair in task.latest.copy().items())

    def read() -> Estimate:
        return total.estimate(total.reach.shares(), findings())

    def begin(steps: Iterator[dict[int, StageEnds]], *key: Hashable) -> None:
        tasks.append(
            context.task(("pedel", total.budget, tolerance, *key), steps, takes_turns=True)
        )

    def unsettled() -> list[int]:
        lower, upper = total.ends(total.reach.shares(), findings())
        allowed = tolerance * (upper + 0.5 * lower.mean())
        return list(np.flatnonzero(upper - lower > allowed).tolist())

    if not context.mdp.one_path:
        first = DesignProblem(context.mdp, context.gaps.scaled, total.budget)
        begin(narrow_first_stages(first, tolerance))
    yield Refinement(tuple(tasks), read)
    if context.mdp.one_path or not unsettled():
        return
    for waits in total.reach.waits():
        yield Refinement(waits, read)
    shares = total.reach.shares()
    problem = total.problem(shares)
    # A stage's weight in the sum is guessed by the episodes that cover U² one triple at a time.
    weights = np.add.reduceat(problem.reach * shares.high, context.mdp.stage_starts)
    for chain in chains(problem, unsettled()):
        begin(narrow_chain(problem, chain, weights), "chain", *chain)
    yield Refinement(tuple(tasks), read)
    if context.inputs.exhaustive:
        certify = context.inputs.certify
        for h in unsettled():
            begin(close_stage(Stage(problem, h), tolerance, certify), "tree", h, certify)
        yield Refinement(tuple(tasks), read)


def _best(findings: Iterable[tuple[int, StageEnds]]) -> dict[int, StageEnds]:
    best: dict[int, StageEnds] = {}
    for h, finding in findings:
        best[h] = best.get(h, StageEnds()) & finding
    return best


def _budget_and_factor(context: Context) -> tuple[float, Bracket]:
    """ε' = max(ε, Δ_min), and H⁴/ε'² with the gaps' rounding error."""
    second = second_best_gap(context)
    least, budget = max(second.lower, context.budget), max(second.upper, context.budget)
    ends = [Decimal(end) if end > context.budget else context.epsilon for end in (budget, least)]
    low, high = (Bracket.of(context.mdp.horizon**4 / end**2) for end in ends)
    return budget, Bracket(low.lower, high.upper) * context.gaps.inverse_square_error(least)


class _Sum:
    """The rule that makes PEDEL's bracket from U and the stages' findings."""

    def __init__(self, context: Context) -> None:
        self._context, mdp = context, context.mdp
        self.budget, self._factor = _budget_and_factor(context)
        self.reach = GoodReach(context, self.budget)
        # The optimal policy alone is worth (Σ p)²/Σ ρ at least.
        visits = occupancy(mdp.network, context.gaps.optimal_policy)
        self._alone = np.square(np.add.reduceat(visits, mdp.stage_starts)) * (1 - 4 * mdp.rounding)

    def problem(self, shares: Shares) -> DesignProblem:
        context, (low, high) = self._context, self._context.reach()
        reach, attained = shares.high * np.exp(high), shares.attained * np.exp(low)
        return DesignProblem(context.mdp, context.gaps.scaled, self.budget, reach, attained)

    def ends(self, shares: Shares, findings: dict[int, StageEnds]) -> tuple[Floats, Floats]:
        starts = self._context.mdp.stage_starts
        # Each triple's own policy needs ρ ≥ q²/value. One at a time, covering U takes Σ U/W.
        singles = np.add.reduceat(np.square(self.problem(shares).attained), starts)
        lower, upper = np.maximum(self._alone, singles), np.add.reduceat(shares.high, starts)
        for h, (bracket, _, _) in findings.items():
            lower[h], upper[h] = max(lower[h], bracket.lower), min(upper[h], bracket.upper)
        return lower, upper

    def estimate(self, shares: Shares, findings: dict[int, StageEnds]) -> Estimate:
        context = self._context
        if context.mdp.one_path:
            # A policy visits one triple a stage, so the best ρ is in proportion to U².
            total = LogRange(2 * log(shares.low), 2 * log(shares.high)).total()
        else:
            total = LogRange(*map(log, self.ends(shares, findings))).total()
            total = total.widened(2 * ROUNDOFF * context.mdp.live_triples)
        if context.inputs.exhaustive:
            state = "the search has reached its limits."
        else:
            state = "the bracket has stopped narrowing. Set exhaustive to branch further."
        return Estimate(
            total * self._factor,
            note=counting_note(context),
            why_open=f"{_HARD}, and {state}",
            proofs=lambda: [*shares.proofs(), *proofs_of(findings)],
        )
