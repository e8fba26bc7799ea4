"""The factor of log(1/δ) that identification needs as δ → 0, and what proves its ends.

With ‖u‖² = Σ γ^2h·u²/ρ and policies deterministic, it is 2σ² times

    min over π̂ with Δ(π̂) < ε of  min_ρ max_π ‖p^π − p^π̂‖²/(Δ(π) − Δ(π̂) + ε)²

(Al-Marjani, Tirinzoni and Kaufmann, arXiv 2311.05638). By the triangle inequality, each π̂'s game
is worth at least the one over pairs, ‖p^π − p^π'‖²/(Δ(π) + Δ(π') + 2ε)², which needs no list.

A *column* is the m of one such term Σ m/ρ. For a mix m of columns and any ρ > 0, a game is worth at
least (Σ m/ρ)²/V*(m/ρ²). Columns are in units of 1/ε².
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phistar.solvers.mdp.dynamic import occupancy, optimal_values, start_value
from phistar.solvers.mdp.gaps import Gaps
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted, of_kind
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.bracket import EQUAL_WITHIN, Bracket
from phistar.solvers.numerics.machine import ROUNDOFF

MOST_POLICIES = 10_000
_MOST_ENTRIES = 5_000_000  # policies times triples
_FAINT = 1e-60  # visits and columns below it are left out, as their squares could underflow


@dataclass(frozen=True, eq=False)
class Contest:
    gaps: Gaps
    epsilon: float  # in the gaps' units

    @property
    def mdp(self) -> MDP:
        return self.gaps.mdp

    @cached_property
    def rounding(self) -> float:
        return 2 * self.mdp.rounding + ROUNDOFF * (self.mdp.live_triples + self.mdp.horizon + 8)

    @cached_property
    def weights(self) -> Floats:
        return self.mdp.stage_weights[self.mdp.triple_stage]

    def visits(self, actions: Ints) -> Floats:
        """Of the policy that takes, at each node, the action of this rank."""
        policy = np.zeros(self.mdp.live_triples)
        policy[self.mdp.network.first_triple[:-1] + actions] = 1
        return occupancy(self.mdp.network, policy)

    @cached_property
    def listed(self) -> Floats | None:
        """The visits of every distinct policy, if they are few enough."""
        network = self.mdp.network
        options = np.diff(network.first_triple)
        most = min(MOST_POLICIES, _MOST_ENTRIES // self.mdp.live_triples)
        actions = np.zeros((1, options.size), np.int64)
        for first, stop in zip(network.first_node, network.first_node[1:], strict=False):
            nodes = first + np.flatnonzero(options[first:stop] > 1)
            if not nodes.size:
                continue
            reached = np.array(
                [self.visits(row)[network.first_triple[nodes]] > 0 for row in actions]
            )
            parent = np.arange(len(actions))
            for column, node in enumerate(nodes):
                copies = np.where(reached[parent, column], options[node], 1).astype(np.int64)
                if copies.sum() > most:
                    return None
                parent, actions = np.repeat(parent, copies), np.repeat(actions, copies, axis=0)
                actions[:, node] = np.arange(parent.size) - np.repeat(
                    np.cumsum(copies) - copies, copies
                )
        visits = np.array([self.visits(row) for row in actions])
        rarest = min(visits[visits > 0].min(), network.probability.min(initial=1.0))
        return visits if rarest * self.weights.min() > _FAINT else None

    @cached_property
    def recommendable(self) -> Ints:
        """The listed policies with a gap below ε, the best first."""
        assert self.listed is not None
        gaps = self.listed @ self.gaps.scaled
        return np.argsort(gaps, kind="stable")[
            : np.count_nonzero(gaps < self.epsilon * (1 - EQUAL_WITHIN))
        ]

    def columns(self, visits: Floats, other: Floats, sign: int, end: int) -> Floats:
        """`sign` is −1 against a recommendation, and 1 for a pair. `end` is −1 to round down, and 1
        to round up."""
        gaps, both = self.gaps, visits + other
        apart = np.abs(visits - other) + end * self.rounding * both
        error = both @ (gaps.error + self.rounding * gaps.scaled) + 4 * ROUNDOFF * self.epsilon
        margin = (
            (visits + sign * other) @ gaps.scaled + self.epsilon * (1.5 + sign / 2) - end * error
        )
        with np.errstate(all="ignore"):
            roots = (
                np.maximum(apart, 0)
                * self.weights
                * (self.epsilon / np.maximum(margin, 0))[..., None]
            )
        roots = np.where(both > 0, roots, 0.0)
        return np.square(np.where(roots > _FAINT, roots, _FAINT * (end > 0) * (both > 0)))

    def pair_column(self, actions: Ints) -> Floats:
        return self.columns(self.visits(actions[0]), self.visits(actions[1]), 1, -1)

    def worth_at_least(self, mix: Floats, design: Floats) -> float:
        paid = mix / np.maximum(design, _FAINT**1.5)
        prices = paid / np.maximum(design, _FAINT**1.5)
        most = start_value(self.mdp.network, optimal_values(self.mdp.network, prices)[0]) + 1e-300
        worth = float(paid.sum()) * (float(paid.sum()) / most)
        return (
            worth * (1 - 8 * self.rounding - 4 * ROUNDOFF * MOST_POLICIES)
            if 1e-290 < worth < math.inf
            else 0.0
        )

    def worth_at_most(self, recommended: int, policy: Floats) -> float:
        assert self.listed is not None
        columns = self.columns(
            np.delete(self.listed, recommended, 0), self.listed[recommended], -1, 1
        )
        design = occupancy(self.mdp.network, as_policy(self.mdp.network, policy))
        if not (design > 1e-200).all():
            return math.inf
        return float((columns @ (1 / design)).max(initial=0.0)) * (1 + 8 * self.rounding)


def proved_bracket(contest: Contest, proofs: Sequence[Proof]) -> Bracket:
    """In units of 2σ²/ε²."""
    triples = contest.mdp.live_triples
    lower = max((_by_pairs(contest, proof) for proof in of_kind(proofs, "pairs")), default=0.0)
    rivals, designs = of_kind(proofs, "rivals"), of_kind(proofs, "design")
    if not (rivals or designs):
        return Bracket(lower, math.inf)
    if (listed := contest.listed) is None:
        raise Refuted("Its proof needs a list of the policies, and they are too many.")
    each, upper = dict.fromkeys(contest.recommendable.tolist(), lower), math.inf
    for proof in (*rivals, *designs):
        recommended = int(proof.indices("recommended", below=len(listed)))
        if recommended not in each:
            raise Refuted("Its proof recommends a policy that is not ε-optimal.")
        if proof.kind == "design":
            upper = min(upper, contest.worth_at_most(recommended, proof.numbers("policy", triples)))
        else:
            others = listed[proof.indices("policies", None, below=len(listed))]
            worth = _mixed(contest, contest.columns(others, listed[recommended], -1, -1), proof)
            each[recommended] = max(each[recommended], worth)
    return Bracket(min(each.values()), upper)


def _by_pairs(contest: Contest, proof: Proof) -> float:
    options = np.diff(contest.mdp.network.first_triple)
    actions = proof.indices("actions", None, 2, options.size, below=contest.mdp.actions)
    if (actions >= options).any():
        raise Refuted("A policy of its proof takes an action that is not available.")
    columns = [contest.pair_column(pair) for pair in actions]
    return _mixed(contest, np.reshape(columns, (len(actions), contest.mdp.live_triples)), proof)


def _mixed(contest: Contest, columns: Floats, proof: Proof) -> float:
    weights = proof.numbers("weights", len(columns), most=1)
    if not 0.5 < weights.sum() < 2 or len(columns) > MOST_POLICIES:
        raise Refuted("The weights of its proof are no mix.")
    design = proof.numbers("design", contest.mdp.live_triples, most=2)
    return contest.worth_at_least(weights / weights.sum() @ columns, design)
