"""Optimal design: min over occupancies η of max_j Σ_x m_jx/η_x, by multiplicative updates.

A *column* m_j ≥ 0 is a vector over the triples, and Σ m_j/η is its *value* at η. In one update,
each column's weight is multiplied by a power of its value, and the policy takes a step of
exponentiated policy iteration for the rewards Σ_j weight_j·m_j/η², the negative gradient. Only
ratios are used, so rare nodes need no scaling.

The updates only propose: the optimum lies between the `dual_bound` of any weights and the largest
value at any η. `design_master.py` takes a few columns to full accuracy.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from phistar.solvers.mdp.dynamic import backward_pass, forward_pass, occupancy
from phistar.solvers.mdp.network import Network
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.numerics.arrays import Floats, Indices
from phistar.solvers.numerics.columns import Columns
from phistar.solvers.numerics.compiled import kernel

LEAST_VISITS = 1e-150  # an occupancy counts as at least this, so that its square is a float
_STEP_GROWTH, _MOST_GROWTH = 1.25, 7.0  # of a step size: in one update, and in all
_MOST_CHANGE = 0.8  # one update moves a probability by a factor of at most (1 + this)/(1 − this)
_LEAST_WEIGHT = 1e-3  # over the square of the number of columns, so that a column can come back


class IteratedPolicy:
    """A stochastic policy under exponentiated policy iteration.

    A step multiplies each action's probability by about (Q/V)^step_size. Random transitions call
    for longer steps, so an action's step size grows while its direction holds, as in Riedmiller
    and Braun's Rprop. `policy` and `occupancy` are by triple, and each step overwrites them.
    """

    def __init__(
        self,
        network: Network,
        policy: Floats | None = None,
        floor: float = 1e-7,
        step_size: float = 0.5,  # Newton's step for a design, where transitions are certain
    ) -> None:
        """Starts at `policy`, whose rows need no normalising, or else at uniform play.

        After a step, each action has about `floor` times its uniform probability, or more.
        """
        self.network, self.floor, self._step_size = network, floor, step_size
        self.policy = as_policy(
            network, np.ones(network.first_triple[-1]) if policy is None else policy
        )
        self.occupancy = np.maximum(occupancy(network, self.policy), LEAST_VISITS)
        self._steps = np.zeros(self.policy.size)

    def improve(self, rewards: Floats, costs: Floats) -> None:
        """One step for rewards − costs, both non-negative and by triple."""
        _improve(self.network, rewards, costs, *self._state)

    @property
    def _state(self) -> tuple[Floats, Floats, Floats, float, float]:
        return self.policy, self.occupancy, self._steps, self._step_size, self.floor


class Design(IteratedPolicy):
    """A design, as the policy that has it. Each call goes on from where the last one ended."""

    def update(self, columns: Columns, weights: Floats, updates: int, power: int = 2) -> Floats:
        """Each column's value after the updates. Its positive weight is updated in place.

        A `power` of 2 finds the worst columns sooner, and 1 oscillates less.
        """
        return _update(self.network, columns, weights, updates, power, *self._state)

    def update_dense(self, column: Floats, updates: int = 1) -> float:
        """The same for a single column, given on all the triples or on the last ones."""
        ends = np.array((0, column.size), np.uint32)
        entries = np.require(column, np.float64, ["C", "W"])
        columns = Columns(ends, self._triples[-column.size :], entries)
        return float(self.update(columns, np.ones(1), updates)[0])

    @cached_property
    def _triples(self) -> Indices:
        return np.arange(self.policy.size, dtype=np.uint32)


def spread_design(network: Network) -> Design:
    """A start near the most Σ √η, which neglects no triple that is within reach."""
    design = Design(network, floor=0.01)  # so that a later column can revive any action
    for _ in range(4):
        design.update_dense(design.occupancy**1.5, 3)
    return design


def dual_bound(mix: Floats, prices: Floats, best_value: Callable[[Floats], float]) -> float:
    """(Σ √(m·λ))²/V*(λ), which no design beats for a mix m of the columns and any prices λ ≥ 0.

    It is tight at the best design's λ = m/η². It allows for underflow, and the caller for rounding.
    """
    prices = prices / (prices.max() or 1.0)
    total = float(np.sqrt(mix) @ np.sqrt(prices))
    return total * (total / (best_value(prices) + 1e-300)) if total > 1e-120 else 0.0


@kernel
def _update(
    network: Network,
    columns: Columns,
    weights: Floats,
    updates: int,
    power: int,
    policy: Floats,
    visits: Floats,
    steps: Floats,
    step_size: float,
    floor: float,
) -> Floats:
    first, triple, entry = columns
    values, inverse, rewards = np.empty(weights.size), np.empty(policy.size), np.zeros(policy.size)
    lowest = policy.size  # columns that lie in a late stage cost no more than its triples
    for k in range(triple.size):
        lowest = min(lowest, triple[k])
    while True:
        for x in range(lowest, policy.size):
            inverse[x], rewards[x] = 1 / visits[x], 0.0
        most = total = 0.0
        for j in range(weights.size):
            value = 0.0
            for k in range(first[j], first[j + 1]):
                value += entry[k] * inverse[triple[k]]
            values[j], most = value, max(most, value)
        if updates == 0 or most == 0:
            return values
        updates -= 1
        for j in range(weights.size):
            weights[j] = max(weights[j], _LEAST_WEIGHT / weights.size / weights.size)
            for _ in range(power):
                weights[j] *= values[j] / most
            total += weights[j]
        for j in range(weights.size):
            weights[j] /= total
            weight = weights[j] / most
            for k in range(first[j], first[j + 1]):
                rewards[triple[k]] += weight * entry[k]
        for x in range(lowest, policy.size):
            rewards[x] = rewards[x] * inverse[x] * inverse[x]
        _improve(network, rewards, rewards[:0], policy, visits, steps, step_size, floor)


@kernel
def _improve(
    network: Network,
    rewards: Floats,
    costs: Floats,
    policy: Floats,
    visits: Floats,
    steps: Floats,
    step_size: float,
    floor: float,
) -> None:
    """`costs` may be empty. `steps` holds each step size, with the sign of the last change."""
    first_triple, has_costs = network.first_triple, costs.size > 0
    v, q = cost_v, cost_q = backward_pass(network, rewards, policy)
    if has_costs:
        cost_v, cost_q = backward_pass(network, costs, policy)
    advantage = q  # relative, from −1 to 1
    for node in range(v.size):
        for x in range(first_triple[node], first_triple[node + 1]):
            ahead, behind = q[x] + has_costs * cost_v[node], v[node] + has_costs * cost_q[x]
            advantage[x] = (ahead - behind) / (ahead + behind + 1e-300)
    last_stage = first_triple[network.first_node[-2]]  # no transition follows, so no step grows
    for x in range(policy.size):
        step = abs(steps[x]) * (_STEP_GROWTH if advantage[x] * steps[x] > 0 else 0.5)
        step = min(max(step, step_size), step_size * (_MOST_GROWTH if x < last_stage else 1.0))
        steps[x] = step if advantage[x] > 0 else -step
        change = min(max(step * advantage[x], -_MOST_CHANGE), _MOST_CHANGE)
        policy[x] *= (1 + change) / (1 - change)
    for node in range(v.size):
        begin, end, total = first_triple[node], first_triple[node + 1], 0.0
        for x in range(begin, end):
            policy[x] = max(policy[x], floor / (end - begin))
            total += policy[x]
        scale = 1 / total
        for x in range(begin, end):
            policy[x] *= scale
    reached = forward_pass(network, policy)
    for x in range(policy.size):
        visits[x] = max(reached[x], LEAST_VISITS)
