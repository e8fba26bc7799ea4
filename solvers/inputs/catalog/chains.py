"""States on a line, with the reward at its far end."""

import numpy as np

from phistar.solvers.inputs.catalog.entry import KAUFMANN, Builder, family
from phistar.solvers.inputs.catalog.parameters import SEED, Parameter, count, probability
from phistar.solvers.mdp.table import Table
from phistar.solvers.numerics.arrays import Ints

_LEFT, _RIGHT = 0, 1


def _steps(states: int, offsets: list[int]) -> Ints:
    """`[s][a][outcome]` for two actions. A step off either end stays in place."""
    reached = np.clip(np.arange(states)[:, None, None] + offsets, 0, states - 1)
    return np.broadcast_to(reached, (states, 2, len(offsets)))


@family(
    "A chain entered in the middle. A move goes the other way with probability slip, and only "
    "the right end pays.",
    f"{KAUFMANN}, the DoubleChain experiment",
    horizon=lambda _: 20,
    length=count(31, "number of states", 2),
    slip=probability(0.1, "probability of moving the other way"),
)
def double_chain(builder: Builder, length: int, slip: float) -> Table:
    builder.check_size(length, 2, 2)
    reward = np.zeros((length, 2))
    reward[-1] = 1
    return builder.table(
        _steps(length, [-1, 1]),
        [[1 - slip, slip], [slip, 1 - slip]],
        reward,
        start=(length - 1) // 2,
        action_names=("left", "right"),
    )


@family(
    "Swimming left always works, and pays 0.005 at the left bank. Swimming right advances with "
    "probability 0.35 and falls back with 0.05, and pays 1 at the right bank.",
    "Strehl and Littman, 2008, with the numbers of Osband, Russo and Van Roy, (More) Efficient "
    "Reinforcement Learning via Posterior Sampling, NIPS 2013",
    horizon=lambda given: max(20, 2 * int(given["states"])),
    states=count(6, "number of states", 2),
    banks=Parameter(
        "choice",
        "same",
        "same: one current everywhere; osband: at either bank, swimming right works with "
        "probability 0.6 and otherwise goes left",
        choices=("same", "osband"),
    ),
)
def river_swim(builder: Builder, states: int, banks: str) -> Table:
    builder.check_size(states, 2, 3)
    back_stay_forward = np.tile([[1, 0, 0], [0.05, 0.6, 0.35]], (states, 1, 1))
    if banks == "osband":
        back_stay_forward[0, _RIGHT] = 0, 0.4, 0.6
        back_stay_forward[-1, _RIGHT] = 0.4, 0.6, 0
    reward = np.zeros((states, 2))
    reward[0, _LEFT], reward[-1, _RIGHT] = 0.005, 1
    return builder.table(
        _steps(states, [-1, 0, 1]), back_stay_forward, reward, action_names=("left", "right")
    )


@family(
    "In each state one secret action advances, and every other goes back to the start. The last "
    "state's secret action pays 1.",
    "Koenig and Simmons, 1993",
    horizon=lambda given: int(given["length"]),
    length=count(10, "number of states", 2),
    actions=count(3, "number of actions", 2),
    seed=SEED,
)
def combination_lock(builder: Builder, length: int, actions: int, seed: int) -> Table:
    builder.check_size(length, actions, 1)
    state = np.arange(length)
    key = np.random.default_rng(seed).integers(actions, size=length)
    next_state = np.zeros((length, actions, 1), np.int64)
    next_state[state, key, 0] = np.minimum(state + 1, length - 1)
    reward = np.zeros((length, actions))
    reward[-1, key[-1]] = 1
    return builder.table(next_state, 1, reward)
