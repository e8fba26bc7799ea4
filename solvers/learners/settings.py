"""The parameters that a learner is given."""

from dataclasses import dataclass
from typing import Literal

from phistar.solvers.numerics.arrays import Floats

MAX_EPISODES = 10**15  # counts are floats, and exact up to here

Sampling = Literal["max_diameter", "max_coverage"]


@dataclass(frozen=True, eq=False)
class LearnerSettings:
    """The defaults of the options are the papers' algorithms."""

    epsilon: float  # in rewards rescaled to [0, 1], as is sigma
    delta: float
    max_episodes: int
    sigma: float = 1.0
    bonus_scale: float = 1.0
    clip: bool = True
    pooled_counts: bool = False
    known_transitions: bool = False
    reachability: Floats | None = None  # the true W by [h][s], in place of PCE's estimate
    sampling: Sampling = "max_diameter"
