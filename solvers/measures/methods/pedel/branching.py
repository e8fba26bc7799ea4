"""Closing a stage's bracket by branch and bound over actions, for as long as that takes.

The default's two searches come first, for much longer. Then a master finds the best design and mix
for the policies found so far, and a tree seeks better policies for that design. Each tree is only
as fine as the bracket's present width calls for.
"""

import heapq
import math
from collections.abc import Generator, Iterator
from itertools import count

import numpy as np

from phistar.solvers.flow.design import dual_bound
from phistar.solvers.flow.design_master import Master
from phistar.solvers.mdp.budget import FREE
from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.network import node_totals
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.methods.deterministic import MOST_POLICIES, greedy_actions, visits_of
from phistar.solvers.measures.methods.pedel import tree
from phistar.solvers.measures.methods.pedel.design_search import DesignSearch
from phistar.solvers.measures.methods.pedel.mix_search import MixSearch
from phistar.solvers.measures.methods.pedel.mixes import policy_rewards, prove_mix
from phistar.solvers.measures.methods.pedel.relaxation import levels
from phistar.solvers.measures.methods.pedel.stage import Stage, StageEnds
from phistar.solvers.numerics.arrays import Bools, Floats, Ints

_MOST_BRANCHES = 200_000  # waiting in one tree
_MOST_PRICES = 2_000_000  # in the proof of one tree
_MOST_IDLE_TREES = 10  # in a row, that find no policy and no better bound
_MOST_ATOMS = 200  # added to the master between two trees
_FINE, _PATIENCE = 0.001, 6  # the progress that a search must make, and in how many rounds


def close_stage(stage: Stage, tolerance: float, certify: bool) -> Iterator[dict[int, StageEnds]]:
    """The finding so far, by stage. A tree keeps its proof only to `certify`."""
    search = _Search(stage, certify)
    yield {}
    for _ in search.close(tolerance) if stage.counted.any() else ():
        yield {stage.h: search.best}


