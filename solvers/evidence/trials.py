"""Playing a schedule on a model, and confirming that it passes at least nine times in ten."""

import hashlib
import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.evidence.batches import Sampler
from phistar.solvers.evidence.check import Check, CheckPlan
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.numerics.arrays import Floats

ATTEMPTS = 10  # so many schedules may be put to `confirm`, for one answer
_RISK = 1e-6 / ATTEMPTS
_CLAIMED, _HOPED = 0.9, 0.98  # rates of passing
_MOST_TRIALS, _HOPELESS = 1000, -4.0  # the second is a log-likelihood ratio


class Schedule(NamedTuple):
    """A plan, and how to play for it."""

    plan: CheckPlan
    shares: Floats  # [h][s][a]: of each node's visits, as `batches.py` keeps to them
    episodes: int


def trials(
    knowledge: Knowledge, schedule: Schedule, epsilon: float, delta: float, sampler: Sampler
) -> Iterator[bool]:
    """Whether each new batch of episodes proves that π̂ is within ε."""
    plan, shares, episodes = schedule
    check, tested = Check(knowledge, plan, delta), False
    while True:
        samples = sampler.played(plan.quota, shares, episodes)
        passed = check.gap(samples)[0] <= epsilon and (tested or check.tests_pass(samples))
        tested |= passed and knowledge.sigma > 0  # with known transitions, tests use no samples
        yield passed


def confirm(
    knowledge: Knowledge, model: Outcomes, schedule: Schedule, epsilon: float, delta: float
) -> Generator[None, None, tuple[int, int] | None]:
    """The trials and passes that confirm the rate by Wald's test, or None.

    At a lower rate, the likelihood ratio is a supermartingale, so Ville's inequality bounds the
    risk. The seed comes from the schedule, so that whoever writes one does not choose it.
    """
    plan, shares, episodes = schedule
    numbers = np.concatenate([np.ravel(part) for part in (*plan, shares, episodes)]) + 0.0
    digest = hashlib.sha256(numbers.astype("<f8").tobytes()).digest()
    sampler = Sampler(knowledge, model, np.random.default_rng(int.from_bytes(digest)))
    made, passes = trials(knowledge, schedule, epsilon, delta, sampler), 0
    for count in range(1, _MOST_TRIALS + 1):
        yield
        passes += next(made)
        evidence = passes * math.log(_HOPED / _CLAIMED)
        evidence += (count - passes) * math.log((1 - _HOPED) / (1 - _CLAIMED))
        if not _HOPELESS < evidence < -math.log(_RISK):
            return (count, passes) if evidence > 0 else None
    return None
