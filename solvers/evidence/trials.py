"""Playing a schedule on a model, and confirming that it passes at least nine times in ten."""

import hashlib
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from phistar.solvers.evidence.batches import Sampler
from phistar.solvers.evidence.check import Check, Plan
from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.numerics.arrays import Floats

ATTEMPTS = 10  # so many schedules may be put to `confirm`, for one answer
_RISK = 1e-6 / ATTEMPTS
_FAILURE_RATE = 0.1


class Schedule(NamedTuple):
    """A plan, and how to play for it."""

    plan: Plan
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
        passed = check.claim(samples)[0] <= epsilon and (tested or check.tests_pass(samples))
        tested |= passed and knowledge.sigma > 0  # with known transitions, tests use no samples
        yield passed


def failures_allowed(count: int) -> int:
    """The most, in so many trials, that still confirm the rate. It is -1 if they are too few."""
    return int(np.searchsorted(bdtr(np.arange(count), count, _FAILURE_RATE), _RISK, "right")) - 1


def confirm(
    knowledge: Knowledge,
    model: Outcomes,
    schedule: Schedule,
    epsilon: float,
    delta: float,
    count: int,
) -> Generator[None, None, int | None]:
    """The passes in `count` trials, or None if too few. The schedule itself is their seed."""
    plan, _, episodes = schedule
    digest = hashlib.sha256(np.append(plan.quota, episodes).astype("<f8").tobytes()).digest()
    sampler = Sampler(knowledge, model, np.random.default_rng(int.from_bytes(digest)))
    made = trials(knowledge, schedule, epsilon, delta, sampler)
    failures, allowed = 0, failures_allowed(count)
    for _ in range(count):
        yield
        failures += not next(made)
        if failures > allowed:
            return None
    return count - failures
