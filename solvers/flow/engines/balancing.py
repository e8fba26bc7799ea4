"""A multiplicative-weights method: steps of three passes each, that get within a few per cent.

Episodes flow forward. A node serves its demand first and splits the surplus among its actions.
Nodes that fall short gain weight, and the splits move towards the actions that lead to weight.
Only ratios are used, so rare nodes need no scaling. It finds the bottleneck for the exact engines,
covers what they leave out, and is the only engine that needs no more memory than the MDP.
"""

import copy
import math
from typing import NamedTuple, Self

import numpy as np

from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Proposal, outcomes_by_node
from phistar.solvers.mdp.dynamic import optimal_values, policy_values, send_on, start_value
from phistar.solvers.mdp.network import Network, node_totals
from phistar.solvers.numerics.arrays import Bools, Floats
from phistar.solvers.numerics.compiled import kernel

# Floors, from which a forgotten action or node can come back in a few steps.
_SURPLUS_GIVEN_AWAY = 0.01  # at most, over a whole episode
_LEAST_WEIGHT = 1e-5
_LARGEST_GAIN = 1e4
_SLOW_PASS = 1_000_000  # outcomes
_SETTLED_RATIO, _SETTLED_STEPS = 20, 40
_AVERAGED = 6  # the mean flow remembers about the latest sixth of the steps


class State(NamedTuple):
    demand: Floats  # by triple
    split: Floats
    momentum: Floats
    flow: Floats  # of one episode
    prices: Floats
    need: Floats  # by node: the sum of its demands
    arrival: Floats
    weight: Floats
    share: Floats  # of Σ λ·c
    pinned: Bools  # a pinned node plays its split as its policy, and has no price


class Balancer:
    """`prices` and `flow` give the uncertified `lower` and `upper`, in units of the demand."""

    def __init__(self, problem: FlowProblem, tolerance: float) -> None:
        self._tolerance = tolerance
        self._slow = int(outcomes_by_node(problem.network).sum()) > _SLOW_PASS
        self._network = network = problem.network
        need = node_totals(network, problem.demand)
        triples, nodes = problem.demand.size, need.size
        self._actions = np.diff(network.first_triple)
        self._least_split = _SURPLUS_GIVEN_AWAY / (network.first_node.size * self._actions.max())
        self.state = State(
            demand=problem.demand,
            split=np.repeat(1 / self._actions, self._actions),
            momentum=np.ones(triples),
            flow=np.empty(triples),
            prices=np.empty(triples),
            need=need,
            arrival=np.empty(nodes),
            weight=np.ones(nodes),
            share=np.empty(nodes),
            pinned=np.zeros(nodes, np.bool_),
        )
        self.lower, self.upper = SMALLEST, math.inf
        self.prices = self.flow = problem.demand
        self._episodes = 1 / SMALLEST  # so the first flow is that of the uniform policy
        self._mean_flow = np.zeros(triples)
        self.steps = 0
        self._pinned = False

    def step(self) -> Proposal:
        """The proposal is empty unless it is worth the price of a certificate."""
        network, state = self._network, self.state
        self.steps += 1
        _flow_forward(network, state, self._episodes)
        latest, mean = _average(state, self._mean_flow, min(1.0, _AVERAGED / self.steps))
        if min(latest, mean) <= self.upper:
            self.upper = min(latest, mean)
            self.flow = (state.flow if latest <= mean else self._mean_flow).copy()
        _learn(
            network, state, *policy_values(network, state.prices, state.split), self._least_split
        )
        values, q = optimal_values(network, state.prices)
        lower = _add_regrets(network, state, values, q) / (start_value(network, values) + SMALLEST)
        if self.lower < lower < math.inf:
            self.lower, self.prices = lower, q
        if not self._pinned:
            self._episodes = self.lower * math.sqrt(min(self.upper / self.lower, 2))
        closed = self.upper - self.lower <= self._tolerance * self.upper < math.inf
        due = self.steps % 64 == 0 or (self._slow and self.steps in (4, 8, 16, 32))
        proposal = Proposal(self.flow, self.prices) if closed or due else Proposal()
        return proposal._replace(engine="balancing")

    @property
    def settled(self) -> bool:
        """Whether the flow is near enough to tell the hard nodes, or has had its chance."""
        return self.upper <= _SETTLED_RATIO * self.lower or self.steps >= _SETTLED_STEPS

    def pinned(self, nodes: Bools, policy: Floats, episodes: float) -> Self:
        """A copy that fixes the policy of `nodes`, and tries to cover the rest with `episodes`."""
        twin = copy.copy(self)
        twin.state = copy.deepcopy(self.state)._replace(demand=self.state.demand, pinned=nodes)
        twin.state.split[np.repeat(nodes, self._actions)] = policy
        twin._mean_flow = np.zeros(self._mean_flow.size)
        twin._episodes, twin.upper, twin.steps, twin._pinned = episodes, math.inf, 0, True
        return twin


