"""Closing a stage's bracket by branch and bound over actions, for as long as that takes.

Climbs and trees find policies, and a master finds the best design and mix for those found so far.
Each search of the tree is for one ρ, and only as fine as the bracket's present width calls for.
"""

import heapq
import math
from collections.abc import Generator, Iterator
from functools import partial
from itertools import count

import numpy as np

from phistar.solvers.mdp.budget import FREE
from phistar.solvers.mdp.dynamic import occupancy, optimal_values
from phistar.solvers.mdp.network import node_totals
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.methods.pedel.climbing import Climbing, best_responses
from phistar.solvers.measures.methods.pedel.designing import Designing
from phistar.solvers.measures.methods.pedel.master import Master
from phistar.solvers.measures.methods.pedel.mixes import BLOCK, aimed, prove_mix
from phistar.solvers.measures.methods.pedel.relaxation import levels
from phistar.solvers.measures.methods.pedel.stage import (
    MOST_POLICIES,
    Finding,
    Stage,
    evidence,
    lower_bound,
)
from phistar.solvers.measures.methods.pedel.tree import (
    POLICIES,
    TREE,
    allowed_by,
    bound_branch,
    column_of,
    prove_policies,
    visits_of,
)
from phistar.solvers.numerics.arrays import Bools, Floats, Ints
from phistar.solvers.numerics.bracket import is_closed

_MOST_BRANCHES = 200_000  # waiting in one tree
_MOST_PRICES = 2_000_000  # in the proof of one tree
_MOST_IDLE_SEARCHES = 10
_MOST_ATOMS_A_SEARCH = 200
_MOST_SEARCHES, _FINE = 3, 0.001  # before the first tree, and the progress that they must make
_PATIENCE, _PASSES = 6, 8  # rounds of climbs for that progress, and passes in a round


def close_stage(stage: Stage, tolerance: float, certify: bool) -> Iterator[dict[int, Finding]]:
    """The finding so far, by stage. A tree keeps its proof only to `certify`."""
    found = {stage.h: Finding()}
    yield found
    if stage.counted.any():
        for finding in _Search(stage, certify).close(tolerance):
            found[stage.h] &= finding or Finding()
            yield found


def _greedy(stage: Stage, rewards: Floats, price: float, allowed: Bools | bool = True) -> Ints:
    """The actions of a best response."""
    net = np.where(allowed, stage.everywhere(rewards) - price * stage.gaps, -np.inf)
    values, q = optimal_values(stage.network, net)
    best = q == values[stage.problem.mdp.triple_node[: q.size]]
    first = stage.network.first_triple[:-1]
    actions = np.minimum.reduceat(np.where(best, np.arange(q.size), q.size), first) - first
    return np.asarray(actions, np.min_scalar_type(actions.max()))


