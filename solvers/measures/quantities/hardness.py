"""Other papers' measures of how hard an MDP is. They come only when named."""

import math
from collections.abc import Callable, Iterator
from decimal import Decimal

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import uniform_policy
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import (
    EPISODES,
    Estimate,
    NotApplicable,
    Plan,
    Refinement,
    quantity,
    settled,
)
from phistar.solvers.measures.evaluation.workspace import Task
from phistar.solvers.measures.methods.lookahead import (
    FirstValues,
    first_values,
    least_effective_horizon,
    least_lookahead,
)
from phistar.solvers.measures.methods.next_values import largest_variance
from phistar.solvers.measures.methods.optimistic import Ingredients
from phistar.solvers.measures.quantities.closed_forms import Sizes, formula_note, formula_sizes
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.logs import LogRange, log

_STAGES = "stages"
_LAIDLAW = (
    "Laidlaw, Russell and Dragan, Bridging RL Theory and Practice with the Effective Horizon, "
    "NeurIPS 2023"
)


@quantity(
    label="lookahead",
    symbol=r"k_{\mathrm{QVI}}",
    formula="the least k such that no policy greedy for Q^k takes an action with a positive gap, "
    "where Q¹ is the Q of behavior_policy and Q^(k+1) = r + p·max Q^k",
    meaning="How far value iteration must look beyond the values of your policy, or of uniform "
    "play, before acting greedily is optimal. The paper calls the MDP k-QVI-solvable.",
    unit=_STAGES,
    source=_LAIDLAW,
    depends_on=("rewards", "behavior_policy"),
    least=1.0,
    default=False,
)
def lookahead(context: Context) -> Plan:
    yield _looking_ahead(context, least_lookahead, _behavior(context))


@quantity(
    label="planning window",
    symbol=r"k_{\mathrm{EPW}}",
    formula="lookahead, with Q¹ = r",
    meaning="How many stages of rewards a planner must see for acting greedily to be optimal.",
    unit=_STAGES,
    source=_LAIDLAW,
    depends_on=("rewards",),
    least=1.0,
    default=False,
)
def planning_window(context: Context) -> Plan:
    yield _looking_ahead(context, least_lookahead, None)


@quantity(
    label="effective horizon",
    symbol=r"H_{\mathrm{eff}}",
    formula="min(H, min_k k + log_A m_k), m_k = max(1, ⌈16·log(2H·A^k)·max B^k/g²⌉)",
    meaning="The paper's gap-based upper bound on its effective horizon: with a lookahead of k, "
    "m_k rollouts of behavior_policy tell the optimal actions from the rest.",
    unit=_STAGES,
    assumptions="Every transition before the last stage is certain.",
    source=_LAIDLAW,
    depends_on=("rewards", "behavior_policy"),
    least=1.0,
    default=False,
)
def effective_horizon(context: Context) -> Plan:
    if not context.mdp.deterministic:
        raise NotApplicable("It needs deterministic transitions. lookahead does not.")
    note = None if context.mdp.single_start else "It holds from every start state."
    yield _looking_ahead(context, least_effective_horizon, _behavior(context), note)


@quantity(
    label="sum of inverse gaps",
    symbol=r"\Sigma\, 1/\Delta",
    formula="Σ 1/Δ_h(s,a) over the triples with a positive gap",
    meaning="The instance's part in the logarithmic regret of optimistic algorithms.",
    unit="1/reward",
    source="Simchowitz and Jamieson, NeurIPS 2019",
    depends_on=("rewards",),
    default=False,
)
def gap_sum(context: Context) -> Plan:
    gaps, log_scale = context.gaps, math.log(context.mdp.reward_scale)
    low, high = (
        LogRange.around(np.where(gaps.scaled > 0, -log(np.maximum(end, 0)), -np.inf))
        for end in (gaps.scaled + gaps.error, gaps.scaled - gaps.error)
    )
    inverses = LogRange(low.low, high.high).over(LogRange.around(np.array([log_scale])))
    yield settled(inverses.total())


@quantity(
    label="environmental norm",
    symbol=r"\mathcal{Q}^\star",
    formula="max Var[V*_(h+1)(s') | h, s, a]",
    meaning="The largest variance that one transition gives the optimal value, without the "
    "rewards' own noise.",
    unit="reward²",
    source="Zanette and Brunskill, ICML 2019",
    depends_on=("rewards",),
    default=False,
)
def environmental_norm(context: Context) -> Plan:
    yield settled(largest_variance(context.mdp))


@quantity(
    label="BPI-UCRL, on this MDP",
    symbol=r"U^{\mathcal{M}}_{\mathrm{BPIUCRL}}",
    kind="upper_bound",
    formula="1 + the T with T = 144·H⁴·β(T)·Σ 1/(p_min·max(G, ε)²), for lower bounds on the least "
    "positive visit probability p_min and the conditional return gap G; √β(T) = "
    "√((ℓ + log(e(1+T)))/2) + √(2ℓ + 2(S−1)·log(e(1 + T/(S−1)))), ℓ = log(3SAH/δ)",
    meaning="With probability 1−δ, BPI-UCRL stops within this many episodes on this very MDP. "
    "bpi_ucrl holds too, and may be smaller.",
    unit=EPISODES,
    assumptions="The learner knows the start distribution, and what an ended episode earns.",
    source="Tirinzoni, Al-Marjani and Kaufmann, Optimistic PAC Reinforcement Learning: the "
    "Instance-Dependent View, ALT 2023, Theorem 2 and equation 4",
    depends_on=("rewards", "epsilon", "delta"),
    rests_on_guarantee=True,
    searched=True,
    default=False,
)
def bpi_ucrl_instance(context: Context) -> Plan:
    total = Task(Ingredients(context.gaps, context.budget).refine(context.tolerance))
    sizes = formula_sizes(context)
    note = formula_note(context, sizes)
    yield Refinement(
        (total,), lambda: Estimate(Bracket(0.0, _stopping_time(sizes, total.latest)), note=note)
    )


def _behavior(context: Context) -> Floats:
    policy = context.inputs.behavior_policy
    return uniform_policy(context.mdp) if policy is None else policy


def _looking_ahead(
    context: Context,
    narrow: Callable[[MDP, FirstValues], Iterator[Bracket]],
    policy: Floats | None,
    note: str | None = None,
) -> Refinement:
    first = first_values(context.gaps, policy)
    task = Task(narrow(context.mdp, first))
    why_open = "Q¹ is too small for floating point in some states." if first.underflows else None
    return Refinement((task,), lambda: Estimate(task.latest, note=note, why_open=why_open))


def _stopping_time(n: Sizes, total: float) -> float:
    """The right side of equation 4 is concave in T, so it is below T from its one crossing on."""
    if total == math.inf:
        return total
    union, others, scale = n.union(3), n.S - 1, 144 * n.H**4 * Decimal(total)
    episodes = Decimal(0)
    while True:
        rewards = (union + 1 + (1 + episodes).ln()) / 2
        transitions = union + others * (1 + (1 + episodes / max(others, 1)).ln())
        bound = scale * (rewards.sqrt() + (2 * transitions).sqrt()) ** 2
        if bound <= episodes:
            return Bracket.of(episodes + 1).upper
        episodes = bound * Decimal("1.000000001")