@kernel
def _flow_forward(network: Network, state: State, episodes: float) -> None:
    """Renew flows, weights and prices."""
    first_node, site, first_triple, first_row, _, _, _, _ = network
    demand, split, _, flow, prices, need, arrival, weight, share, pinned = state
    arriving = np.zeros(first_row.size - 1)
    for node in range(network.start.size):
        arriving[site[node]] = network.start[node]
    worst = SMALLEST
    for h in range(first_node.size - 1):
        for node in range(first_node[h], first_node[h + 1]):
            mass = arrival[node] = max(arriving[site[node]], SMALLEST)
            arriving[site[node]] = 0.0
            share[node] = 0.0 if pinned[node] else need[node] / mass
            worst = max(worst, share[node])
            served = 0.0 if pinned[node] else 1 / max(episodes, share[node])
            surplus = max(mass - served * need[node], 0.0)
            for triple in range(first_triple[node], first_triple[node + 1]):
                flow[triple] = served * demand[triple] + surplus * split[triple]
        send_on(network, h, flow, arriving)
    heaviest = SMALLEST
    for node in range(need.size):
        share[node] /= worst
        weight[node] *= np.sqrt(np.sqrt(share[node]))
        heaviest = max(heaviest, weight[node])
    for node in range(need.size):
        weight[node] = max(weight[node] / heaviest, _LEAST_WEIGHT)
        share[node] *= weight[node]  # the latest shortage counts extra, which damps oscillation
        price = share[node] / arrival[node]
        for triple in range(first_triple[node], first_triple[node + 1]):
            prices[triple] = price


@kernel
def _average(state: State, mean_flow: Floats, rate: float) -> tuple[float, float]:
    """Move the mean flow towards the latest; returns the episodes that the latest and it need."""
    demand, flow = state.demand, state.flow
    latest = mean = 0.0
    for triple in range(flow.size):
        mean_flow[triple] += rate * (flow[triple] - mean_flow[triple])
    for triple in range(flow.size):
        if demand[triple] > latest * flow[triple]:
            latest = demand[triple] / flow[triple]
        if demand[triple] > mean * mean_flow[triple]:
            mean = demand[triple] / mean_flow[triple]
    return latest, mean


@kernel
def _learn(network: Network, state: State, value: Floats, gain: Floats, least_split: float) -> None:
    """Multiply each split by Q/V, for the prices as rewards, and by 3/4 of its last step."""
    first_triple, split, momentum = network.first_triple, state.split, state.momentum
    for node in range(value.size):
        inverse = 1 / (value[node] + SMALLEST)
        for triple in range(first_triple[node], first_triple[node + 1]):
            gain[triple] = (gain[triple] + SMALLEST) * inverse
    for triple in range(split.size):
        root = np.sqrt(momentum[triple])
        step = min(max(gain[triple], 1 / _LARGEST_GAIN), _LARGEST_GAIN)
        momentum[triple] = step * root * np.sqrt(root)
    for node in range(value.size):
        if not state.pinned[node]:
            total = 0.0
            for triple in range(first_triple[node], first_triple[node + 1]):
                split[triple] = max(split[triple], least_split) * momentum[triple]
                total += split[triple]
            inverse = 1 / total
            for triple in range(first_triple[node], first_triple[node + 1]):
                split[triple] *= inverse


@kernel
def _add_regrets(network: Network, state: State, values: Floats, q: Floats) -> float:
    """Turn Q* into the prices plus V* − Q*, which have the same V* and earn more: returns Σ λ·c."""
    paid = 0.0
    for node in range(values.size):
        for triple in range(network.first_triple[node], network.first_triple[node + 1]):
            q[triple] = state.prices[triple] + max(values[node] - q[triple], 0.0)
            paid += q[triple] * state.demand[triple]
    return paid
