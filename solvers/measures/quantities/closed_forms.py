"""Worst-case rates and the algorithms' own bounds, which see little more than the MDP's size.

They are worked in decimals, whose range no ε exhausts.
"""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from phistar.solvers.flow.target import Target
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import (
    ACTIVE_COVERAGE,
    EPISODES,
    RATE,
    SCALED_EPSILON,
    Demand,
    Estimate,
    NotApplicable,
    Plan,
    Quantity,
    Refinement,
    as_part,
    quantity,
    settled,
    solving,
)
from phistar.solvers.measures.quantities.coverage import coverage, reward_free
from phistar.solvers.numerics.bracket import EQUAL_WITHIN, ZERO, Bracket
from phistar.solvers.numerics.machine import ROUNDOFF

_DOMINGUES = (
    "Domingues, Ménard, Kaufmann and Valko, Episodic Reinforcement Learning in Finite MDPs: "
    "Minimax Lower Bounds Revisited, ALT 2021"
)
_KAUFMANN = "Kaufmann et al., Adaptive Reward-Free Exploration, ALT 2021"
_MENARD = (
    "Ménard et al., Fast Active Learning for Pure Exploration in Reinforcement Learning, ICML 2021"
)
_E = Decimal("2.718281828459045235360287471")
_LENIENT = 1 + Decimal(EQUAL_WITHIN)


class Sizes(NamedTuple):
    """As the papers count them: with no early end, one start state and rewards in [0, 1]."""

    S: int
    A: int
    H: int
    epsilon: Decimal
    delta: Decimal

    @property
    def L(self) -> Decimal:
        return -self.delta.ln()

    @property
    def minimax(self) -> Decimal:
        return self.S * self.A * self.H**3 / self.epsilon**2

    def union(self, events: int) -> Decimal:
        """log(events·S·A·H/δ)."""
        return (events * self.S * self.A * self.H / self.delta).ln()


def formula_sizes(context: Context, reward_free: bool = False) -> Sizes:
    mdp = context.mdp
    random_start = not mdp.single_start
    states = mdp.states + mdp.can_end_early + random_start
    horizon = mdp.horizon + random_start
    epsilon = context.reward_free_epsilon if reward_free else context.epsilon
    return Sizes(states, mdp.actions, horizon, epsilon, Decimal(context.inputs.delta))


def formula_note(context: Context, n: Sizes) -> str | None:
    """Names what the formula uses in place of the request's."""
    mdp, rescaled = context.mdp, context.reward_free_epsilon != n.epsilon
    used = {
        f"S = {n.S}, with a state for an early end or a random start": mdp.states != n.S,
        f"H = {n.H}, with a stage for the random start": mdp.horizon != n.H,
        SCALED_EPSILON.format(float(n.epsilon)): rescaled and mdp.reward_scale != 1,
    }
    return f"The formula uses {'; '.join(filter(used.get, used))}." if any(used.values()) else None


def _closed_form(
    reward_free: bool = False, **fields: Any
) -> Callable[[Callable[[Sizes], Decimal]], Quantity]:
    unit = RATE if fields["kind"] == "rate" else EPISODES
    fields |= {"unit": unit, "depends_on": ("epsilon", "delta"), "worst_case": True}

    def declare(formula: Callable[[Sizes], Decimal]) -> Quantity:
        def function(context: Context) -> Plan:
            n = formula_sizes(context, reward_free)
            yield settled(Bracket.of(formula(n)), formula_note(context, n))

        return Quantity(name=formula.__name__, function=function, instant=True, **fields)

    return declare


def _require(holds: bool, condition: str, n: Sizes) -> None:
    if not holds:
        raise NotApplicable(
            f"The theorem needs {condition}. As it counts them, S = {n.S}, A = {n.A}, H = {n.H}, "
            f"ε = {float(n.epsilon):.6g} and δ = {float(n.delta):.6g}."
        )


