"""PRINCIPLE's leading term, H³·φ*(c), where c = f/ε² and f = max{p^π : Δ(π) ≤ ε}."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial

from phistar.solvers.flow.target import Target
from phistar.solvers.measures.evaluation.plan import (
    ACTIVE_COVERAGE,
    PER_LOG,
    Demand,
    DemandPlan,
    Estimate,
    Phase,
    Plan,
    quantity,
    solving,
)
from phistar.solvers.measures.evaluation.proofs import FLOW, Proof, of_kind
from phistar.solvers.measures.evaluation.question import Question
from phistar.solvers.measures.methods.good_reach import GoodReach, Shares
from phistar.solvers.measures.quantities.coverage import rough_coverage
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.machine import ROUNDOFF


def _demand(question: Question) -> DemandPlan:
    return _covering(question, (yield from _targets(question)))


def _check(question: Question, proofs: Sequence[Proof]) -> Estimate:
    shares = GoodReach(question, question.budget).proved(proofs)
    leading = (
        _solving(question, shares).read() if of_kind(proofs, FLOW) else _rough(question, shares)
    )
    return _beside(_lower_order(question), leading)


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
def principle(question: Question) -> Plan:
    lower_order = _lower_order(question)

    def leading() -> Plan:
        last = _solving(question, (yield from _targets(question)))
        yield last._replace(tasks=(*last.tasks, *lower_order.tasks))

    for phase in leading():
        yield phase.mapped(partial(_beside, lower_order))


def _targets(question: Question) -> Generator[Phase, None, Shares]:
    reach = GoodReach(question, question.budget)
    for tasks in reach.waits():
        yield Phase(tasks, lambda: _rough(question, reach.shares()))
    return reach.shares()


def _factor(question: Question) -> Bracket:
    error = question.gaps.inverse_square_error(question.budget)
    return Bracket.of(question.mdp.horizon**3 / question.epsilon**2) * error


def _rough(question: Question, shares: Shares) -> Estimate:
    low, high = Target(shares.low, proportional=True), Target(shares.high, proportional=True)
    return Estimate(rough_coverage(question, low, high) * _factor(question), proofs=shares.proofs)


def _covering(question: Question, shares: Shares) -> Demand:
    shortfall = Bracket(float((shares.low / shares.high).min()), 1.0).widened(2 * ROUNDOFF)
    return Demand(Target(shares.high, proportional=True), _factor(question) * shortfall)


def _solving(question: Question, shares: Shares) -> Phase:
    return solving(question, _covering(question, shares)).mapped(
        lambda found: replace(found, proofs=lambda: [*found.proofs(), *shares.proofs()])
    )


def _lower_order(question: Question) -> Phase:
    factor = Bracket.of(question.mdp.horizon**3 * (1 + 1 / question.epsilon))
    return solving(question, Demand(Target(question.ones), factor), "lower_order")


def _beside(lower_order: Phase, leading: Estimate) -> Estimate:
    added = lower_order.read()
    return replace(
        leading, lower_order=added.bracket, proofs=lambda: [*leading.proofs(), *added.proofs()]
    )
