"""PRINCIPLE's leading term, H³·φ*(c), where c = f/ε² and f = max{p^π : Δ(π) ≤ ε}."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial

from phistar.solvers.flow.target import Target
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import (
    ACTIVE_COVERAGE,
    PER_LOG,
    Demand,
    DemandPlan,
    Estimate,
    Plan,
    Refinement,
    quantity,
    solving,
)
from phistar.solvers.measures.evaluation.proofs import FLOW, Proof, of_kind
from phistar.solvers.measures.methods.good_reach import GoodReach, Shares
from phistar.solvers.measures.quantities.coverage import rough_coverage
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.machine import ROUNDOFF


def _demand(context: Context) -> DemandPlan:
    return _covering(context, (yield from _targets(context)))


def _check(context: Context, proofs: Sequence[Proof]) -> Estimate:
    shares = GoodReach(context, context.budget).proved(proofs)
    leading = _solving(context, shares).read() if of_kind(proofs, FLOW) else _rough(context, shares)
    return _beside(_lower_order(context), leading)


@quantity(
    label="PRINCIPLE",
    symbol=r"\mathcal{C}_{\mathrm{PRINCIPLE}}",
    formula="H³·φ*(c), with c_h(s,a) = sup_π p_h^π(s,a)/max(ε, Δ(π))² over stochastic policies",
    meaning="The leading term of PRINCIPLE's cost of finding an ε-optimal policy. `lower_order` "
    "is the H³·φ*(1)·(1 + 1/ε) that its theorem adds.",
    unit=PER_LOG,
    source=f"{ACTIVE_COVERAGE}, Theorem 7",
    depends_on=("rewards", "epsilon"),
    demand=_demand,
    needs_solver=True,
    rival=True,
    check=_check,
)
def principle(context: Context) -> Plan:
    lower_order = _lower_order(context)

    def leading() -> Plan:
        last = _solving(context, (yield from _targets(context)))
        yield last._replace(tasks=(*last.tasks, *lower_order.tasks))

    for refinement in leading():
        yield refinement.mapped(partial(_beside, lower_order))


def _targets(context: Context) -> Generator[Refinement, None, Shares]:
    reach = GoodReach(context, context.budget)
    for tasks in reach.waits():
        yield Refinement(tasks, lambda: _rough(context, reach.shares()))
    return reach.shares()


def _factor(context: Context) -> Bracket:
    error = context.gaps.inverse_square_error(context.budget)
    return Bracket.of(context.mdp.horizon**3 / context.epsilon**2) * error


def _rough(context: Context, shares: Shares) -> Estimate:
    low, high = Target(shares.low, proportional=True), Target(shares.high, proportional=True)
    return Estimate(rough_coverage(context, low, high) * _factor(context), proofs=shares.proofs)


def _covering(context: Context, shares: Shares) -> Demand:
    shortfall = Bracket(float((shares.low / shares.high).min()), 1.0).widened(2 * ROUNDOFF)
    return Demand(Target(shares.high, proportional=True), _factor(context) * shortfall)


def _solving(context: Context, shares: Shares) -> Refinement:
    return solving(context, _covering(context, shares)).mapped(
        lambda found: replace(found, proofs=lambda: [*found.proofs(), *shares.proofs()])
    )


def _lower_order(context: Context) -> Refinement:
    factor = Bracket.of(context.mdp.horizon**3 * (1 + 1 / context.epsilon))
    return solving(context, Demand(Target(context.ones), factor), "lower_order")


def _beside(lower_order: Refinement, leading: Estimate) -> Estimate:
    added = lower_order.read()
    return replace(
        leading, lower_order=added.bracket, proofs=lambda: [*leading.proofs(), *added.proofs()]
    )
