"""Brackets on φ* of a target on one stage, and their compact proofs. No solver is known here.

The lower end comes from a price for each node of the stage. For the upper end a policy is played
for N episodes, and what they leave of the target is covered one node at a time, as φ* is
subadditive and W(s) is achieved: φ*(c) ≤ φ*(c′) + Σ (c − c′)/W for any c′ ≤ c.

A proof gives its policy in one of two ways, both far shorter than the policy itself where they can:

- as a mixture of deterministic policies, each named by rewards that it is best for;
- as the `rows` of some `nodes`. A row also holds at its state's later nodes, and before stage
  `since` the policy is that of the proof before.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from phistar.solvers.flow.certificate import certify_prices
from phistar.solvers.flow.problem import SMALLEST, pose
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network, node_totals
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.mdp.responses import respond
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted, of_kind
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.machine import ROUNDOFF

_KIND = "stage"
_UNDERFLOW = 1e-310  # more than one pass can gain by it
_LEAST_REACH = 1e-150  # of a node, for a mixture: above it, underflow is far below rounding


class Mixture(NamedTuple):
    episodes: Floats  # by policy
    rewards: Floats  # by policy and node, whole numbers: it is best for these over W


class StageFlow:
    """The target is given by log(c/W) on all triples, and scaled to a largest c/W of 1."""

    def __init__(self, mdp: MDP, log_ratios: Floats, stage: int) -> None:
        self.mdp, self.stage = mdp, stage
        self.nodes = slice(*mdp.network.first_node[stage : stage + 2].tolist())
        self.triples = slice(*mdp.first_triple_of_stage[stage : stage + 2])
        self._starts = mdp.network.first_triple[self.nodes] - self.triples.start
        self._node = mdp.triple_node[self.triples] - self.nodes.start
        own, weights = log_ratios[self.triples], np.zeros(log_ratios.size)
        self.ratios = weights[self.triples] = np.exp(own - own.max())
        self.target = Target(weights, proportional=True)
        self.problem = pose(mdp, self.target)
        self.reach = mdp.reachability.mantissa[self.nodes]
        self.too_rare = self.reach.min() < _LEAST_REACH
        self.needs = self.by_node(weights)  # Σ_a c/W

    def by_node(self, by_triple: Floats, combine: np.ufunc = np.add) -> Floats:
        """Of the stage, from an array whose triples begin with the MDP's."""
        return np.asarray(combine.reduceat(by_triple[self.triples], self._starts))

    def lower(self, node_prices: Floats) -> float:
        prices = np.zeros(self.triples.stop)
        prices[self.triples] = node_prices[self._node]
        return certify_prices(self.problem, prices)[0]

    def upper(self, weights: Floats) -> float:
        """At the N where one more episode would save less than one of those for single nodes."""
        demand = np.ldexp(self.problem.demand[self.triples], self.problem.exponent)
        visits = occupancy(self.problem.network, self._policy(weights))[self.triples] - _UNDERFLOW
        share = np.maximum(visits, 0) * (demand > SMALLEST) / np.maximum(demand, SMALLEST)
        order = share.argsort()  # by what one episode covers of a triple's target
        saved = np.cumsum((share * self.ratios)[order])
        episodes = 1 / share[order[np.argmax(saved >= 1)]] if saved[-1] >= 1 else 0.0
        return self._total(episodes, self.ratios * (1 - episodes * share))

    def arrivals(self, rewards: Floats) -> Floats:
        """Rows of p^π/W by node, where π is best for a row of rewards/W."""
        count, paid = len(rewards), (rewards / self.reach)[:, self._node]
        first, free = np.full(count, self.triples.start), np.zeros(self.triples.stop)
        found = respond(self.problem.network, free, first, paid, np.zeros(count), with_visits=True)
        return np.add.reduceat(found.visits, self._starts, axis=1) / self.reach

    def upper_of_mixture(self, mixture: Mixture) -> float:
        if self.too_rare:
            return math.inf
        covered = mixture.episodes @ self.arrivals(mixture.rewards)
        return self._total(mixture.episodes.sum(), self.needs - covered, mixture.episodes.size)

    def _total(self, episodes: float, left: Floats, policies: int = 1) -> float:
        """These episodes, and one for each unit of c/W that they leave.

        As `left` is a difference, its error is not relative to it. But that error is the same as a
        relative one in the target and in the episodes, and φ* is homogeneous.
        """
        error = self.problem.rounding + ROUNDOFF * (policies + 2 * self.ratios.size + 8)
        return float((episodes + np.maximum(left, 0.0).sum()) * (1 + error))

    def proof(self, policy: Floats | Mixture, since: int, node_prices: Floats) -> Proof:
        """A policy's weights are new from stage `since`."""
        arrays = {"stage": np.array(self.stage), "prices": node_prices}
        if isinstance(policy, Mixture):
            arrays |= {"episodes": policy.episodes, "rewards": policy.rewards.astype(np.int64)}
        else:
            arrays |= self._rows(policy, since)
        return Proof(_KIND, arrays)

    def _rows(self, weights: Floats, since: int) -> dict[str, Any]:
        network, first = self.problem.network, int(self.mdp.network.first_node[since])
        visits = node_totals(network, occupancy(network, self._policy(weights)))
        nodes = _by_state(self.mdp, first + np.flatnonzero(visits[first : self.nodes.start]))
        follows = np.flatnonzero(np.diff(self.mdp.network.site[nodes]) == 0) + 1
        mine, before = (_triples(network, nodes[at]) for at in (follows, follows - 1))
        changed = self.mdp.triple_node[mine[weights[mine] != weights[before]]]
        listed = np.union1d(np.delete(nodes, follows), changed)
        rows = weights[_triples(network, listed)]
        short = rows.astype(np.int64) if (rows % 1 == 0).all() else rows
        return {"since": np.array(since), "nodes": listed, "rows": short}

    def _policy(self, weights: Floats) -> Floats:
        """On the stage itself, actions are taken in proportion to the target."""
        own = self.problem.demand[self.triples]
        return as_policy(self.problem.network, np.append(weights[: self.triples.start], own))