@_closed_form(
    label="minimax rate, best policy",
    symbol=r"R_{\mathrm{BPI}}",
    kind="rate",
    formula="S·A·H³·log(1/δ)/ε²",
    meaning="The worst-case rate of best-policy identification.",
    source=f"{_MENARD}, Table 1",
)
def minimax_bpi(n: Sizes) -> Decimal:
    return n.minimax * n.L


@_closed_form(
    label="minimax rate, reward-free",
    symbol=r"R_{\mathrm{RFE}}",
    kind="rate",
    formula="S·A·H³·(log(1/δ) + S)/ε²",
    meaning="The worst-case rate of reward-free exploration that RF-Express attains.",
    source=f"{_MENARD}, Table 1",
    reward_free=True,
)
def minimax_rfe(n: Sizes) -> Decimal:
    return n.minimax * (n.L + n.S)


@_closed_form(
    label="minimax lower rate, reward-free",
    symbol=r"R^{-}_{\mathrm{RFE}}",
    kind="rate",
    formula="S·A·H³·log(1/δ)/ε² + S²·A·H²/ε²",
    meaning="The rate that no reward-free algorithm beats in the worst case.",
    source=f"{_MENARD}, Table 1",
    reward_free=True,
)
def minimax_rfe_lower(n: Sizes) -> Decimal:
    return n.minimax * (n.L + Decimal(n.S) / n.H)


@_closed_form(
    label="worst-case lower bound",
    symbol=r"L_{\mathrm{worst}}",
    kind="worst_case_lower_bound",
    formula="H³·S·A·log(1/δ)/(3456·ε²)",
    meaning="Every (ε,δ)-PAC algorithm needs this many episodes on average on some "
    "stage-dependent MDP of this size. It says nothing of this MDP.",
    assumptions="A ≥ 2, S ≥ 6, S = 3 + (A^d−1)/(A−1) for an integer d, H ≥ max(3d, 4), ε ≤ H/24 "
    "and δ ≤ 1/16.",
    source=f"{_DOMINGUES}, Theorem 7",
)
def minimax_bpi_lower(n: Sizes) -> Decimal:
    _require(n.A >= 2 and n.S >= 6, "A ≥ 2 and S ≥ 6", n)
    depth = tree = 0
    while tree < n.S - 3:
        depth, tree = depth + 1, n.A * tree + 1
    _require(tree == n.S - 3, "S = 3 + (A^d−1)/(A−1) for an integer d", n)
    _require(max(3 * depth, 4) <= n.H, f"H ≥ max(3d, 4), where d = {depth}", n)
    _require(24 * n.epsilon <= n.H * _LENIENT, "ε ≤ H/24", n)
    _require(16 * n.delta <= _LENIENT, "δ ≤ 1/16", n)
    return n.minimax * n.L / 3456


@_closed_form(
    label="RF-RL-Explore",
    symbol=r"R_{\mathrm{RFRL}}",
    kind="rate",
    formula="S²·A·H⁵·log(1/δ)/ε² + S⁴·A·H⁷·log³(1/δ)/ε",
    meaning="The rate of RF-RL-Explore, for reward-free exploration.",
    source="Jin, Krishnamurthy, Simchowitz and Yu, Reward-Free Exploration for Reinforcement "
    "Learning, ICML 2020, Theorem 3.1",
    reward_free=True,
)
def rf_rl_explore(n: Sizes) -> Decimal:
    return n.minimax * n.S * n.H**2 * n.L + n.S**4 * n.A * n.H**7 * n.L**3 / n.epsilon


@_closed_form(
    label="UCB-VI, converted",
    symbol=r"R_{\mathrm{UCBVI}}",
    kind="rate",
    formula="S·A·H³/(ε²·δ²)",
    meaning="The rate of running UCB-VI and recommending one of its policies at random.",
    source=f"The talk on {_KAUFMANN}; Table 1 of {_MENARD}, has one more factor log(1/δ)",
)
def ucbvi_conversion(n: Sizes) -> Decimal:
    return n.minimax / n.delta**2


