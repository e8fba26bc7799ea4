"""Proofs that are exact in the limit: a mix of policies given action by action, and a tree.

Fixing actions lowers U, and with it the bound max Σ U·q/ρ, which is exact once one policy is left.
A branch of the tree is its parent's fixed triples and one more. Its proof is a price for each U,
and one for that maximum.
"""

from collections import defaultdict
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.design import dual_bound
from phistar.solvers.mdp.budget import DEAREST, Budgeted
from phistar.solvers.mdp.responses import Responses, respond
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted
from phistar.solvers.measures.methods.deterministic import read_actions, visits_of
from phistar.solvers.measures.methods.pedel.stage import Stage, mixing_weights
from phistar.solvers.numerics.arrays import Bools, Floats, Ints
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket

POLICIES, TREE = "policies", "tree"


def column_of(stage: Stage, actions: Ints) -> Floats:
    visits = visits_of(stage.network, actions)
    return np.square(stage.discounted(visits[stage.triples], np.asarray(visits @ stage.gaps)))


def prove_policies(stage: Stage, proof: Proof) -> Bracket:
    actions = read_actions(stage.network, proof, None)
    weights, mix = mixing_weights(proof, "weights", len(actions)), np.zeros(stage.size)
    for weight, policy in zip(weights, actions, strict=True):
        mix += weight * column_of(stage, policy)
    return stage.proven(dual_bound(mix, proof.numbers("prices", stage.size), stage.best_value))


def allowed_by(stage: Stage, fixed: tuple[int, ...]) -> Bools:
    node = stage.problem.mdp.triple_node[: stage.triples.stop]
    allowed = ~np.isin(node, node[list(fixed)])
    allowed[list(fixed)] = True
    return allowed


class Branch(NamedTuple):
    bound: float
    prices: Floats  # by triple that counts, and one more
    rewards: Floats  # U/ρ
    sides: Floats  # the prices of the policies on either side of the budget; 0 for none


def bound_branch(
    stage: Stage, inverse: Floats, allowed: Bools, tolerance: float, prices: Floats | None = None
) -> Generator[None, None, Branch]:
    """At these prices, or else at those that a search finds. Pauses after each pass."""
    cost = np.where(allowed, stage.gaps, np.inf)

    def most(first: Ints, rewards: Floats, part: slice) -> Generator[None, None, Budgeted]:
        def best(which: Ints, at: Floats) -> Responses:
            return respond(stage.network, cost, first[which], rewards[which], at)

        found = Budgeted(best, np.zeros(first.size), stage.budget, stage.problem.mdp.rounding)
        yield from found.narrow(tolerance) if prices is None else found.replay(prices[None, part])
        return found

    triples = stage.triples.start + np.flatnonzero(stage.counted)
    reach = yield from most(triples, np.ones((triples.size, 1)), slice(-1))
    rewards = inverse.copy()
    rewards[stage.counted] *= np.minimum(reach.upper, 1.0)
    value = yield from most(np.array([stage.triples.start]), rewards[None, :], slice(-1, None))
    used = np.append(reach.upper_prices, value.upper_prices)
    return Branch(float(value.upper[0]), used, rewards, value.prices[:, 0])


def prove_tree(stage: Stage, proof: Proof) -> Generator[None, None, Bracket]:
    """Branch 0 is the root. Branch k + 1 fixes `triples[k]` below the earlier `parents[k]`."""
    inverse = stage.inverse_visits(proof.numbers("design", stage.triples.stop))
    triples = proof.indices("triples", None, below=stage.triples.stop).tolist()
    parents = proof.indices("parents", len(triples), below=len(triples)).tolist()
    prices = proof.numbers("prices", len(triples) + 1, stage.counted.sum() + 1, most=DEAREST)
    if inverse is None:
        return UNKNOWN
    node_of, options = stage.problem.mdp.triple_node, np.diff(stage.network.first_triple)
    fixed: list[tuple[int, ...]] = [()]
    for parent, triple in zip(parents, triples, strict=True):
        if parent >= len(fixed) or node_of[triple] in node_of[list(fixed[parent])]:
            raise Refuted("In its tree proof, a branch has no parent, or fixes a node again.")
        fixed.append((*fixed[parent], triple))

    # By branch and node, the bounds of its children. They count if no action is missing.
    splits: dict[int, dict[int, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for k in reversed(range(len(fixed))):
        own = yield from bound_branch(stage, inverse, allowed_by(stage, fixed[k]), 0.0, prices[k])
        whole = (found for node, found in splits.pop(k, {}).items() if len(found) == options[node])
        bound = min([own.bound, *(max(found.values()) for found in whole)])
        if k:
            splits[parents[k - 1]][node_of[triples[k - 1]]][triples[k - 1]] = bound
    return stage.proven(upper=bound)
