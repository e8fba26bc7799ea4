"""One episode, as the user has just played it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.logs.episodes import Log
from phistar.solvers.inputs.logs.labels import Labels
from phistar.solvers.inputs.words import quote
from phistar.solvers.numerics.arrays import Bools

_FORM = "An episode is a list of (state, action, reward, next state), one for each stage."


def read_steps(
    steps: Iterable[Any],
    states: Labels,
    actions: Labels,
    acts: Bools,
    reward_range: tuple[float, float] | None,
    cut_short: bool,
) -> Log:
    """`acts[h][s]` says where an episode goes on. Rewards are 0 unless they have a range."""
    try:
        rows = [(s, a, float(r) if reward_range else 0.0, t) for s, a, r, t in steps]
    except (TypeError, ValueError):
        raise InputError(_FORM) from None
    if not 0 < (length := len(rows)) <= (horizon := len(acts) - 1):
        raise InputError(f"{_FORM} This has {length:,} steps, and the horizon is {horizon:,}.")
    state, action, reward, following = zip(*rows, strict=True)
    goes_on = cut_short and length < horizon
    arrivals = _positions(states, following if goes_on else following[:-1])
    stage, next_state = np.arange(length), np.append(arrivals, states.count)[:length]
    next_state[~acts[stage + 1, next_state]] = states.count
    log = Log(
        first=np.array([0, length]),
        batch=np.zeros(1),
        stage=stage,
        state=_positions(states, state),
        action=_positions(actions, action),
        reward=np.array(reward),
        next_state=next_state,
        place=lambda step: f"Step {step}",
    )
    log.refuse(
        np.append(arrivals[: length - 1] != log.state[1:], False),
        lambda _: "its next state is not the state of the next step",
    )
    low, high = reward_range or (0.0, 0.0)
    log.refuse(
        ~((low <= log.reward) & (log.reward <= high)),
        lambda step: f"the reward is {reward[step]:g}, outside reward_range",
    )
    return log


def _positions(axis: Labels, labels: tuple[Any, ...]) -> Any:
    positions = np.array([axis.position(label) for label in labels], np.int64)
    if (positions < 0).any():
        raise InputError(f"One {axis.what} is {quote(labels[positions.argmin()])}, {axis.rule()}.")
    return positions