class _Search:
    """The master's labels are places in `_policies`."""

    def __init__(self, stage: Stage, certify: bool) -> None:
        self._stage, self._certify, self.best = stage, certify, StageEnds()
        self._policies: list[Ints] = []

    def close(self, tolerance: float) -> Iterator[None]:
        stage, mixes = self._stage, MixSearch(self._stage, None)
        designs = DesignSearch(stage, (yield from levels(stage, charged=True)), None)
        self.best &= yield from designs.run(_FINE)
        proof = yield from mixes.run(_FINE, _PATIENCE)
        self.best &= StageEnds((yield from prove_mix(stage, proof)), proof)
        yield
        master, idle = (yield from self._master(mixes)), 0
        while master and idle < _MOST_IDLE_TREES and self.best.width * (1 - tolerance) > 1:
            known, slack = self.best.bracket, max(tolerance, 1 - 1 / self.best.width) / 4
            yield from self._add_atoms(master, min(slack / 2, _FINE))
            self.best &= self._mixed(master)
            design = np.zeros(stage.triples.stop)
            for label, weight in zip(master.atoms.labels, master.atoms.weights, strict=True):
                own = visits_of(stage.network, self._policies[label])
                design += weight * (mixes.design.occupancy if label < 0 else own)
            first = len(self._policies)
            yield from self._branch_and_bound(design, master.value, slack)
            added = master.columns.offer(self._columns(first), 1 / master.design, first)
            idle = 0 if added or self.best.bracket != known else idle + 1
            yield

    def _respond(self, rewards: Floats, price: float, allowed: Bools | bool = True) -> Ints:
        net = np.where(allowed, self._stage.padded(rewards) - price * self._stage.gaps, -np.inf)
        return greedy_actions(self._stage.network, net)

    def _columns(self, first: int) -> Floats:
        stage = self._stage
        columns = [tree.column_of(stage, actions) for actions in self._policies[first:]]
        return np.reshape(columns, (-1, stage.size))[:, stage.counted]

    def _master(self, mixes: MixSearch) -> Generator[None, None, Master | None]:
        stage, pool, covering = self._stage, mixes.pool, mixes.design.occupancy[self._stage.triples]
        self._policies.append(self._respond(stage.reach / covering, FREE))
        for k, price in enumerate(pool.prices):
            rewards = policy_rewards(mixes.base, pool.rewarded[k, None], pool.log_rewards[k, None])
            self._policies.append(self._respond(rewards[0], price))
            yield
        if not (columns := self._columns(0)).any():
            return None
        return Master(columns, np.arange(len(columns)), covering[stage.counted])

    def _prices(self, master: Master) -> Floats:
        prices = np.zeros(self._stage.size)
        prices[self._stage.counted] = master.prices
        return prices

    def _add_atoms(self, master: Master, slack: float) -> Iterator[None]:
        """Until the master's design is within `slack` of the best for its columns."""
        stage = self._stage
        for _ in range(_MOST_ATOMS):
            yield from master.solve(slack / 4)
            actions = self._respond(self._prices(master), 0.0)
            atom = visits_of(stage.network, actions)[stage.triples][stage.counted]
            if dual_bound(master.mix, master.prices, atom.dot) >= (1 - slack) * master.value:
                return
            master.atoms.offer(atom[None, :], master.prices, len(self._policies))
            self._policies.append(actions)

    def _mixed(self, master: Master) -> StageEnds:
        labels, weights = master.columns.labels, master.columns.weights
        heavy = np.argsort(-weights)[: min(MOST_POLICIES, np.count_nonzero(weights > 1e-13))]
        actions = np.array([self._policies[label] for label in labels[heavy]])
        arrays = {"actions": actions, "weights": weights[heavy], "prices": self._prices(master)}
        proof = Proof(tree.POLICIES, arrays)
        return StageEnds(tree.prove_policies(self._stage, proof), proof)

    def _branch_and_bound(self, design: Floats, record: float, slack: float) -> Iterator[None]:
        """max Σ q²/ρ over policies, best bound first. Keeps each policy that sets a record."""
        stage, inverse = self._stage, self._stage.inverse_visits(design)
        if inverse is None:
            return
        order, settled, due = count(), 0.0, 0.0
        waiting: list[tuple[float, int, int, tuple[int, ...]]] = [(-math.inf, next(order), -1, ())]
        bounded: list[tuple[int, int, Floats]] = []  # a parent, a triple and prices
        for number in count():
            inherited, _, parent, fixed = heapq.heappop(waiting)
            allowed = tree.allowed_by(stage, fixed)
            branch = yield from tree.bound_branch(stage, inverse, allowed, slack / 8)
            for price in branch.sides[branch.sides > 0]:
                actions = self._respond(branch.rewards, price, allowed)
                if (value := float(tree.column_of(stage, actions) @ inverse)) > record:
                    record = value
                    self._policies.append(actions)
            if self._certify:
                bounded.append((parent, fixed[-1] if fixed else -1, branch.prices))
            bound, enough = min(branch.bound, -inherited), record * (1 + slack)
            triples = _branching_triples(stage, allowed) if bound > enough else range(0)
            for triple in triples:
                heapq.heappush(waiting, (-bound, next(order), number, (*fixed, triple)))
            settled = max(settled, 0.0 if triples else bound)
            most = -waiting[0][0] if waiting else 0.0
            full = len(bounded) * branch.prices.size >= _MOST_PRICES
            done = most <= enough or len(waiting) >= _MOST_BRANCHES or full
            if done or number >= due:  # writing the proof takes as long as it is
                parents, fixes, prices = (np.array([own[k] for own in bounded]) for k in range(3))
                arrays = {"parents": parents[1:], "triples": fixes[1:], "prices": prices}
                proof, due = Proof(tree.TREE, arrays | {"design": design}), 1.05 * number
                self.best &= StageEnds(stage.proven(upper=max(settled, most)), above=proof)
            if done:
                return


def _branching_triples(stage: Stage, allowed: Bools) -> range:
    """The actions of the most visited open node of the earliest stage that has one."""
    network = stage.network
    policy = as_policy(network, allowed.astype(np.float64))
    mass = node_totals(network, occupancy(network, policy) * (policy < 1))
    if not mass.any():
        return range(0)
    h = np.searchsorted(network.first_node, (mass > 0).argmax(), side="right")
    node = mass[: network.first_node[h]].argmax()
    return range(network.first_triple[node], network.first_triple[node + 1])
