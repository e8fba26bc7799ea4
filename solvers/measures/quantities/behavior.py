"""What the user's behaviour policy, of occupancy μ, covers."""

import numpy as np

from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.log_visits import log_occupancy, reached_by
from phistar.solvers.mdp.policies import node_shares
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.inputs import Inputs, Triple
from phistar.solvers.measures.evaluation.plan import (
    ACTIVE_COVERAGE,
    IN_EXPECTATION,
    RATIO,
    Estimate,
    Infinite,
    Plan,
    Refinement,
    quantity,
)
from phistar.solvers.measures.methods.single_policy import (
    narrow_single_policy,
    supported_optimal_triples,
)
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.logs import LogRange

_OFFLINE = "Xie et al., ICLR 2023"


def _play(inputs: Inputs) -> str:
    return "uniform play" if inputs.behavior_policy is None else "the given behavior_policy"


@quantity(
    label="behaviour, all policies",
    symbol=r"C_{\mathrm{all}}(\mu)",
    formula="max W_h(s)/μ_h(s,a)",
    meaning="The all-policy concentrability of the behaviour policy's data. At least "
    "concentrability.",
    unit=RATIO,
    source=_OFFLINE,
    assumes=_play,
    depends_on=("behavior_policy",),
)
def behavior_all_policy(context: Context) -> Plan:
    yield _largest_ratio(context, Target(context.ones, proportional=True))


@quantity(
    label="behaviour, single policy",
    symbol=r"C^\star(\mu)",
    formula="min over optimal π* of max p_h^π*(s,a)/μ_h(s,a)",
    meaning="The single-policy concentrability of the behaviour policy's data, for the optimal "
    "policy, perhaps stochastic, that it covers best.",
    unit=RATIO,
    source=_OFFLINE,
    assumes=_play,
    depends_on=("rewards", "behavior_policy"),
    needs_solver=True,
    at_most={"behavior_all_policy": 0},
)
def behavior_single_policy(context: Context) -> Plan:
    mdp, gaps = context.mdp, context.gaps
    policy, visits = _behavior(context)
    seen = visits.high > -np.inf
    allowed = supported_optimal_triples(mdp, (gaps.scaled == 0) & seen)
    if not allowed.any():
        missed = reached_by(mdp, gaps.optimal_policy > 0) & ~seen
        witness = Triple.live(mdp, int(missed.argmax()))
        raise Infinite(
            "Every optimal policy goes where the behaviour policy never does; one goes to "
            f"{witness.name(mdp)}.",
            witness,
        )
    task = context.task(
        ("single policy", *context.key(policy)), narrow_single_policy(context, visits, allowed)
    )
    yield Refinement((task,), lambda: task.latest)


@quantity(
    label="behaviour, episodes to cover",
    symbol=r"\max\, c/\mu",
    formula="max c_h(s,a)/μ_h(s,a)",
    meaning="The episodes that the behaviour policy needs where the best one needs φ*(c).",
    unit=IN_EXPECTATION,
    source=ACTIVE_COVERAGE,
    assumes=_play,
    depends_on=("target", "behavior_policy"),
)
def behavior_coverage(context: Context) -> Plan:
    yield _largest_ratio(context, context.target)


def _behavior(context: Context) -> tuple[Floats, LogRange]:
    mdp, given = context.mdp, context.inputs.behavior_policy
    policy = node_shares(mdp, context.ones if given is None else given)
    key = "behavior", *context.key(policy)
    return policy, context.workspace.shared(key, lambda: log_occupancy(mdp, policy))


def _largest_ratio(context: Context, target: Target) -> Refinement:
    _, visits = _behavior(context)
    missed = (target.weights > 0) & (visits.high == -np.inf)
    if missed.any():
        witness = Triple.live(context.mdp, int(missed.argmax()))
        raise Infinite(f"The behaviour policy never visits {witness.name(context.mdp)}.", witness)
    return Refinement(
        context.needs(target), lambda: Estimate(context.visits(target).over(visits).largest())
    )