class _Search:
    """The master's rows are labelled by their policies' places in `_policies`."""

    def __init__(self, stage: Stage, certify: bool) -> None:
        self._stage, self._certify = stage, certify
        self._policies: list[Ints] = []
        self._covering = np.zeros(0)  # the occupancy of label −1
        self._random = np.random.default_rng(stage.h)

    def close(self, tolerance: float) -> Iterator[Finding | None]:
        stage, best = self._stage, Finding()
        # The default's searches come first, for much longer: they narrow a large stage the most.
        designing = Designing(stage, (yield from levels(stage, charged=True)), None)
        climbing = Climbing(stage)
        for search in range(_MOST_SEARCHES):
            before = best.width
            if search:
                climbing = Climbing(stage, climbing)
            best &= yield from designing.play(_FINE)
            proof = yield from climbing.climb(_FINE, wanted=math.inf)
            best &= Finding((yield from prove_mix(stage, proof)), evidence(proof))
            yield best
            if best.width * (1 + _FINE) > before or best.width <= 1 + max(_FINE, tolerance):
                break
        master = yield from self._master(climbing)
        idle = 0
        while master and idle < _MOST_IDLE_SEARCHES:
            known, slack = best.bracket, max(tolerance, 1 - 1 / best.width) / 4
            values: list[float] = []
            while len(values) <= _PATIENCE or values[-1] > (1 + _FINE) * values[-1 - _PATIENCE]:
                yield from self._settle(master, min(slack / 2, _FINE))
                values.append(master.value)
                best &= self._mixed(master)
                yield best
                if slack < _FINE:  # from here on the trees find what is missing
                    break
                yield from self._climb(master)
            tree = _Tree(stage, self._design(master), master.value, slack, self._certify)
            for finding in tree.search():
                best &= finding or Finding()
                yield best
            if is_closed(best.bracket.lower, best.bracket.upper, tolerance):
                return
            idle = 0 if self._offer(master, tree.found) or best.bracket != known else idle + 1

    def _master(self, climbing: Climbing) -> Generator[None, None, Master | None]:
        stage, pool = self._stage, climbing.pool
        self._covering = climbing.design.occupancy
        columns = [self._column(_greedy(stage, stage.reach * climbing.design.inverse, FREE))]
        for k, price in enumerate(pool.prices):
            rewards = aimed(climbing.base, pool.aims[k, None], pool.strengths[k, None])[0]
            columns.append(self._column(_greedy(stage, rewards, price)))
            yield
        covering = self._covering[stage.triples][stage.counted]
        return Master(np.array(columns), covering) if covering.all() and np.any(columns) else None

    def _climb(self, master: Master) -> Iterator[None]:
        """Policies are kept action by action here, so a climb may reward every triple."""
        stage, random, pool = self._stage, self._random, master.columns
        inverse, visits = np.zeros(stage.size), np.zeros((BLOCK, stage.size))
        inverse[stage.counted] = 1 / master.design
        chosen = random.choice(len(pool.values), BLOCK, p=pool.weights / pool.weights.sum())
        visits[:, stage.counted] = np.sqrt(pool.values[chosen])
        # Half may change their last actions freely, and half may move to other nodes. Some of each
        # are pressed to one triple.
        node = stage.problem.mdp.triple_node[stage.triples]
        by_node = np.add.reduceat(visits[::2], np.unique(node, return_index=True)[1], axis=1)
        visits[::2] = by_node[:, node - node[0]] + 1e-3 * stage.reach
        visits[1::2] += stage.reach * 0.01 ** random.random((BLOCK // 2, 1))
        worth = np.square(stage.reach) * inverse
        pressed = random.choice(stage.size, BLOCK // 2, p=worth / worth.sum())
        visits[np.arange(BLOCK // 2), pressed] += 10 * stage.reach[pressed]
        noise = random.lognormal(0, 0.7 * random.random((BLOCK, 1)), visits.shape)
        rewards = visits * inverse * noise
        first = np.full(BLOCK, 0.3 * master.value / stage.budget)
        prices, columns = yield from best_responses(
            stage, inverse, master.value, rewards, first, _PASSES
        )
        better = np.flatnonzero(columns @ inverse > master.value)
        self._offer(master, [_greedy(stage, rewards[k], prices[k]) for k in better])

    def _offer(self, master: Master, policies: list[Ints]) -> bool:
        first = len(self._policies)
        offered = np.reshape([self._column(found) for found in policies], (-1, master.mix.size))
        return master.add_columns(offered, first)

    def _column(self, actions: Ints) -> Floats:
        self._policies.append(actions)
        return np.asarray(column_of(self._stage, actions)[self._stage.counted])

    def _prices(self, master: Master) -> Floats:
        prices = np.zeros(self._stage.size)
        prices[self._stage.counted] = master.prices
        return prices

    def _settle(self, master: Master, slack: float) -> Iterator[None]:
        """The master takes in the occupancies that its columns call for."""
        stage = self._stage
        for _ in range(_MOST_ATOMS_A_SEARCH):
            yield from master.solve(slack / 4)
            actions = _greedy(stage, self._prices(master), 0.0)
            atom = visits_of(stage, actions)[stage.triples][stage.counted]
            if lower_bound(master.mix, master.prices, atom.dot) >= (1 - slack) * master.value:
                return
            master.add_atoms(atom[None, :], len(self._policies))
            self._policies.append(actions)

    def _mixed(self, master: Master) -> Finding:
        labels, weights = master.columns.by_label()
        heavy = np.argsort(-weights)[: min(MOST_POLICIES, np.count_nonzero(weights > 1e-13))]
        actions = np.array([self._policies[label] for label in labels[heavy]])
        arrays = {"actions": actions, "weights": weights[heavy], "prices": self._prices(master)}
        proof = Proof(POLICIES, arrays)
        return Finding(prove_policies(self._stage, proof), evidence(proof))

    def _design(self, master: Master) -> Floats:
        """Its occupancy, whose shares at each node are a policy that has it."""
        design = np.zeros(self._covering.size)
        for label, weight in zip(*master.atoms.by_label(), strict=True):
            own = self._covering if label < 0 else visits_of(self._stage, self._policies[label])
            design += weight * own
        return design


class _Tree:
    """max over policies of Σ q²/ρ for a design's ρ, to a relative `slack`."""

    def __init__(
        self, stage: Stage, design: Floats, best: float, slack: float, certify: bool
    ) -> None:
        self._stage, self._design, self._best, self._slack = stage, design, best, slack
        self._bounded: list[tuple[int, int, Floats]] | None = [] if certify else None
        self.found: list[Ints] = []  # each policy that was the best when found

    def search(self) -> Iterator[Finding | None]:
        """The most promising branch goes first."""
        stage, inverse = self._stage, self._stage.inverse_visits(self._design)
        if inverse is None:
            return
        order, settled = count(), 0.0
        waiting: list[tuple[float, int, int, tuple[int, ...]]] = [(-math.inf, next(order), -1, ())]
        for number in count():
            inherited, _, parent, fixed = heapq.heappop(waiting)
            allowed = allowed_by(stage, fixed)
            branch = yield from bound_branch(stage, inverse, allowed, self._slack / 8)
            for price in branch.sides[branch.sides > 0]:
                actions = _greedy(stage, branch.rewards, price, allowed)
                if (value := float(column_of(stage, actions) @ inverse)) > self._best:
                    self._best = value
                    self.found.append(actions)
            if self._bounded is not None:
                self._bounded.append((parent, fixed[-1] if fixed else -1, branch.prices))
            bound, enough = min(branch.bound, -inherited), self._best * (1 + self._slack)
            branches = self._branches(allowed) if bound > enough else []
            for triple in branches:
                heapq.heappush(waiting, (-bound, next(order), number, (*fixed, triple)))
            settled = max(settled, 0.0 if branches else bound)
            most = -waiting[0][0] if waiting else 0.0
            proof = partial(self._proof, number + 1)
            yield Finding(stage.proven(upper=max(settled, most)), above=proof)
            full = len(self._bounded or ()) * branch.prices.size >= _MOST_PRICES
            if most <= enough or len(waiting) >= _MOST_BRANCHES or full:
                return

    def _proof(self, branches: int) -> Proof:
        bounded = (self._bounded or [])[:branches]
        parents, triples, prices = (np.array([branch[k] for branch in bounded]) for k in range(3))
        arrays = {"parents": parents[1:], "triples": triples[1:], "prices": prices}
        return Proof(TREE, arrays | {"design": self._design})

    def _branches(self, allowed: Bools) -> list[int]:
        """The actions of the most visited open node of the earliest stage that has one."""
        network = self._stage.network
        policy = as_policy(network, allowed.astype(np.float64))
        mass = node_totals(network, occupancy(network, policy) * (policy < 1))
        if not mass.any():
            return []
        h = np.searchsorted(network.first_node, (mass > 0).argmax(), side="right")
        node = mass[: network.first_node[h]].argmax()
        return list(range(network.first_triple[node], network.first_triple[node + 1]))
