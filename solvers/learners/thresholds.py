"""The papers' confidence thresholds, as the terms of β(n) = base + slope·log(n + offset)."""

import math

from phistar.solvers.learners.memory import Learner

LOG_8E = math.log(8) + 1


def kl_threshold(learner: Learner, delta: float) -> tuple[float, float, float]:
    """log(2SAH/δ) + (S−1)·log(e·(1 + n/(S−1))): Kaufmann et al., ALT 2021, Theorems 5 and 11."""
    others = learner.sizes[0] - 1
    offset = max(others, 1)
    return learner.log_union(2, delta) + others * (1 - math.log(offset)), others, offset


def bernstein_threshold(learner: Learner, log_union: float) -> tuple[float, float, float]:
    """log_union + S·log(8e·(n + 1)): Ménard et al., ICML 2021."""
    states = learner.sizes[0]
    return log_union + states * LOG_8E, states, 1.0