@quantity(
    label="PCE",
    symbol=r"R_{\mathrm{PCE}}",
    kind="rate",
    formula="(H³·log(1/δ) + S·H⁴)·C(M,ε) + S³·A²·H⁵·(log(1/δ) + S)/ε",
    meaning="The rate of PCE, for reward-free exploration of this MDP.",
    unit=RATE,
    source=f"{ACTIVE_COVERAGE}, Theorem 5",
    depends_on=("epsilon", "delta"),
    needs_solver=True,
)
def pce(context: Context) -> Plan:
    n = formula_sizes(context, reward_free=True)
    factor = Bracket.of(n.H**3 * n.L + n.S * n.H**4)
    burn_in = Bracket.of(n.S**3 * n.A**2 * n.H**5 * (n.L + n.S) / n.epsilon)
    for refinement in as_part(reward_free, context):
        yield refinement.mapped(
            lambda found: Estimate(
                found.bracket * factor + burn_in, note=formula_note(context, n), proofs=found.proofs
            )
        )


@quantity(
    label="CovGame",
    symbol=r"U_{\mathrm{CovGame}}",
    kind="upper_bound",
    formula="64·m·φ*(c) + T₁, with m = max(1, ⌈log₂(c_max/max(c_min, 1))⌉) and T₁ the least T "
    "with T/2 ≥ m·φ*(1[c>0])·(3·R(T) + 192·log(SAH) + 24·log(4T/δ)) + 1, "
    "R(T) = 65536·S·A·H²·(log(4SAH/δ) + 6S)·log²(T+1)",
    meaning="With probability 1−δ, CovGame covers c in this many episodes without knowing the "
    "transitions.",
    unit=EPISODES,
    source=f"{ACTIVE_COVERAGE}, Theorem 3",
    depends_on=("target", "delta"),
    needs_solver=True,
    rests_on_guarantee=True,
)
def covgame(context: Context) -> Plan:
    n, target = formula_sizes(context, reward_free=True), context.target
    asked = target.weights > 0
    if not asked.any():
        yield Refinement((), lambda: Estimate(ZERO, {"leading": ZERO, "burn_in": ZERO}))
        return
    once = solving(context, Demand(Target(asked.astype(np.float64))), "support")

    def with_burn_in(found: Estimate) -> Estimate:
        low, high = (end[asked] for end in context.visits(target))
        fewest, most = _groups(low.max(), high.min()), _groups(high.max(), low.min())
        groups = Bracket(fewest, most)
        leading = found.bracket * groups * Bracket.of(64)
        support = once.read()
        burn_in = _burn_in(n, support.bracket * groups)
        return Estimate(
            leading + burn_in,
            {"leading": leading, "burn_in": burn_in},
            note=formula_note(context, n),
            proofs=lambda: [*found.proofs(), *support.proofs()],
        )

    for refinement in as_part(coverage, context):
        yield refinement.mapped(with_burn_in)._replace(tasks=(*once.tasks, *refinement.tasks))


def _groups(log_largest: float, log_smallest: float) -> float:
    doublings = (log_largest - max(log_smallest, 0.0) - EQUAL_WITHIN) / math.log(2)
    return float(math.ceil(max(doublings, 1.0)))


def _burn_in(n: Sizes, weight: Bracket) -> Bracket:
    """T₁ for `weight` = m·φ*(1[c>0]), which is at least 1."""
    regret = 65536 * n.S * n.A * n.H**2 * float(n.union(4) + 6 * n.S)
    constant = 192 * math.log(n.S * n.A * n.H) + 24 * (math.log(4) + float(n.L))

    def root(weight: float) -> float:
        if weight == math.inf:
            return weight
        ratio = 1.0  # T/weight, which cannot overflow
        for _ in range(30):  # each round gains a digit
            log_t = math.log(ratio) + math.log(weight)
            log_next = log_t + math.log1p(math.exp(-log_t))
            ratio = 2 * (3 * regret * log_next**2 + constant + 24 * log_t + 1 / weight)
        return ratio

    weight = Bracket(max(weight.lower, 1.0), weight.upper)
    ratio = Bracket(root(weight.lower), root(weight.upper)).widened(64 * ROUNDOFF)
    return ratio * weight + Bracket(0.0, 1.0)


