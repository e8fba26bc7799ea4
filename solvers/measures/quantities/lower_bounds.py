"""The fewest episodes that any (ε,δ)-PAC learner can need on this very MDP."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Unpack

from phistar.solvers.measures.evaluation.plan import (
    EPISODES,
    PER_LOG,
    Description,
    Estimate,
    NotApplicable,
    Phase,
    Plan,
    Quantity,
    quantity,
)
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.evaluation.question import Question
from phistar.solvers.measures.evaluation.workspace import Task
from phistar.solvers.measures.methods.asymptotic import MOST_POLICIES, Contest, proved_bracket
from phistar.solvers.measures.methods.asymptotic_search import narrow_asymptotic
from phistar.solvers.measures.methods.confusions.check import (
    Confusion,
    Hypotheses,
    Unknown,
    least_episodes,
)
from phistar.solvers.measures.methods.confusions.explanation import explain
from phistar.solvers.measures.methods.confusions.search import best_confusions
from phistar.solvers.measures.methods.confusions.written import as_proofs, from_proofs
from phistar.solvers.numerics.bracket import Bracket

_SOURCE = (
    "This project's manual, by an inequality of Hoeffding (1953); the construction has not been "
    "peer reviewed"
)


def _by_confusions(name: str, unknown: Unknown, **given: Unpack[Description]) -> Quantity:
    def hypotheses(question: Question) -> Hypotheses:
        inputs = question.inputs
        if inputs.delta >= 0.5:
            raise NotApplicable(f"It needs δ < 1/2, and δ is {inputs.delta:g}.")
        sigma = inputs.sigma if unknown == "rewards" else 1.0
        return Hypotheses(question.mdp, unknown, inputs.epsilon, inputs.delta, sigma)

    def plan(question: Question) -> Plan:
        held, exhaustive = hypotheses(question), question.inputs.exhaustive
        key = name, held.epsilon, held.delta, held.sigma, exhaustive
        task = question.workspace.shared(key, lambda: Task(_narrow(held, exhaustive)))
        yield Phase((task,), lambda: task.latest)

    def check(question: Question, proofs: Sequence[Proof]) -> Estimate:
        held, confusions = hypotheses(question), from_proofs(question.mdp, proofs)
        return _estimate(held, least_episodes(held, confusions), confusions)

    description: Description = {
        "kind": "lower_bound",
        "formula": "Σ μ / V*(Σ μ·k), over pairs of MDPs that share no ε-optimal policy, with "
        "weights μ and divergences k",
        "unit": EPISODES,
        "source": _SOURCE,
        "needs_solver": True,
        "searched": True,
        "headline": True,
        "rests_on_guarantee": True,
        "check": check,
    }
    description.update(given)
    return Quantity(name=name, function=plan, **description)


def _narrow(hypotheses: Hypotheses, exhaustive: bool) -> Iterator[Estimate]:
    best = _estimate(hypotheses, 0.0, [])
    yield best
    for found in () if hypotheses.obstacle else best_confusions(hypotheses, exhaustive):
        best = _estimate(hypotheses, *found) if found else best
        yield best


def _estimate(hypotheses: Hypotheses, bound: float, confusions: Sequence[Confusion]) -> Estimate:
    none_found = (
        "No two MDPs were found that differ only as allowed, and share no ε-optimal policy."
    )
    return Estimate(
        Bracket(bound, math.inf),
        why_open=None if bound else hypotheses.obstacle or none_found,
        proofs=lambda: as_proofs(hypotheses.mdp, confusions),
        explanation=explain(hypotheses, confusions),
    )


bpi_lower_bound = _by_confusions(
    "bpi_lower_bound",
    "transitions",
    label="lower bound, unknown transitions",
    symbol=r"L_{\mathrm{BPI}}",
    meaning="On this very MDP, every algorithm that finds an ε-optimal policy with probability "
    "1−δ, for these known mean rewards and all stage-dependent transitions, needs this many "
    "episodes on average.",
    assumptions="δ < 1/2. The learner is told neither the support nor rewards by next state, and "
    "does not pool counts over stages.",
    depends_on=("rewards", "epsilon", "delta", "exhaustive"),
)

noisy_bpi_lower_bound = _by_confusions(
    "noisy_bpi_lower_bound",
    "rewards",
    label="lower bound, noisy rewards",
    symbol=r"L_{\mathrm{noisy}}",
    meaning="On this very MDP, every algorithm that finds an ε-optimal policy with probability "
    "1−δ, for all stage-dependent Gaussian rewards of deviation σ, needs this many episodes on "
    "average, even if it knows the transitions.",
    assumptions="δ < 1/2. The learner does not rely on the rewards' range, nor pool counts over "
    "stages.",
    depends_on=("rewards", "epsilon", "delta", "sigma", "exhaustive"),
)

reward_free_lower_bound = _by_confusions(
    "reward_free_lower_bound",
    "transitions, for any rewards",
    label="lower bound, reward-free",
    symbol=r"L_{\mathrm{RFE}}",
    meaning="On this very MDP, every algorithm that with probability 1−δ can plan ε-optimally "
    "for all rewards in [0, 1], and all stage-dependent transitions, needs this many episodes on "
    "average.",
    assumptions="δ < 1/2. The learner is not told the support, and does not pool counts over "
    "stages.",
    depends_on=("epsilon", "delta", "exhaustive"),
)


def _contest(question: Question) -> Contest:
    if not 1e-150 < question.epsilon < 1e150:
        raise NotApplicable("It needs ε between 1e-150 and 1e150 times the reward scale.")
    epsilon = float(question.epsilon)
    return question.workspace.shared(("contest", epsilon), lambda: Contest(question.gaps, epsilon))


def _asymptotic(question: Question, proofs: Sequence[Proof]) -> Estimate:
    inputs = question.inputs
    bracket = proved_bracket(_contest(question), proofs)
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
    headline=True,
    default=False,
    check=_asymptotic,
)
def asymptotic_lower_bound(question: Question) -> Plan:
    contest, tolerance = _contest(question), question.tolerance
    task = question.workspace.shared(
        ("asymptotic", contest.epsilon, tolerance),
        lambda: Task(narrow_asymptotic(contest, tolerance)),
    )
    read: list[tuple[list[Proof], Estimate]] = []

    def latest() -> Estimate:
        if not (read and read[0][0] is task.latest):
            read[:] = [(proofs := task.latest, _asymptotic(question, proofs))]
        return read[0][1]

    yield Phase((task,), latest)
