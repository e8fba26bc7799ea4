"""Covering each (state, action) at whichever stages suit: one covering row for each pair."""

from collections.abc import Sequence

import numpy as np

from phistar.solvers.flow.certificate import FlowBracket, certify_policy, certify_prices
from phistar.solvers.flow.covering.solve import narrow_covering
from phistar.solvers.flow.problem import FlowProblem, as_demand
from phistar.solvers.mdp.policies import uniform_policy
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import (
    ACTIVE_COVERAGE,
    IN_EXPECTATION,
    Estimate,
    Plan,
    Refinement,
    quantity,
)
from phistar.solvers.measures.evaluation.proofs import FLOW, Proof, Refuted, of_kind
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.columns import compressed, times
from phistar.solvers.numerics.machine import ROUNDOFF


def _posed(context: Context) -> FlowProblem | None:
    """None if nothing is wanted."""
    mdp, target = context.mdp, context.inputs.pooled_target
    assert target is not None
    wanted = np.flatnonzero(target)
    if not wanted.size:
        return None
    pair = mdp.triple_state[wanted] * mdp.actions + mdp.triple_action[wanted]
    triples = wanted[np.argsort(pair, kind="stable")]
    sizes = np.unique(pair, return_counts=True)[1]
    amounts = target[triples[np.cumsum(sizes) - 1]]
    demand, exponent = as_demand(amounts, amounts.max())
    rows = compressed(sizes, triples, np.ones(triples.size))
    rounding = mdp.rounding + ROUNDOFF * mdp.horizon
    return FlowProblem(mdp.network, demand, exponent, rounding, rows=rows)


def _estimate(problem: FlowProblem, found: FlowBracket) -> Estimate:
    def proofs() -> list[Proof]:
        assert problem.rows is not None
        prices = times(problem.rows, found.prices, found.policy.size)
        return [Proof(FLOW, {"policy": found.policy, "prices": prices})]

    return Estimate(Bracket(found.lower, found.upper), proofs=proofs, policy=found.policy)


def _check(context: Context, proofs: Sequence[Proof]) -> Estimate:
    mdp, problem = context.mdp, _posed(context)
    if problem is None:
        return Estimate(Bracket(0.0, 0.0), policy=uniform_policy(mdp))
    assert problem.rows is not None
    policy, prices = uniform_policy(mdp), problem.demand
    for proof in of_kind(proofs, FLOW):
        policy, by_triple = (proof.numbers(name, mdp.live_triples) for name in ("policy", "prices"))
        prices = by_triple[problem.rows.row[problem.rows.first[:-1]]]
        if not np.array_equal(by_triple, times(problem.rows, prices, by_triple.size)):
            raise Refuted(
                "Its prices must be the same at every stage, and 0 where nothing is wanted."
            )
    ends = certify_prices(problem, prices)[0], certify_policy(problem, policy)[0]
    return _estimate(problem, FlowBracket(*ends, policy, prices))


@quantity(
    label="episodes to cover, pooled",
    symbol=r"\varphi^\star_{\mathrm{pooled}}(c)",
    formula="min_ρ max c(s,a)/Σ_h ρ_h(s,a)",
    meaning="The fewest episodes in which one policy makes c visits to every state and action, "
    "in expectation, when visits at any stage count.",
    assumptions="The target is a number or [s][a].",
    unit=IN_EXPECTATION,
    source=f"φ* of {ACTIVE_COVERAGE}, with the stages pooled",
    depends_on=("target",),
    needs_solver=True,
    pooled=True,
    default=False,
    check=_check,
)
def coverage_pooled(context: Context) -> Plan:
    problem, target = _posed(context), context.inputs.pooled_target
    if problem is None or target is None:
        yield Refinement((), lambda: _check(context, ()))
        return

    steps = narrow_covering(problem, max(context.tolerance, 3 * problem.rounding))
    task = context.task(("pooled", *context.key(target)), steps, factorises=True)
    yield Refinement((task,), lambda: _estimate(problem, task.latest))
