"""The true MDP, in the form that episodes are drawn from. No learner's code reads it."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.evidence.knowledge import listed_rows
from phistar.solvers.learners.records import STATE, Record
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats, Ints, frozen
from phistar.solvers.numerics.compiled import inlined
from phistar.solvers.numerics.draws import gaussian, uniform

RANDOM_STATE = STATE  # only its stream is used; with one type, draws are compiled once


class World(NamedTuple):
    """State S is "the episode has ended". The last row is the start distribution."""

    row: Ints  # [h][s][a], or NONE if the action is not available
    first_outcome: Ints
    successor: Ints
    cumulative: Floats  # by outcome: the chance of it or an earlier one of its row
    reward: Floats  # [h][s][a] means, or empty if no rewards are drawn
    sigma: Floats  # [h]: the rewards' Gaussian noise, or empty if they are Bernoulli


def build_world(mdp: MDP, reward: Floats | None, sigma: float | None) -> World:
    row, rows = listed_rows(mdp.table)
    return World(
        row=frozen(row, np.int64),
        first_outcome=frozen(rows.first, np.int64),
        successor=frozen(rows.state, np.int64),
        cumulative=frozen(_accumulate(rows.first, rows.weight), np.float64),
        reward=frozen(np.empty((0, 0, 0)) if reward is None else reward, np.float64),
        sigma=frozen(np.empty(0) if sigma is None else sigma * mdp.stage_weights, np.float64),
    )


def _accumulate(first_outcome: Ints, probability: Floats) -> Floats:
    """Running sums within each row, rescaled to end at exactly 1."""
    cumulative = np.empty(probability.size)
    lengths = np.diff(first_outcome)
    for length in np.unique(lengths[lengths > 0]):
        outcomes = first_outcome[:-1][lengths == length, None] + np.arange(length)
        sums = probability[outcomes].cumsum(axis=1)
        cumulative[outcomes] = sums / sums[:, -1:]
    return cumulative


@inlined
def draw_successor(world: World, row: int, random: Record) -> int:
    low, high = world.first_outcome[row], world.first_outcome[row + 1] - 1
    chance = uniform(random)
    while low < high:
        middle = (low + high) >> 1
        if chance < world.cumulative[middle]:
            high = middle
        else:
            low = middle + 1
    return int(world.successor[low])


@inlined
def draw_reward(world: World, h: int, s: int, a: int, random: Record) -> float:
    if world.sigma.size:
        return float(world.reward[h, s, a] + world.sigma[h] * gaussian(random))
    return 1.0 if uniform(random) < world.reward[h, s, a] else 0.0
