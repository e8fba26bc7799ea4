"""Bandits, and families whose transitions are drawn at random."""

from collections.abc import Sequence

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.catalog.entry import AL_MARJANI, Builder, family
from phistar.solvers.inputs.catalog.parameters import SEED, Parameter, count
from phistar.solvers.mdp.table import Table
from phistar.solvers.numerics.arrays import Ints

_ARMS = 5


def _every_state(states: int, actions: int) -> Ints:
    return np.broadcast_to(np.arange(states), (states, actions, states))


def _subsets(rng: np.random.Generator, rows: int, population: int, size: int) -> Ints:
    """A uniformly drawn subset in each row, in memory proportional to the result."""
    if 4 * size > population:
        return rng.permuted(np.tile(np.arange(population), (rows, 1)), axis=1)[:, :size]
    drawn = np.sort(rng.integers(population, size=(rows, size)))
    while (repeated := drawn[:, 1:] == drawn[:, :-1]).any():
        drawn[:, 1:][repeated] = rng.integers(population, size=repeated.sum())
        drawn.sort()
    return drawn


@family(
    "A random MDP. Each action has a few random successors, with probabilities uniform on the "
    "simplex, and a reward uniform on [0, 1].",
    "Archibald, McKinnon and Thomas, On the Generation of Markov Decision Processes, 1995",
    horizon=lambda _: 8,
    states=count(20, "number of states"),
    actions=count(3, "number of actions"),
    branching=count(3, "successors of each action"),
    seed=SEED,
)
def garnet(builder: Builder, states: int, actions: int, branching: int, seed: int) -> Table:
    if branching > states:
        raise InputError(f"garnet's branching ({branching}) cannot exceed its states ({states}).")
    builder.check_size(states, actions, branching)
    rng = np.random.default_rng(seed)
    return builder.table(
        _subsets(rng, states * actions, states, branching).reshape(states, actions, branching),
        rng.dirichlet(np.ones(branching), (states, actions)),
        rng.random((states, actions)),
    )


@family(
    "One state. Unless you give the means, they fall from 1 in equal steps.",
    f"{AL_MARJANI}, Lemma 37, with one context",
    horizon=lambda _: 1,
    arms=count(None, f"number of arms; {_ARMS} if there are no means"),
    means=Parameter("numbers", None, "mean reward of each arm"),
)
def bandit(builder: Builder, arms: int | None, means: Sequence[float] | None) -> Table:
    if means is not None and arms not in (None, len(means)):
        raise InputError(f"bandit has arms = {arms} but {len(means)} means. Leave arms out.")
    arms = len(means) if means else arms or _ARMS
    builder.check_size(1, arms, 1)
    return builder.table(np.zeros((1, arms, 1), np.int64), 1, means or 1 - np.arange(arms) / arms)


@family(
    "The next context depends on the present one but never on the action, so concentrability "
    "is the number of actions. Transitions and rewards are random, and the start is uniform.",
    f"{AL_MARJANI}, Lemma 37",
    horizon=lambda _: 5,
    contexts=count(6, "number of states"),
    actions=count(4, "number of actions"),
    seed=SEED,
)
def contextual_bandit(builder: Builder, contexts: int, actions: int, seed: int) -> Table:
    builder.check_size(contexts, actions, contexts)
    rng = np.random.default_rng(seed)
    return builder.table(
        _every_state(contexts, actions),
        rng.dirichlet(np.ones(contexts), (contexts, 1)),
        rng.random((contexts, actions)),
        start=np.arange(contexts),
    )


@family(
    "Each action reaches one random state with probability S^(α−1) and spreads the rest evenly, "
    "which keeps concentrability under S^α·A·H. Rewards are random.",
    f"{AL_MARJANI}, Lemma 38, at the edge β = α of its class",
    horizon=lambda _: 6,
    states=count(12, "number of states, S", 2),
    actions=count(3, "number of actions, A"),
    alpha=Parameter("number", 0.5, "0 gives uniform transitions, and 1 certain ones", 0, 1),
    seed=SEED,
)
def ergodic(builder: Builder, states: int, actions: int, alpha: float, seed: int) -> Table:
    builder.check_size(states, actions, states)
    rng = np.random.default_rng(seed)
    next_state = _every_state(states, actions)
    favoured = next_state == rng.integers(states, size=(states, actions, 1))
    most = float(states) ** (alpha - 1)
    return builder.table(
        next_state,
        np.where(favoured, most, (1 - most) / (states - 1)),
        rng.random((states, actions)),
    )
