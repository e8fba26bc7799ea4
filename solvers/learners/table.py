"""Every algorithm, declared once."""

from collections.abc import Callable
from dataclasses import dataclass

from phistar.solvers.learners import (
    baselines,
    bpi_ucrl,
    covgame,
    eprl,
    pce,
    rf_express,
    rf_ucrl,
    scoring,
    ucbvi,
)
from phistar.solvers.learners.memory import Learner, Phases
from phistar.solvers.learners.settings import LearnerSettings
from phistar.solvers.learners.world import World
from phistar.solvers.mdp.model import MDP


@dataclass(frozen=True)
class Family:
    name: str
    score: Callable[[MDP, World, Learner], scoring.Score]
    error: str  # what a run's `error` is


COVERAGE = Family("coverage", scoring.score_coverage, "share of the target's visits still missing")
REWARD_FREE = Family(
    "reward_free", scoring.score_model, "largest gap, over test rewards, of planning in the model"
)
BEST_POLICY = Family("best_policy", scoring.score_policy, "gap of the recommended policy")


@dataclass(frozen=True)
class Algorithm:
    title: str
    family: Family
    phases: Callable[[Learner, LearnerSettings], Phases]
    statistic: str
    options: tuple[str, ...]  # those that it reads, beside ε and δ
    bounds: tuple[str, ...]  # the quantities that stand beside it
    effort: float  # of planning, a cell and transition, where an episode's step costs 1


_BONUS = ("bonus_scale", "clip", "pooled_counts")
_COVER = ("target", "known_transitions", *_BONUS)
_PHI = ("coverage", "coverage_episodes_lower")
_MISSING = "missing visits"
_G = "G, a bound on the current policy's gap"

ALGORITHMS = {
    "covgame": Algorithm(
        "CovGame", COVERAGE, covgame.phases, _MISSING, _COVER, (*_PHI, "covgame"), 0.2
    ),
    "indicator": Algorithm(
        "Indicator baseline", COVERAGE, baselines.indicator_phases, _MISSING, _COVER, _PHI, 0.05
    ),
    "policy": Algorithm(
        "Fixed policy", COVERAGE, baselines.policy_phases, _MISSING, ("target", "policy"), _PHI, 0
    ),
    "pce": Algorithm(
        "PCE",
        REWARD_FREE,
        pce.phases,
        "√(H·β·2^(4−k)) after phase k",
        ("exact_reachability", *_BONUS),
        ("pce", "reward_free", "minimax_rfe"),
        0.2,
    ),
    "rf_ucrl": Algorithm(
        "RF-UCRL",
        REWARD_FREE,
        rf_ucrl.phases,
        "2·E, twice the bound on the estimation error",
        _BONUS,
        ("rf_ucrl", "minimax_rfe"),
        0.05,
    ),
    "rf_express": Algorithm(
        "RF-Express",
        REWARD_FREE,
        rf_express.phases,
        "2·(3e·√w + w)",
        _BONUS,
        ("rf_express", "minimax_rfe"),
        0.05,
    ),
    "bpi_ucrl": Algorithm(
        "BPI-UCRL",
        BEST_POLICY,
        bpi_ucrl.phases,
        "upper minus lower optimal value",
        ("bonus_scale", "pooled_counts"),
        ("bpi_ucrl", "minimax_bpi"),
        0.4,
    ),
    "bpi_ucbvi": Algorithm(
        "BPI-UCBVI",
        BEST_POLICY,
        ucbvi.adaptive_phases,
        _G,
        _BONUS,
        ("bpi_ucbvi", "minimax_bpi"),
        0.1,
    ),
    "ucbvi": Algorithm(
        "UCBVI", BEST_POLICY, ucbvi.fixed_budget_phases, _G, _BONUS, ("ucbvi_conversion",), 0.1
    ),
    "eprl": Algorithm(
        "EPRL",
        BEST_POLICY,
        eprl.phases,
        "width of the widest active path",
        ("sigma", "sampling", "bonus_scale"),
        ("deterministic_lower_bound",),
        0.2,
    ),
}
