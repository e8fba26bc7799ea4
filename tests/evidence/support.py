"""Tiny MDPs whose every sample can be listed, and their true values by brute force."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from phistar.solvers.evidence.outcomes import Outcomes


@dataclass
class Tiny:
    """`rows[h, s, a]` and `start` list (next state, observed reward, chance). State S ends."""

    rows: dict
    start: list
    known: np.ndarray  # [h][s][a]: the reward that is not observed
    discount: float = 1.0

    @property
    def available(self):
        available = np.zeros(self.known.shape, bool)
        available[tuple(zip(*self.rows, strict=True))] = True
        return available

    @property
    def cells(self):
        return [*(self.rows.get(x, []) for x in np.ndindex(self.known.shape)), self.start]

    def model(self):
        state, reward, chance = zip(*itertools.chain(*self.cells), strict=True)
        first = np.cumsum([0, *map(len, self.cells)])
        return Outcomes(first, np.array(state), np.array(reward, float), np.array(chance, float))

    def start_chances(self):
        chances = np.zeros(self.known.shape[1] + 1)
        for state, _, chance in self.start:
            chances[state] += chance
        return chances

    def policies(self):
        choices = [np.flatnonzero(row).tolist() or [0] for row in np.concatenate(self.available)]
        return [np.reshape(each, self.known.shape[:2]) for each in itertools.product(*choices)]

    def occupancy(self, policy):
        visits, here = np.zeros(self.known.shape), self.start_chances()
        for h, actions in enumerate(policy):
            here, before = np.zeros(here.size), here
            for s, a in enumerate(actions):
                visits[h, s, a] = before[s]
                for state, _, chance in self.rows.get((h, s, a), []):
                    here[state] += before[s] * chance
        return visits

    def q(self, policy):
        horizon, states, _ = self.known.shape
        q, value = np.full(self.known.shape, np.nan), np.zeros((horizon + 1, states + 1))
        for h, s, a in sorted(self.rows, reverse=True):
            q[h, s, a] = self.known[h, s, a]
            for state, reward, chance in self.rows[h, s, a]:
                q[h, s, a] += chance * (self.discount**h * reward + value[h + 1, state])
            if a == policy[h, s]:
                value[h, s] = q[h, s, a]
        return q, float(self.start_chances() @ value[0])

    def value(self, policy):
        return self.q(policy)[1]

    def least_reach(self, credit):
        """By node, the most that any policy visits it, over 1 plus its credit on earlier stages."""
        reach = np.full(self.known.shape[:2], 1e-9)
        for visits in map(self.occupancy, self.policies()):
            earned = (visits * credit).sum(axis=(1, 2))
            reach = np.maximum(reach, visits.sum(axis=2) / (1 + earned.cumsum() - earned)[:, None])
        return reach

    def credit_earned(self, best, policy, credit, stops):
        """By `best`, up to and at the first cell in `stops` once it has left `policy`."""
        here, earned = {(s, False): chance for s, _, chance in self.start}, 0.0
        for h in range(len(best)):
            here, before = defaultdict(float), here
            for (s, left), mass in before.items():
                if s < best.shape[1]:
                    cell, left = (h, s, best[h, s]), left or best[h, s] != policy[h, s]
                    earned += mass * credit[cell]
                    for state, _, chance in () if left and stops[cell] else self.rows[cell]:
                        here[state, left] += mass * chance
        return earned

    def all_samples(self, quota):
        """Each way to fill the quotas, with its probability."""
        model = self.model()
        ways = [splits(int(n), row) for n, row in zip(quota, self.cells, strict=True)]
        for way in itertools.product(*ways):
            counts = np.array([count for counts, _ in way for count in counts], float)
            yield model._replace(weight=counts), math.prod(chance for _, chance in way)


def splits(n, row):
    """The multinomial law of a row of at most two outcomes, less counts rarer than 1e-30."""
    if len(row) < 2:
        return [([n] * len(row), 1.0)]
    p, q = row[0][2], row[1][2]
    law = [([k, n - k], math.comb(n, k) * p**k * q ** (n - k)) for k in range(n + 1)]
    return [each for each in law if each[1] > 1e-30]
