"""Δ_min, and the lower bound that policy gaps give on deterministic MDPs."""

import math
from decimal import Decimal

import numpy as np

from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.gaps import Gaps
from phistar.solvers.mdp.log_visits import log_occupancy
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import (
    ACTIVE_COVERAGE,
    EPISODES,
    REWARD,
    DemandPlan,
    NotApplicable,
    Plan,
    flow_quantity,
    quantity,
    settled,
)
from phistar.solvers.measures.quantities.coverage import demanding
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import EQUAL_WITHIN, ZERO, Bracket
from phistar.solvers.numerics.logs import log
from phistar.solvers.numerics.machine import ROUNDOFF


def second_best_gap(context: Context) -> Bracket:
    """Δ_min in units of σ_r."""
    return context.workspace.shared("second best", lambda: _second_best_gap(context.gaps))


def counting_note(context: Context) -> str | None:
    if second_best_gap(context).lower <= context.budget * (1 + EQUAL_WITHIN):
        return None
    return (
        "Δ_min is larger than ε. Policies with the same occupancy count as one here; to the "
        "letter of the paper, Δ_min is 0 whenever the optimal policy leaves a state unvisited."
    )


@quantity(
    label="least policy gap",
    symbol=r"\Delta_{\mathrm{min}}",
    formula="Δ_min = min p*_h(s)·Δ_h(s,a) over visited (h,s) and other actions a",
    meaning="The gap of the second-best deterministic policy, where policies with the same "
    "occupancy count as one. It is 0 if two are optimal, or if there is only one.",
    unit=REWARD,
    source=f"{ACTIVE_COVERAGE}, appendix F.3.1",
    depends_on=("rewards",),
)
def min_policy_gap(context: Context) -> Plan:
    scale = context.mdp.reward_scale
    yield settled(second_best_gap(context) * Bracket(scale, scale), counting_note(context))


@flow_quantity(
    label="lower bound, deterministic",
    symbol=r"L_{\mathrm{det}}",
    kind="lower_bound",
    formula="φ*(σ²·log(1/(4δ)) / (4·max(Δ̄_h(s,a), Δ̄_h^min, ε)²))",
    meaning="On this very MDP, every algorithm that is (ε,δ)-PAC for all unknown, stage-dependent "
    "Gaussian rewards of deviation σ, and recommends a deterministic policy, needs this many "
    "episodes on average. It does not bind one that knows the rewards or assumes stationarity.",
    assumptions="δ < 1/4, one start state, and certain transitions before the last stage.",
    unit=EPISODES,
    source="Tirinzoni, Al-Marjani and Kaufmann, NeurIPS 2022",
    depends_on=("rewards", "epsilon", "delta", "sigma"),
    rests_on_guarantee=True,
)
def deterministic_lower_bound(context: Context) -> DemandPlan:
    mdp, inputs = context.mdp, context.inputs
    if not mdp.deterministic:
        raise NotApplicable("It needs deterministic transitions, and this MDP has random ones.")
    if not mdp.single_start:
        raise NotApplicable("It needs one start state, and this MDP starts at random.")
    if inputs.delta >= 0.25:
        raise NotApplicable(f"It needs δ < 1/4, and δ is {inputs.delta:g}.")
    # Unlike `budget`, it may be tiny: σ can be as small, and keep the bound within floating point.
    epsilon = min(max(float(context.epsilon), math.ulp(0.0)), context.budget)
    gaps = _gaps_to_resolve(mdp, context.gaps.least_policy_gap, epsilon)
    least = max(float(gaps.min()), epsilon)
    if least == np.inf:
        return demanding(context, Target(np.zeros(gaps.size)))
    unit = (Decimal(least) if least > epsilon else context.epsilon) * Decimal(mdp.reward_scale)
    # 4δ is exact as a float. As a decimal it is rounded, which a logarithm near 0 would magnify.
    factor = Decimal(inputs.sigma) ** 2 * Decimal(-math.log(4 * inputs.delta)) / (4 * unit**2)
    error = context.gaps.inverse_square_error(least).widened(8 * ROUNDOFF)
    weights = np.square(least / np.maximum(gaps, least))
    return demanding(context, Target(weights), Bracket.of(factor) * error)


def _second_best_gap(gaps: Gaps) -> Bracket:
    chosen = gaps.optimal_policy > 0
    visits = log_occupancy(gaps.mdp, gaps.optimal_policy)
    low, high = (end[chosen][gaps.mdp.triple_node] for end in visits)
    others = (high > -np.inf) & ~chosen
    if not others.any():
        return ZERO
    gap, error = gaps.scaled[others], gaps.error[others]
    return Bracket.from_logs(
        (low[others] + log(np.maximum(gap - error, 0.0))).min(),
        (high[others] + log(gap + error)).min(),
    )


def _gaps_to_resolve(mdp: MDP, return_gaps: Floats, epsilon: float) -> Floats:
    """max(Δ̄, Δ̄_h^min). Having ended earlier is one more arc of each stage."""
    starts = mdp.stage_starts
    ends_here = np.where(mdp.ending[mdp.triple_row] > 0, return_gaps, np.inf)
    ended = np.minimum.accumulate(np.append(np.inf, np.minimum.reduceat(ends_here, starts)[:-1]))
    threshold = epsilon * (1 + EQUAL_WITHIN)
    good = return_gaps <= threshold
    good_arcs = np.add.reduceat(good, starts, dtype=np.int64) + (ended <= threshold)
    runner_up = np.minimum.reduceat(np.where(good, np.inf, return_gaps), starts)
    runner_up = np.where(good_arcs == 1, np.minimum(runner_up, ended), 0.0)
    return np.maximum(return_gaps, runner_up[mdp.triple_stage])
