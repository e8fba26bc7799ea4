"""φ*(c), the bounds on it, and the coefficients that are φ* of a target of their own."""

import math
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

import numpy as np

from phistar.solvers.flow.certificate import FlowBracket
from phistar.solvers.flow.solve import narrow_between
from phistar.solvers.flow.target import Target
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import (
    ACTIVE_COVERAGE,
    EPISODES,
    IN_EXPECTATION,
    PER_LOG,
    RATIO,
    Demand,
    DemandPlan,
    Estimate,
    Plan,
    Refinement,
    flow_quantity,
    quantity,
)
from phistar.solvers.measures.evaluation.proofs import FLOW, Proof, of_kind, proved_flow
from phistar.solvers.measures.methods.stagewise import stage_bounds, stagewise_sum
from phistar.solvers.numerics.bracket import EQUAL_WITHIN, ONE, Bracket


def rough_coverage(context: Context, low: Target, high: Target) -> Bracket:
    """φ* of any target between two, without a solver and as far as W is known."""
    stages = stage_bounds(context.mdp, context.visits(low), context.ratios(low))
    return Bracket(stages.largest().lower, context.ratios(high).total().upper)


def demanding(context: Context, target: Target, factor: Bracket = ONE) -> DemandPlan:
    """Waits for W if the target needs it."""
    target = target.simplified(context.mdp)
    if target.proportional:
        yield from _until_reached(context, lambda: (target, target), factor)
    return Demand(target, factor)


def _until_reached(
    context: Context, targets: Callable[[], Sequence[Target]], factor: Bracket
) -> Plan:
    """φ* of any target between two that are proportional to W, while that is not known."""

    def rough() -> Estimate:
        return Estimate(rough_coverage(context, *targets()) * factor)

    def between() -> tuple[Target, Target]:
        low, high = targets()
        least, most = np.exp(context.visits(low).low), np.exp(context.visits(high).high)
        most = np.nextafter(most, np.inf) * (high.weights > 0)  # in case it has underflowed
        return Target(np.nextafter(least, 0)), Target(most)

    def with_flow(known: Estimate, found: FlowBracket) -> Estimate:
        proof = Proof(FLOW, {"policy": found.policy, "prices": found.prices})
        bracket = known.bracket & Bracket(found.lower, found.upper) * factor
        return Estimate(bracket, proofs=lambda: [proof], policy=found.policy)

    def steps() -> Iterator[FlowBracket]:
        for bracket in narrow_between(context.mdp, *between()):
            yield bracket
            if context.reaching.exact.done:
                return

    if given := of_kind(context.proofs or (), FLOW):
        yield Refinement(
            (context.reaching.exact,),
            lambda: with_flow(rough(), proved_flow(context.mdp, *between(), given[0])),
        )
        return
    reaching = context.reaching
    if reaching.sketches:
        yield Refinement(reaching.sketches, rough)
    if context.proofs is not None or not (reaching.sketches and targets()[1].weights.any()):
        yield Refinement((reaching.exact,), rough)
        return
    flow = context.task(("between", *(context.key(end.weights) for end in targets())), steps())
    known = rough()
    yield Refinement((flow, reaching.exact), lambda: with_flow(known, flow.latest))


@flow_quantity(
    label="episodes to cover",
    symbol=r"\varphi^\star(c)",
    formula="φ*(c) = min_ρ max c_h(s,a)/ρ_h(s,a)",
    meaning="The fewest episodes in which one policy makes c visits to every triple. It meets c "
    "in expectation, stage by stage, and not with high probability.",
    unit=IN_EXPECTATION,
    source=f"{ACTIVE_COVERAGE}, Theorem 2",
    depends_on=("target",),
    at_most={"coverage_stagewise": 0, "behavior_coverage": 0},
)
def coverage(context: Context) -> DemandPlan:
    return demanding(context, context.target)


