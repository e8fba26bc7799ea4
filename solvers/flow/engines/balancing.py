"""A multiplicative-weights method, whose steps are two or three passes each.

Episodes flow forward. A node serves its demand first and splits the surplus among its actions.
Nodes that fall short gain weight, and the splits move towards the actions that lead to weight.
Only ratios are used, so rare nodes need no scaling. It finds the bottleneck for the exact engines,
covers what they leave out, and is the only engine that needs no more memory than the MDP.

Bold steps come within tens of per cent, and then oscillate. So later steps *polish*: each node has
a pace, which grows while its split keeps its direction and drops when it turns, as in Rprop. That
keeps the splits stable while the weights are made more sensitive to shortage.
"""

import copy
import math
from typing import Self

import numpy as np

from phistar.solvers.flow.engines.balancing_passes import (
    State,
    average,
    flow_forward,
    learn,
    price,
    reweigh,
)
from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Proposal, outcomes_by_node
from phistar.solvers.mdp.dynamic import policy_values
from phistar.solvers.mdp.network import node_totals
from phistar.solvers.numerics.arrays import Bools, Floats, frozen, lengths

_SURPLUS_GIVEN_AWAY = 0.03  # at most, over an episode: a forgotten action can soon come back
_NAME = "balancing"
_SLOW_PASS = 1_000_000  # outcomes
_SETTLED_RATIO, _SETTLED_STEPS = 20, 40
_AVERAGED = 6  # the means remember about the latest sixth of the steps
_ROUND = 64  # steps; the first round is bold
_SHARPER_EVERY, _SHARPEST = 32, 4  # steps for each doubling of the sensitivity, and doublings
_FOLLOWED = 0.2  # how far a step moves the episodes towards what the weighted nodes need
_TOP_UP_STEPS = 12
_KEPT_BETWEEN_STEPS = "split", "momentum", "weight", "share", "pace"


class Balancer:
    """`prices` and `flow` give the uncertified `lower` and `upper`, in units of the demand."""

    def __init__(self, problem: FlowProblem, tolerance: float) -> None:
        self._problem, self._tolerance = problem, tolerance
        network = problem.network
        self._slow = int(outcomes_by_node(network).sum()) > _SLOW_PASS
        need = node_totals(network, problem.demand)
        triples, nodes = problem.demand.size, need.size
        self._actions = lengths(network.first_triple)
        self._least_split = _SURPLUS_GIVEN_AWAY / (network.first_node.size * self._actions.max())
        self.state = State(
            demand=problem.demand,
            need=need,
            pinned=np.zeros(nodes, np.bool_),
            split=np.repeat(1 / self._actions, self._actions),
            momentum=np.ones(triples),
            flow=np.empty(triples),
            prices=np.empty(triples),
            arrival=np.empty(nodes),
            weight=np.ones(nodes),
            share=np.empty(nodes),
            pace=np.ones(nodes),
        )
        self.lower, self.upper = SMALLEST, math.inf
        self.prices = self.flow = problem.demand
        self._episodes = 1 / SMALLEST  # so the first flow is that of the uniform policy
        self._mean_flow, self._mean_values = np.zeros(triples), np.zeros(nodes)
        self.steps = 0
        self._pinned = False

    def step(self) -> Proposal:
        """The proposal is empty unless it is worth the price of a certificate."""
        network, state = self._problem.network, self.state
        self.steps += 1
        polishing = self.steps > _ROUND and not self._pinned
        sharpness = min(self.steps // _SHARPER_EVERY - 1, _SHARPEST) if polishing else 0
        rate = min(1.0, _AVERAGED / self.steps)
        flow_forward(network, state, self._episodes, np.zeros(network.first_row.size))
        latest, mean = average(state.demand, state.flow, self._mean_flow, rate)
        self._offer_flow(state.flow if latest <= mean else self._mean_flow, min(latest, mean))
        if self.covered:
            return Proposal(self.flow, engine=_NAME)
        needed, paid = reweigh(network.first_triple, state, self._episodes, sharpness)
        values, q = policy_values(network, state.prices, state.split)
        learn(network.first_triple, state, values, q, self._least_split, polishing)
        if polishing:
            self._mean_values += rate * (values / paid - self._mean_values)
            self._episodes *= (needed / self._episodes) ** _FOLLOWED
            self._episodes = min(max(self.lower, self._episodes), self.upper)
            if self.steps % _ROUND == 0:
                self._offer_values(self._mean_values.copy())
                self._offer_flow(*topped_up(self._problem, self._mean_flow, self._episodes))
        else:
            self._offer_values(values)
            if not self._pinned:
                self._episodes = self.lower * math.sqrt(min(self.upper / self.lower, 2))
        closed = self.upper - self.lower <= self._tolerance * self.upper < math.inf
        due = self.steps % _ROUND == 0 or (self._slow and self.steps in (4, 8, 16, 32))
        return Proposal(self.flow, self.prices, _NAME) if closed or due else Proposal(engine=_NAME)

    @property
    def settled(self) -> bool:
        """Whether the flow is near enough to tell the hard nodes, or has had its chance."""
        return self.upper <= _SETTLED_RATIO * self.lower or self.steps >= _SETTLED_STEPS

    @property
    def covered(self) -> bool:
        """Whether a pinned copy has met its number of episodes."""
        return self._pinned and self.upper <= self._episodes * (1 + self._tolerance / 4)

    def pinned(self, nodes: Bools, policy: Floats, episodes: float) -> Self:
        """A copy that fixes the policy of `nodes`, and tries to cover the rest with `episodes`."""
        twin = copy.copy(self)
        # The rest of the state is scratch space of one step.
        own = {name: getattr(self.state, name).copy() for name in _KEPT_BETWEEN_STEPS}
        twin.state = self.state._replace(pinned=nodes, **own)
        twin.state.split[np.repeat(nodes, self._actions)] = policy
        twin._mean_flow = np.zeros(self._mean_flow.size)
        twin._episodes, twin.upper, twin.steps, twin._pinned = episodes, math.inf, 0, True
        return twin

    def _offer_flow(self, flow: Floats, episodes: float) -> None:
        if episodes <= self.upper:
            self.upper, self.flow = episodes, flow.copy()

    def _offer_values(self, values: Floats) -> None:
        network, prices = self._problem.network, np.empty(self.state.demand.size)
        lower = price(network, self.state.demand, values, np.zeros(network.first_row.size), prices)
        if self.lower < lower < math.inf:
            self.lower, self.prices = lower, prices


def topped_up(problem: FlowProblem, flow: Floats, episodes: float) -> tuple[Floats, float]:
    """The flow of one episode and their number, with more mixed in to cover what they miss.

    If they miss little, that takes far fewer than playing `flow` until its worst triple is covered.
    """
    missed = frozen(np.maximum(problem.demand - episodes * flow, 0), np.float64)
    if not missed.any():
        return flow, episodes
    cover = Balancer(problem._replace(demand=missed), tolerance=0)
    for _ in range(_TOP_UP_STEPS):
        cover.step()
    more = min(cover.upper, 1 / SMALLEST)
    return (episodes * flow + more * cover.flow) / (episodes + more), episodes + more