def checked_stages(
    mdp: MDP, log_ratios: Floats, proofs: Iterable[Proof], has_time: Callable[[], bool]
) -> Iterator[tuple[int, Bracket]]:
    weights = np.ones(mdp.live_triples)
    for proof in of_kind(proofs, _KIND):
        stage = int(proof.indices("stage", below=mdp.stage_starts.size))
        if log_ratios[slice(*mdp.first_triple_of_stage[stage : stage + 2])].max() == -math.inf:
            raise Refuted(f"It has a proof for {mdp.table.name_stage(stage)}, which has no target.")
        if not has_time():
            return
        flow = StageFlow(mdp, log_ratios, stage)
        prices = proof.numbers("prices", flow.reach.size)
        if "episodes" in proof.arrays:
            episodes = proof.numbers("episodes", None, most=1e100)
            rewards = proof.numbers("rewards", episodes.size, prices.size, most=2**53)
            upper = flow.upper_of_mixture(Mixture(episodes, rewards))
        else:
            _write_rows(flow, proof, weights)
            upper = flow.upper(weights)
        yield stage, Bracket(flow.lower(prices), upper)


def _write_rows(flow: StageFlow, proof: Proof, weights: Floats) -> None:
    """Each node takes the row of the latest listed node of its state, if there is one."""
    network = flow.mdp.network
    first = int(network.first_node[int(proof.indices("since", below=flow.stage + 1))])
    listed = proof.indices("nodes", None, least=first, below=flow.nodes.start)
    triples = _triples(network, listed)
    weights[triples] = proof.numbers("rows", triples.size)
    nodes = _by_state(flow.mdp, np.arange(first, flow.nodes.start))
    latest = np.maximum.accumulate(np.where(np.isin(nodes, listed), np.arange(nodes.size), -1))
    takes = (latest >= 0) & (network.site[nodes[latest]] == network.site[nodes])
    weights[_triples(network, nodes[takes])] = weights[_triples(network, nodes[latest[takes]])]


def _by_state(mdp: MDP, nodes: Ints) -> Ints:
    """Increasing nodes, sorted by site. Only in a stationary MDP has a site several."""
    return nodes[np.argsort(mdp.network.site[nodes], kind="stable")]


def _triples(network: Network, nodes: Ints) -> Ints:
    first = network.first_triple[nodes].astype(np.int64)
    actions = network.first_triple[nodes + 1] - first
    shift = np.repeat(first - np.cumsum(actions) + actions, actions)
    return np.asarray(np.arange(shift.size) + shift)
