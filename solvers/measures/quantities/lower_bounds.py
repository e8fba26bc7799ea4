"""The fewest episodes that any (ε,δ)-PAC learner can need on this very MDP."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from phistar.solvers.flow.target import Target
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.plan import (
    EPISODES,
    PER_LOG,
    Demand,
    Estimate,
    NotApplicable,
    Plan,
    Quantity,
    Refinement,
    quantity,
    solving,
)
from phistar.solvers.measures.evaluation.proofs import FLOW, Proof, of_kind
from phistar.solvers.measures.methods.asymptotic import AllocationGame, proved_bracket
from phistar.solvers.measures.methods.asymptotic_search import narrow_asymptotic
from phistar.solvers.measures.methods.confusions.check import Confusion, least_episodes
from phistar.solvers.measures.methods.confusions.explanation import explain
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses, Unknown
from phistar.solvers.measures.methods.confusions.search import best_confusions
from phistar.solvers.measures.methods.confusions.written import as_proofs, from_proofs
from phistar.solvers.measures.methods.deterministic import MOST_POLICIES
from phistar.solvers.measures.quantities.pooled import coverage_pooled
from phistar.solvers.numerics.bracket import Bracket

_SOURCE = (
    "This project's manual, by an inequality of Hoeffding (1953); the construction has not been "
    "peer reviewed"
)


def _by_confusions(name: str, unknown: Unknown, told: str, **given: Any) -> Quantity:
    """`told` is what the learner is given, in a few words."""
    noisy = unknown == "rewards"

    def hypotheses(context: Context) -> Hypotheses:
        inputs, table = context.inputs, context.mdp.table
        if inputs.delta >= 0.5:
            raise NotApplicable(f"It needs δ < 1/2, and δ is {inputs.delta:g}.")
        by_stage = table.stage is not None or (noisy and table.rewards_vary)
        if inputs.pooled_counts and by_stage:
            raise NotApplicable("pooled_counts needs a stationary MDP, and this varies by stage.")
        accuracy = inputs.epsilon, inputs.delta, inputs.sigma if noisy else 1.0
        knowledge = inputs.pooled_counts, inputs.known_support and not noisy
        return Hypotheses(context.mdp, unknown, *accuracy, *knowledge)

    def plan(context: Context) -> Plan:
        held, exhaustive = hypotheses(context), context.inputs.exhaustive
        floor = _estimate(held, [], 0.0)
        if noisy:
            yield (refinement := _floor(context, held))
            floor = refinement.read()
        # A workspace is of one MDP, so the other fields tell its searches apart.
        fields = held.epsilon, held.delta, held.sigma, held.pooled_counts, held.known_support
        key = name, *fields, exhaustive, floor.bracket.lower
        task = context.task(key, _narrow(held, exhaustive, floor))
        yield Refinement((task,), lambda: task.latest)

    def check(context: Context, proofs: Sequence[Proof]) -> Estimate:
        held = hypotheses(context)
        confusions = from_proofs(held, proofs)
        found = [_estimate(held, confusions, least_episodes(held, confusions))]
        if noisy and of_kind(proofs, FLOW):
            found.append(_floor(replace(context, proofs=proofs), held).read())
        return max(found, key=lambda estimate: estimate.bracket.lower)

    def assumes(inputs: Inputs) -> str:
        support = "" if noisy else f"; {'known' if inputs.known_support else 'unknown'} support"
        return f"{told}{support}; counts {'' if inputs.pooled_counts else 'not '}pooled"

    return Quantity(
        name=name,
        function=plan,
        kind="lower_bound",
        formula="Σ μ / V*(Σ μ·k), over pairs of MDPs that share no ε-optimal policy, with "
        "weights μ and divergences k",
        unit=EPISODES,
        source=_SOURCE,
        needs_solver=True,
        searched=True,
        rests_on_guarantee=True,
        check=check,
        assumes=assumes,
        **given,
    )


def _floor(context: Context, hypotheses: Hypotheses) -> Refinement:
    """(1 − 2δ)·φ*(1 on the triples whose visits a policy can choose), proved by φ*'s prices."""
    wanted = hypotheses.optional_visits().astype(np.float64)
    factor = Bracket.of(1 - 2 * Decimal(hypotheses.delta))

    def scaled(flow: Estimate) -> Estimate:
        if not flow.bracket.lower:
            return _estimate(hypotheses, [], 0.0)
        return Estimate(
            Bracket((flow.bracket * factor).lower, math.inf),
            note="It is (1 − 2δ) times the episodes that visit everything once, and rests on the "
            "means having no range.",
            proofs=lambda: [Proof(FLOW, {"prices": p.arrays["prices"]}) for p in flow.proofs()],
            explanation=(
                "A mean that was never observed could be enormous, or enormously negative. So a "
                "learner must visit all that a policy can avoid, with probability 1 − 2δ each.",
            ),
        )

    if not hypotheses.pooled_counts:
        return solving(context, Demand(Target(wanted))).mapped(scaled)
    pooled = replace(context, inputs=replace(context.inputs, pooled_target=wanted))
    if (proofs := context.proofs) is not None and (check := coverage_pooled.check):
        return Refinement((), lambda: scaled(check(pooled, proofs)))
    return next(coverage_pooled.function(pooled)).mapped(scaled)