def _ucrl(n: Sizes, constant: int) -> Decimal:
    scale = constant * (1 + Decimal(2).sqrt()) ** 2 * n.H * n.minimax
    union, others = n.union(2), n.S - 1
    if others == 0:
        return scale * union
    inner = scale * (union + others * (_E.sqrt() + (_E / others).sqrt()))
    _require(inner >= 1, "an ε small enough for its logarithm to be positive", n)
    return scale * (union + 2 * others * inner.ln() + others)


_UCRL = (
    "K·[ℓ + 2(S−1)·log(K·(ℓ + (S−1)(√e + √(e/(S−1))))) + S−1], with ℓ = log(2SAH/δ) and "
    "K = {}·(1+√2)²·H⁴·S·A/ε²"
)


@_closed_form(
    label="RF-UCRL",
    symbol=r"U_{\mathrm{RFUCRL}}",
    kind="upper_bound",
    formula=_UCRL.format(144),
    meaning="With probability 1−δ, RF-UCRL stops within this many episodes.",
    source=f"{_KAUFMANN}, Theorem 5",
    rests_on_guarantee=True,
    reward_free=True,
)
def rf_ucrl(n: Sizes) -> Decimal:
    return _ucrl(n, 144)


@_closed_form(
    label="BPI-UCRL",
    symbol=r"U_{\mathrm{BPIUCRL}}",
    kind="upper_bound",
    formula=_UCRL.format(64),
    meaning="With probability 1−δ, BPI-UCRL stops within this many episodes.",
    assumptions="The learner knows the rewards.",
    source=f"{_KAUFMANN}, Theorem 11",
    rests_on_guarantee=True,
)
def bpi_ucrl(n: Sizes) -> Decimal:
    return _ucrl(n, 64)


def _squared_log(n: Sizes, power: int) -> Decimal:
    return (power + ((n.union(3) + n.S) * n.minimax * n.epsilon).ln()) ** 2


@_closed_form(
    label="RF-Express",
    symbol=r"U_{\mathrm{RFExpress}}",
    kind="upper_bound",
    formula="(H³SA/ε²)·(ℓ+S)·5587·e⁶·log²(e¹⁸·(ℓ+S)·H³SA/ε) + 1, with ℓ = log(3SAH/δ)",
    meaning="With probability 1−δ, RF-Express stops within this many episodes.",
    assumptions="ε ≤ 1.",
    source=f"{_MENARD}, Theorem 1",
    rests_on_guarantee=True,
    reward_free=True,
)
def rf_express(n: Sizes) -> Decimal:
    _require(n.epsilon <= _LENIENT, "ε ≤ 1", n)
    return n.minimax * (n.union(3) + n.S) * 5587 * _E**6 * _squared_log(n, 18) + 1


@_closed_form(
    label="BPI-UCBVI",
    symbol=r"U_{\mathrm{BPIUCBVI}}",
    kind="upper_bound",
    formula="(H³SA/ε²)·(ℓ+1)·5904·e²⁶·log²(e³⁰·(ℓ+S)·H³SA/ε) + 1, with ℓ = log(3SAH/δ)",
    meaning="With probability 1−δ, BPI-UCBVI stops within this many episodes.",
    assumptions="ε ≤ 1/S², and the learner knows the rewards.",
    source=f"{_MENARD}, Theorem 2",
    rests_on_guarantee=True,
)
def bpi_ucbvi(n: Sizes) -> Decimal:
    _require(n.epsilon * n.S**2 <= _LENIENT, "ε ≤ 1/S²", n)
    return n.minimax * (n.union(3) + 1) * 5904 * _E**26 * _squared_log(n, 30) + 1
