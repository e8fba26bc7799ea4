"""A multiplicative-weights method, whose steps are two passes each.

Episodes flow forward. A node serves its demand first and splits the surplus among its actions.
Nodes that fall short gain weight, and the splits move towards the actions that lead to weight.
Only ratios are used, so rare nodes need no scaling. It finds the bottleneck for the exact engines,
covers what they leave out, and is the only engine that needs no more memory than the MDP.

Fixed step sizes come within tens of per cent, and then oscillate. So later each node adapts its
own, which grows while its split keeps its direction and drops when it turns, as in Rprop. That
keeps the splits stable while the weights are made more sensitive to shortage.
"""

import copy
import math
from typing import Self

import numpy as np

from phistar.solvers.flow.engines.balancing_passes import (
    AVERAGED,
    Scratch,
    Settings,
    State,
    take_steps,
)
from phistar.solvers.flow.problem import SMALLEST, FlowProblem, Proposal
from phistar.solvers.mdp.network import node_totals, on_triples
from phistar.solvers.numerics.arrays import Bools, Floats, Ints, frozen, lengths

_SURPLUS_GIVEN_AWAY = 0.03  # at most, over an episode: a forgotten action can soon come back
_NAME = "balancing"
_SLOW_PASS = 1_000_000  # outcomes, from which each step is a pause of its own
_SETTLED_RATIO, _SETTLED_STEPS = 5, 40  # upper over lower, or steps: see `settled`
_ROUND = 64  # steps; the first round has fixed step sizes
_SHARPER_EVERY, _SHARPEST = 32, 4  # steps for each doubling of the sensitivity, and doublings
_TOP_UP_STEPS = 12  # to cover what a flow misses; few episodes are at stake
_NOTHING = Proposal(engine=_NAME)


class Balancer:
    """`prices` and `flow` give the uncertified `lower` and `upper`, in units of the demand.

    Each step may overwrite them.
    """

    def __init__(self, problem: FlowProblem, tolerance: float) -> None:
        self._problem, self._tolerance = problem, tolerance
        network, demand = problem.network, problem.demand
        triples, nodes, sites = demand.size, network.site.size, network.first_row.size
        self._slow = triples * network.successor.size > _SLOW_PASS * network.first_outcome.size
        actions = lengths(network.first_triple)
        self._least_split = _SURPLUS_GIVEN_AWAY / (network.first_node.size * int(actions.max()))
        ones = np.ones(triples)
        self.state = State(
            demand=demand,
            need=node_totals(network, demand),
            pinned=np.zeros(nodes, np.bool_),
            split=on_triples(network, 1 / actions),
            momentum=ones,
            mean_flow=np.zeros(triples),
            best_flow=np.zeros(triples),
            best_prices=np.zeros(triples),
            weight=ones[:nodes].copy(),
            share=np.empty(nodes),
            step_size=ones[:nodes].copy(),
        )
        sizes = triples, triples, nodes, nodes, nodes, sites, sites
        self._scratch = Scratch._make(map(np.empty, sizes))
        self.lower, self.upper = SMALLEST, math.inf
        self._episodes = 1 / SMALLEST  # so the first flow is that of the uniform policy
        self._enough = -1.0  # episodes that a pinned copy stops at
        self._mean_values = np.zeros(nodes)
        self.steps = 0

    @property
    def flow(self) -> Floats:
        return self.state.best_flow

    @property
    def prices(self) -> Floats:
        return self.state.best_prices

    def step(self, most: int = 1) -> Proposal:
        """Or several, if they are quick. It proposes nothing unless that is worth a certificate."""
        done, values = self.steps, self._scratch.value
        adaptive = self._enough < 0 and done >= _ROUND
        self.steps += 1 if self._slow or adaptive else min(most, _ROUND - done % _ROUND)
        round_ends = self.steps % _ROUND == 0
        sharpness = min(self.steps // _SHARPER_EVERY - 1, _SHARPEST) if adaptive else 0
        pricing, least = round_ends or not adaptive, self._mean_values if adaptive else values
        self.lower, self._episodes, self.upper, paid = take_steps(
            self._problem.network,
            self.state,
            self._scratch,
            Settings(self._enough, self._least_split, adaptive, sharpness, pricing),
            least,
            (done, self.steps),
            (self.lower, self._episodes, self.upper),
        )
        if self.covered:
            return Proposal(self.flow, engine=_NAME)
        if adaptive:
            self._mean_values += AVERAGED / self.steps * (values / paid - self._mean_values)
        if adaptive and round_ends:
            flow, episodes = topped_up(self._problem, self.state.mean_flow, self._episodes)
            if episodes <= self.upper:
                self.upper, self.flow[:] = episodes, flow
        closed = self.upper - self.lower <= self._tolerance * self.upper < math.inf
        due = round_ends or (self._slow and self.steps in (4, 8, 16, 32))
        return Proposal(self.flow, self.prices, _NAME) if closed or due else _NOTHING

    @property
    def settled(self) -> bool:
        """Whether the flow is near enough to tell the hard nodes, or has had its chance."""
        return self.upper <= _SETTLED_RATIO * self.lower or self.steps >= _SETTLED_STEPS

    @property
    def covered(self) -> bool:
        """Whether a pinned copy has met its number of episodes."""
        return self.upper <= self._enough

    def pinned(self, nodes: Bools, triples: Ints, policy: Floats, episodes: float) -> Self:
        """A copy that fixes the policy of some nodes, and tries to cover the rest in `episodes`."""
        twin, own = copy.copy(self), self.state
        learnt = {name: getattr(own, name).copy() for name in ("split", "momentum", "weight")}
        twin.state = own._replace(pinned=nodes, best_flow=np.empty(own.split.size), **learnt)
        twin.state.split[triples] = policy
        twin._episodes, twin._enough = episodes, episodes * (1 + self._tolerance / 4)
        twin.upper, twin.steps = math.inf, 0
        return twin


def topped_up(problem: FlowProblem, flow: Floats, episodes: float) -> tuple[Floats, float]:
    """The flow of one episode and their number, with more mixed in to cover what they miss.

    If they miss little, that takes far fewer than playing `flow` until its worst triple is covered.
    """
    missed = frozen(np.maximum(problem.demand - episodes * flow, 0), np.float64)
    if not missed.any():
        return flow, episodes
    cover = Balancer(problem._replace(demand=missed), tolerance=0)
    while cover.steps < _TOP_UP_STEPS:
        cover.step(_TOP_UP_STEPS)
    more = min(cover.upper, 1 / SMALLEST)
    return (episodes * flow + more * cover.flow) / (episodes + more), episodes + more
