"""The gap-visitation complexity, and MOCA's leading term."""

import math

import numpy as np

from phistar.solvers.mdp.gaps import Gaps
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import (
    ACTIVE_COVERAGE,
    PER_LOG,
    Estimate,
    Plan,
    quantity,
)
from phistar.solvers.measures.methods.stagewise import stagewise_sum
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import EQUAL_WITHIN, Bracket
from phistar.solvers.numerics.logs import LogRange, log


@quantity(
    label="gap-visitation complexity",
    symbol=r"\mathcal{C}_{\mathrm{gap}}",
    formula="Σ_h φ*(min(1/Δ̃², W²/ε²) restricted to stage h) + H²·#{W_h(s)·Δ̃_h(s,a) ≤ 3ε}/ε²",
    meaning="The cost of telling each action's value from the best one's, as far as its state can "
    "be reached. Its terms are `design` and `near_optimal`.",
    unit=PER_LOG,
    source="Wagenmaker, Simchowitz and Jamieson, Beyond No Regret: Instance-Dependent PAC "
    "Reinforcement Learning, COLT 2022, Definition 4.1",
    depends_on=("rewards", "epsilon"),
    needs_solver=True,
)
def gap_visitation(context: Context) -> Plan:
    gap = context.workspace.shared("effective gaps", lambda: _effective_gaps(context.gaps))
    log_epsilon = float(context.epsilon.ln())
    accuracy = LogRange.around(np.array([log_epsilon]))
    each = Bracket.of(context.mdp.horizon**2 / context.epsilon**2)

    def target() -> tuple[LogRange, LogRange]:
        reach = context.reach()
        visits = LogRange(
            2 * np.minimum(-gap.high, reach.low - accuracy.high),
            2 * np.minimum(-gap.low, reach.high - accuracy.low),
        )
        most = np.minimum(-2 * gap.low - reach.low, reach.high - 2 * accuracy.low)
        return visits, LogRange(visits.low - reach.high, most)

    def with_count(design: Estimate) -> Estimate:
        threshold = math.log(3) + log_epsilon + EQUAL_WITHIN
        most, fewest = (float((end <= threshold).sum()) for end in context.reach().times(gap))
        terms = {"design": design.bracket, "near_optimal": Bracket(fewest, most) * each}
        return Estimate(terms["design"] + terms["near_optimal"], terms, proofs=design.proofs)

    for refinement in stagewise_sum(context, target):
        yield refinement.mapped(with_count)


@quantity(
    label="MOCA",
    symbol=r"\mathcal{C}_{\mathrm{MOCA}}",
    formula="H²·gap_visitation",
    meaning="The leading term of MOCA's cost of finding an ε-optimal policy.",
    unit=PER_LOG,
    source=f"{ACTIVE_COVERAGE}, appendix F.3.2",
    depends_on=("rewards", "epsilon"),
    needs_solver=True,
    rival=True,
)
def moca(context: Context) -> Plan:
    factor = Bracket.of(context.mdp.horizon**2)
    for refinement in gap_visitation.function(context):
        yield refinement.mapped(lambda found: Estimate(found.bracket * factor, proofs=found.proofs))


def _effective_gaps(gaps: Gaps) -> LogRange:
    ends = np.maximum(gaps.scaled - gaps.error, 0.0), gaps.scaled + gaps.error
    low, high = (log(_with_runner_up(gaps.mdp, gaps.optimal_policy, end)) for end in ends)
    return LogRange(LogRange.around(low).low, LogRange.around(high).high)


def _with_runner_up(mdp: MDP, optimal_policy: Floats, gaps: Floats) -> Floats:
    """One optimal action takes the least gap of the others: 0 if it is tied, inf if it is alone."""
    chosen = optimal_policy > 0
    effective = np.where(chosen, np.inf, gaps)
    effective[chosen] = np.minimum.reduceat(effective, mdp.network.first_triple[:-1])
    return effective