@flow_quantity(
    label="lower bound on covering",
    symbol=r"(1-\delta)\,\varphi^\star(c)",
    kind="lower_bound",
    formula="(1−δ)·φ*(c)",
    meaning="No algorithm that covers c with probability 1−δ needs fewer episodes on average.",
    unit=EPISODES,
    source=f"{ACTIVE_COVERAGE}, Theorem 2",
    depends_on=("target", "delta"),
)
def coverage_episodes_lower(context: Context) -> DemandPlan:
    return demanding(context, context.target, Bracket.of(1 - Decimal(context.inputs.delta)))


@quantity(
    label="largest stage",
    symbol=r"\max_h \Sigma\, c_h",
    formula="max_h Σ_{s,a} c_h(s,a)",
    meaning="At most φ*(c), as an episode makes one visit a stage.",
    unit=IN_EXPECTATION,
    source=ACTIVE_COVERAGE,
    depends_on=("target",),
    at_most={"coverage": 0},
)
def coverage_max_stage(context: Context) -> Plan:
    yield _largest_stage(context, context.target)


@quantity(
    label="stage by stage",
    symbol=r"\Sigma_h\, \varphi^\star(c_h)",
    formula="Σ_h φ*(c restricted to stage h)",
    meaning="At least φ*(c): the cost of covering one stage at a time.",
    unit=IN_EXPECTATION,
    source=ACTIVE_COVERAGE,
    depends_on=("target",),
    needs_solver=True,
    at_most={"coverage_reachability": 0},
)
def coverage_stagewise(context: Context) -> Plan:
    target = context.target
    return stagewise_sum(context, lambda: (context.visits(target), context.ratios(target)))


@quantity(
    label="triple by triple",
    symbol=r"\Sigma\, c/W",
    formula="Σ c_h(s,a)/W_h(s)",
    meaning="At least coverage_stagewise: the cost of covering one triple at a time.",
    unit=IN_EXPECTATION,
    source=ACTIVE_COVERAGE,
    depends_on=("target",),
)
def coverage_reachability(context: Context) -> Plan:
    target = context.target
    tasks = () if target.proportional else context.reaching.tasks
    yield Refinement(tasks, lambda: Estimate(context.ratios(target).total()))


@flow_quantity(
    label="concentrability",
    symbol=r"\varphi^\star(W)",
    formula="φ*(W) = min_ρ max W_h(s)/ρ_h(s,a)",
    meaning="The best all-policy concentrability that the data of any one policy has.",
    unit=RATIO,
    source=ACTIVE_COVERAGE,
    at_most={"behavior_all_policy": 0},
)
def concentrability(context: Context) -> DemandPlan:
    return demanding(context, Target(context.ones, proportional=True))


@quantity(
    label="coverability",
    symbol=r"C_{\mathrm{cov}}",
    formula="max_h Σ_{s,a} W_h(s)",
    meaning="The best all-policy concentrability of any distribution, whether or not a policy "
    "produces it. At most concentrability.",
    unit=RATIO,
    source="Xie et al., ICLR 2023",
    at_most={"concentrability": 0},
)
def coverability(context: Context) -> Plan:
    yield _largest_stage(context, Target(context.ones, proportional=True))


@flow_quantity(
    label="reward-free complexity",
    symbol=r"\mathcal{C}(\mathcal{M},\varepsilon)",
    formula="C(M,ε) = φ*(W·1[W_h(s) ≥ ε/(32·S·H²)])/ε²",
    meaning="The instance's part in PCE's cost of reward-free exploration.",
    unit=PER_LOG,
    source=f"{ACTIVE_COVERAGE}, Theorem 5",
    depends_on=("epsilon",),
)
def reward_free(context: Context) -> DemandPlan:
    mdp = context.mdp
    factor = Bracket.of(context.reward_free_epsilon**-2)
    threshold = math.log(context.inputs.epsilon) - math.log(32 * mdp.states * mdp.horizon**2)
    threshold -= EQUAL_WITHIN

    def targets() -> list[Target]:
        return [Target((end >= threshold).astype(np.float64), True) for end in context.reach()]

    yield from _until_reached(context, targets, factor)
    return Demand(targets()[1], factor)


def _largest_stage(context: Context, target: Target) -> Refinement:
    def read() -> Estimate:
        return Estimate(context.visits(target).sums(context.mdp.stage_starts).largest())

    return Refinement(context.needs(target), read)
