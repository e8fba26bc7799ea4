"""Every quantity from its definition, over a list of all the deterministic policies."""

from functools import cached_property
from itertools import product

import cvxpy
import numpy as np
from scipy.optimize import linprog


def minimise(cost, **constraints):
    solved = linprog(cost, **constraints)
    return solved.fun if solved.status == 0 else np.inf


class Reference:
    """Arrays are by live triple, and `visits` has one row for each distinct policy."""

    def __init__(self, dense, epsilon=0.1, delta=0.05):
        self.dense, self.delta = dense, delta
        self.horizon, self.states, _ = dense.shape
        self.live = dense.live()
        self.stage, self.state, _ = np.nonzero(self.live)
        nodes = np.argwhere(self.live.any(axis=2))
        rows = []
        for choice in product(*(np.flatnonzero(self.live[h, s]) for h, s in nodes)):
            policy = np.zeros(dense.shape)
            policy[(*nodes.T, choice)] = 1
            rows.append(dense.occupancy(policy)[self.live])
        self.visits = np.unique(rows, axis=0)
        self.reach = self.visits.max(axis=0)
        self.rewards = dense.rewards[self.live]
        self.values = self.visits @ self.rewards
        self.ends_early = (self.visits[:, self.stage == self.horizon - 1].sum(1) < 1 - 1e-9).any()
        seen = np.append(self.rewards, 0) if self.ends_early else self.rewards
        self.scale = max(1, np.ptp(seen))
        self.epsilon, self.given_epsilon = epsilon / self.scale, epsilon
        self.policy_gaps = (self.values.max() - self.values) / self.scale
        self.policy_gaps[self.policy_gaps < 1e-11] = 0

    def phi(self, target):
        """The fewest episodes of a mix of policies that meet the target."""
        size = (target / self.reach).max()
        if size == 0:
            return 0.0
        rows, least = self.visits.T / self.reach[:, None], target / self.reach / size
        return size * minimise(np.ones(len(self.visits)), A_ub=-rows, b_ub=-least)

    def stagewise(self, target):
        return sum(self.phi(target * (self.stage == h)) for h in range(self.horizon))

    def largest_stage(self, target):
        return np.bincount(self.stage, target).max()

    def coverage_family(self, target):
        reached = self.reach >= self.given_epsilon / (32 * self.states * self.horizon**2)
        return {
            "coverage": self.phi(target),
            "coverage_episodes_lower": (1 - self.delta) * self.phi(target),
            "coverage_max_stage": self.largest_stage(target),
            "coverage_stagewise": self.stagewise(target),
            "coverage_reachability": (target / self.reach).sum(),
            "concentrability": self.phi(self.reach),
            "coverability": self.largest_stage(self.reach),
            "reward_free": self.phi(self.reach * reached) / self.given_epsilon**2,
        }

    def behavior_family(self, policy, target):
        mu = self.dense.occupancy(policy)[self.live]
        optimal = self.visits[(self.policy_gaps == 0) & ~self.visits[:, mu == 0].any(axis=1)]
        single = np.inf
        if len(optimal):
            ratios = (optimal[:, mu > 0] / mu[mu > 0]).T
            single = -1 / minimise(-np.ones(len(optimal)), A_ub=ratios, b_ub=np.ones(len(ratios)))
        with np.errstate(divide="ignore"):
            return {
                "behavior_all_policy": (self.reach / mu).max(),
                "behavior_single_policy": single,
                "behavior_coverage": (target[target > 0] / mu[target > 0]).max(initial=0),
            }

    @cached_property
    def effective_gaps(self):
        dense, value = self.dense, np.zeros(self.states)
        effective = np.zeros(dense.shape)
        for h in reversed(range(self.horizon)):
            q = np.where(
                dense.available[h], dense.rewards[h] + dense.transitions[h] @ value, -np.inf
            )
            gaps = (q.max(axis=1, keepdims=True) - q) / self.scale
            gaps[gaps < 1e-11] = 0
            for s, a in np.ndindex(gaps.shape):
                effective[h, s, a] = gaps[s, a] or np.delete(gaps[s], a).min(initial=np.inf)
            value = np.where(dense.terminal, 0, q.max(axis=1))
        return effective[self.live]

    @property
    def gap_visitation(self):
        gaps, epsilon = self.effective_gaps, self.epsilon
        design = self.stagewise(1 / np.maximum(gaps, epsilon / self.reach) ** 2)
        return design + self.horizon**2 * (self.reach * gaps <= 3 * epsilon).sum() / epsilon**2

    @property
    def second_best(self):
        return np.sort(self.policy_gaps)[1] if len(self.visits) > 1 else 0.0

    @property
    def principle(self):
        mixes = {"A_ub": [self.policy_gaps], "b_ub": [self.epsilon]}
        mixes |= {"A_eq": [np.ones(len(self.visits))], "b_eq": [1]}
        best = [-minimise(-column, **mixes) for column in (self.visits / self.reach).T]
        return self.horizon**3 * self.phi(best * self.reach) / self.epsilon**2

    @cached_property
    def pedel(self):
        """To about 1e-5, which is as far as the conic solver goes."""
        floor = max(self.epsilon, self.second_best)
        discounted = self.visits * (floor / np.maximum(floor, self.policy_gaps))[:, None]
        total = 0.0
        for h in np.unique(self.stage):
            here = self.stage == h
            most = discounted[:, here].max(axis=0)
            atoms = np.unique(self.visits[:, here], axis=0) / most
            columns = np.unique(discounted[:, here] ** 2, axis=0) / most / most.max()
            weights = cvxpy.Variable(len(atoms), nonneg=True)
            worst = cvxpy.max(columns @ cvxpy.inv_pos(atoms.T @ weights))
            model = cvxpy.Problem(cvxpy.Minimize(worst), [cvxpy.sum(weights) == 1])
            total += most.max() * model.solve(solver=cvxpy.CLARABEL)
        return self.horizon**4 * total / floor**2

    def deterministic_lower_bound(self, sigma):
        gaps, epsilon = self.policy_gaps * self.scale, self.epsilon * self.scale
        arcs = np.array([gaps[column > 0].min() for column in self.visits.T])
        resolved = np.maximum(arcs, epsilon)
        for h in range(self.horizon):
            here = self.stage == h
            ended = gaps[self.visits[:, here].sum(axis=1) == 0].min(initial=np.inf)
            ranked = np.sort(np.append(arcs[here], ended))
            if here.any() and (ranked <= epsilon).sum() == 1:
                resolved[here] = np.maximum(resolved[here], ranked[1])
        return self.phi(sigma**2 * np.log(1 / (4 * self.delta)) / (4 * resolved**2))

    def best_policy_family(self):
        return {
            "optimal_value": self.values.max(),
            "gap_visitation": self.gap_visitation,
            "moca": self.horizon**2 * self.gap_visitation,
            "min_policy_gap": self.second_best * self.scale,
            "principle": self.principle,
        }