def _narrow(hypotheses: Hypotheses, exhaustive: bool, best: Estimate) -> Iterator[Estimate]:
    yield best
    search = best_confusions(hypotheses, exhaustive, best.bracket.lower)
    for bound, confusions in () if hypotheses.obstacle else search:
        best = _estimate(hypotheses, confusions, bound) if bound > best.bracket.lower else best
        yield best


def _estimate(hypotheses: Hypotheses, confusions: Sequence[Confusion], bound: float) -> Estimate:
    none_found = (
        "No two MDPs were found that differ only as allowed, and share no ε-optimal policy."
    )
    return Estimate(
        Bracket(bound, math.inf),
        why_open=None if bound else hypotheses.obstacle or none_found,
        proofs=lambda: as_proofs(hypotheses, confusions),
        explanation=explain(hypotheses, confusions),
    )


_OPTIONS = "epsilon", "delta", "pooled_counts", "exhaustive"
_UNLESS = "It binds a learner that pools counts over stages only with pooled_counts"

bpi_lower_bound = _by_confusions(
    "bpi_lower_bound",
    "transitions",
    "known rewards",
    label="lower bound, unknown transitions",
    symbol=r"L_{\mathrm{BPI}}",
    meaning="On this very MDP, every algorithm that finds an ε-optimal policy with probability "
    "1−δ, for these known mean rewards and all transitions that it holds possible, needs this "
    "many episodes on average.",
    assumptions=f"δ < 1/2. {_UNLESS}, one that is told the support only with known_support, and "
    "none that is told rewards by next state.",
    depends_on=("rewards", *_OPTIONS, "known_support"),
)

noisy_bpi_lower_bound = _by_confusions(
    "noisy_bpi_lower_bound",
    "rewards",
    "Gaussian rewards of any mean",
    label="lower bound, noisy rewards",
    symbol=r"L_{\mathrm{noisy}}",
    meaning="On this very MDP, every algorithm that finds an ε-optimal policy with probability "
    "1−δ, for all Gaussian rewards of deviation σ, needs this many episodes on average, even if "
    "it knows the transitions.",
    assumptions=f"δ < 1/2. {_UNLESS}, and none that relies on the rewards' range.",
    depends_on=("rewards", *_OPTIONS, "sigma"),
)

reward_free_lower_bound = _by_confusions(
    "reward_free_lower_bound",
    "transitions, for any rewards",
    "any rewards in [0, 1]",
    label="lower bound, reward-free",
    symbol=r"L_{\mathrm{RFE}}",
    meaning="On this very MDP, every algorithm that with probability 1−δ can plan ε-optimally "
    "for all rewards in [0, 1], and all transitions that it holds possible, needs this many "
    "episodes on average.",
    assumptions=f"δ < 1/2. {_UNLESS}, and one that is told the support only with known_support.",
    depends_on=(*_OPTIONS, "known_support"),
)


def _allocation_game(context: Context) -> AllocationGame:
    if not 1e-150 < context.epsilon < 1e150:
        raise NotApplicable("It needs ε between 1e-150 and 1e150 times the reward scale.")
    epsilon = float(context.epsilon)
    return context.workspace.shared(
        ("game", epsilon), lambda: AllocationGame(context.gaps, epsilon)
    )


def _asymptotic(context: Context, proofs: Sequence[Proof]) -> Estimate:
    inputs = context.inputs
    bracket = proved_bracket(_allocation_game(context), proofs)
    return Estimate(
        bracket * Bracket.of(2 * (Decimal(inputs.sigma) / Decimal(inputs.epsilon)) ** 2),
        note="It is a limit as δ → 0: times log(1/δ), it is no bound at any finite δ.",
        why_open=None
        if bracket.upper < math.inf
        else f"An upper end needs a list of the policies, at most {MOST_POLICIES:,}.",
        proofs=lambda: proofs,
    )


@quantity(
    kind="lower_bound",
    label="lower bound as δ → 0",
    symbol=r"\mathcal{C}_{\mathrm{LB}}",
    formula="2σ²·min over π̂ with Δ(π̂) < ε of min_ρ max_π Σ (p^π − p^π̂)²/ρ / (Δ(π) − Δ(π̂) + ε)², "
    "over deterministic policies",
    meaning="The factor of log(1/δ) that every (ε,δ)-PAC algorithm needs as δ → 0, for Gaussian "
    "rewards of deviation σ and deterministic recommendations. It is exact where policies can be "
    "listed, and otherwise a lower end.",
    unit=PER_LOG,
    source="Al-Marjani, Tirinzoni and Kaufmann, arXiv 2311.05638",
    depends_on=("rewards", "epsilon", "sigma"),
    needs_solver=True,
    searched=True,
    default=False,
    check=_asymptotic,
)
def asymptotic_lower_bound(context: Context) -> Plan:
    game, tolerance = _allocation_game(context), context.tolerance
    task = context.task(("asymptotic", game.epsilon, tolerance), narrow_asymptotic(game, tolerance))
    read: list[tuple[list[Proof], Estimate]] = []

    def latest() -> Estimate:
        if not (read and read[0][0] is task.latest):
            read[:] = [(proofs := task.latest, _asymptotic(context, proofs))]
        return read[0][1]

    yield Refinement((task,), latest)
