"""Every algorithm by name, and every option that any of them reads."""

from typing import Any

from phistar.solvers.learners.algorithm import Algorithm
from phistar.solvers.learners.algorithms import (
    bpi_ucbvi,
    bpi_ucrl,
    covgame,
    eprl,
    fixed_policy,
    generative,
    indicator,
    moca,
    pce,
    pedel,
    plan_and_check,
    principle,
    random_play,
    rf_express,
    rf_rl_explore,
    rf_ucrl,
    ucbvi,
)
from phistar.solvers.learners.settings import KNOWN_REWARDS

_LISTED: tuple[type[Algorithm], ...] = (
    covgame.CovGame,
    indicator.Indicator,
    fixed_policy.FixedPolicy,
    pce.PCE,
    rf_ucrl.RFUCRL,
    rf_express.RFExpress,
    rf_rl_explore.RFRLExplore,
    random_play.RandomPlay,
    generative.Generative,
    bpi_ucrl.BPIUCRL,
    bpi_ucbvi.BPIUCBVI,
    ucbvi.UCBVI,
    eprl.EPRL,
    principle.Principle,
    moca.Moca,
    pedel.Pedel,
    plan_and_check.PlanAndCheck,
)
ALGORITHMS = {algorithm.name: algorithm for algorithm in _LISTED}
OPTIONS = {option.name: option for algorithm in _LISTED for option in algorithm.options}
OPTIONS[KNOWN_REWARDS.name] = KNOWN_REWARDS  # only the user's own learners read it

# Fields of a request whose runs stop at once on DoubleChain.
FIRST_EXAMPLE: dict[str, Any] = {"algorithm": "covgame", "known_transitions": True}

# Between them, these load every kernel. They need a deterministic MDP with rewards.
WARM_UP: tuple[dict[str, Any], ...] = (
    *({"algorithm": name} for name in ALGORITHMS),
    FIRST_EXAMPLE,
    {"algorithm": "principle", "bonus_scale": 1e-4, "epsilon": 1e-9, "max_episodes": 200},
    {"algorithm": "rf_rl_explore", "episodes_per_goal": 1, "max_episodes": 200},
)
