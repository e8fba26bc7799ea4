"""How a plan's episodes are played, and drawing a whole batch of them from a model.

At a node, each visit takes the action that is furthest behind its share, by D'Hondt's rule. A visit
to a row then fills the first of the row's cells whose quota is open. Both choices are made before
the outcome is seen.
"""

import math
from typing import Any

import numpy as np

from phistar.solvers.evidence.knowledge import Knowledge
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import inlined, kernel


@inlined
def next_action(shares: Floats, taken: Floats) -> int:
    best = 0
    for a in range(1, shares.size):
        if shares[a] * (taken[best] + 1) > shares[best] * (taken[a] + 1):
            best = a
    return best


@inlined
def apportion(shares: Floats, visits: float, taken: Floats) -> None:
    """What `next_action` makes of this many visits. The shares sum to 1."""
    left = visits
    for a in range(shares.size):
        taken[a] = math.floor(visits * shares[a] * (1 - 1e-14))
        left -= taken[a]
    for _ in range(int(min(left, shares.size + 1))):
        taken[next_action(shares, taken)] += 1


def filled_cells(knowledge: Knowledge, room: Floats, rows: Ints) -> Ints:
    """The cell that each of these visits fills, or -1. `room` is what is left of the quotas."""
    return _fill(_queues(knowledge), room, rows)


def _queues(knowledge: Knowledge) -> tuple[Ints, Ints]:
    """The first cell of each row, and after each cell the next of its row, or -1."""
    cell_row = knowledge.cell_row
    order = np.argsort(cell_row, kind="stable")[np.count_nonzero(cell_row < 0) :]
    same = cell_row[order[1:]] == cell_row[order[:-1]]
    head, following = np.full(knowledge.rows, -1), np.full(cell_row.size, -1)
    head[cell_row[order[::-1]]], following[order[:-1][same]] = order[::-1], order[1:][same]
    return head, following


@inlined
def _open_cell(head: Ints, following: Ints, room: Floats, row: int) -> int:
    while head[row] >= 0 and room[head[row]] == 0:
        head[row] = following[head[row]]
    return int(head[row])


@kernel
def _fill(queues: tuple[Ints, Ints], room: Floats, rows: Ints) -> Ints:
    cells = np.empty(rows.size, np.int64)
    for i in range(rows.size):
        cells[i] = _open_cell(queues[0], queues[1], room, rows[i])
        if cells[i] >= 0:
            room[cells[i]] -= 1
    return cells


class Sampler:
    """Draws a plan's samples, in a time that does not grow with the episodes.

    The cells of a row must have the same outcomes in the model, in the same order.
    """

    def __init__(self, knowledge: Knowledge, model: Outcomes, random: np.random.Generator) -> None:
        self._model, self._sigma, self._random = model, knowledge.sigma, random
        self._cell_row, self._queues = knowledge.cell_row, _queues(knowledge)

    def played(self, quota: Floats, shares: Floats, episodes: float) -> Outcomes:
        """By cell, what these episodes put in the quotas. `shares` is [h][s][a]."""
        queues, room = (self._queues[0].copy(), self._queues[1]), quota.copy()
        given = self._cell_row, queues, room, shares, float(episodes)
        return self._samples(_play(self._model, *given, self._random))

    def full(self, quota: Floats) -> Outcomes:
        """As if every quota were filled."""
        return self._samples(_draw_all(self._model, quota, self._random))

    def _samples(self, count: Floats) -> Outcomes:
        reward = self._model.reward
        if self._sigma:
            noise = self._sigma * self._random.standard_normal(count.size)
            reward = reward + noise / np.sqrt(np.maximum(count, 1))
        return self._model._replace(weight=count, reward=reward)


@kernel
def _play(
    model: Outcomes,
    cell_row: Ints,
    queues: tuple[Ints, Ints],
    room: Floats,
    shares: Floats,
    episodes: float,
    random: Any,
) -> Floats:
    (first, state, _, chance), (horizon, states, actions) = model, shares.shape
    count, drawn = np.zeros((2, chance.size))
    arrivals, taken = np.zeros((horizon + 1, states + 1)), np.zeros(actions)
    for node in range(-1, horizon * states):  # the start comes first
        h, s = node // states, node % states
        if node >= 0:
            apportion(shares[h, s], arrivals[h, s], taken)
        for a in range(actions if node >= 0 else 1):
            cell, left = (node * actions + a, taken[a]) if node >= 0 else (shares.size, episodes)
            while left > 0:
                into = _open_cell(queues[0], queues[1], room, cell_row[cell])
                visits = left if into < 0 else min(left, room[into])
                _multinomial(chance, first[cell], first[cell + 1], visits, random, drawn)
                for k in range(first[cell], first[cell + 1]):
                    arrivals[h + 1, state[k]] += drawn[k]
                    if into >= 0:
                        count[k + first[into] - first[cell]] += drawn[k]
                        room[into] -= drawn[k]
                left -= visits
    return count


@kernel
def _draw_all(model: Outcomes, quota: Floats, random: Any) -> Floats:
    first, count = model.first, np.zeros(model.weight.size)
    for cell in range(quota.size):
        _multinomial(model.weight, first[cell], first[cell + 1], quota[cell], random, count)
    return count


@kernel
def _multinomial(chance: Floats, begin: int, end: int, n: float, random: Any, into: Floats) -> None:
    mass = 1.0
    for k in range(begin, end):
        into[k] = n
        if n > 0 and k + 1 < end and chance[k] < mass:
            into[k] = random.binomial(int(n), chance[k] / mass)
        n, mass = n - into[k], mass - chance[k]
