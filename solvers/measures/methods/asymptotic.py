"""The factor of log(1/δ) that identification needs as δ → 0, and what proves its ends.

With ‖u‖² = Σ γ^2h·u²/ρ and policies deterministic, it is 2σ² times

    min over π̂ with Δ(π̂) < ε of  min_ρ max_π ‖p^π − p^π̂‖²/(Δ(π) − Δ(π̂) + ε)²

(Al-Marjani, Tirinzoni and Kaufmann, arXiv 2311.05638). By the triangle inequality, each π̂'s game
is worth at least the one over pairs, ‖p^π − p^π'‖²/(Δ(π) + Δ(π') + 2ε)², which needs no list.

Each game is a design problem, whose columns are in units of 1/ε².
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phistar.solvers.flow.design import dual_bound
from phistar.solvers.mdp.dynamic import occupancy, optimal_values, start_value
from phistar.solvers.mdp.gaps import Gaps
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted, of_kind
from phistar.solvers.measures.methods.deterministic import (
    MOST_POLICIES,
    listed_stages,
    read_actions,
    traced_back,
    visits_of,
)
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.machine import ROUNDOFF

_MOST_ENTRIES = 5_000_000  # policies times triples
_FAINT = 1e-60  # visits and columns below it are left out, as their squares could underflow


@dataclass(frozen=True, eq=False)
class AllocationGame:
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

    @cached_property
    def listed(self) -> Floats | None:
        """The visits of every distinct policy, if they are few enough and none is faint."""
        mdp, stages = self.mdp, []
        for parent, own in listed_stages(mdp, MOST_POLICIES, _MOST_ENTRIES):
            if parent.size * mdp.live_triples > _MOST_ENTRIES:
                return None
            stages.append((parent, own))
        if len(stages) < mdp.stage_starts.size:
            return None
        visits = np.hstack(traced_back(stages))
        rarest = min(visits[visits > 0].min(), mdp.network.probability.min(initial=1.0))
        return visits if rarest * self.weights.min() > _FAINT else None

    @cached_property
    def candidates(self) -> Ints:
        """The listed policies whose gap may be below ε/2, the best first.

        By the triangle inequality, no other π̂'s game is worth less than an optimal one's.
        """
        assert self.listed is not None
        gaps = self.listed @ self.gaps.scaled
        order = np.argsort(gaps, kind="stable")
        return order[(gaps - self.listed @ self._errors <= self.epsilon / 2)[order]]

    @cached_property
    def _errors(self) -> Floats:
        return self.gaps.error + self.rounding * self.gaps.scaled

    def columns(self, visits: Floats, other: Floats, sign: int, end: int) -> Floats:
        """`sign` is −1 against a recommendation, and 1 for a pair. `end` is −1 to round down, and 1
        to round up. A margin that may be 0 or less gives an infinite column."""
        both, gaps = visits + other, (visits + sign * other) @ self.gaps.scaled
        apart = np.maximum(np.abs(visits - other) + end * self.rounding * both, 0)
        error = both @ self._errors + 4 * ROUNDOFF * self.epsilon
        margin = np.maximum(gaps + self.epsilon * (1.5 + sign / 2) - end * error, 0)
        with np.errstate(all="ignore"):
            roots = apart * self.weights * (self.epsilon / margin)[..., None]
        return np.square(np.where(roots > _FAINT, roots, _FAINT * (end > 0) * (both > 0)))

    def pair_column(self, actions: Ints) -> Floats:
        one, other = (visits_of(self.mdp.network, own) for own in actions)
        return self.columns(one, other, 1, -1)

    def worth_at_least(self, mix: Floats, design: Floats) -> float:
        network, prices = self.mdp.network, mix / np.square(np.maximum(design, _FAINT**1.5))
        worth = dual_bound(
            mix, prices, lambda x: start_value(network, optimal_values(network, x)[0])
        )
        return worth * (1 - 8 * self.rounding - 4 * ROUNDOFF * MOST_POLICIES)

    def worth_at_most(self, recommended: int, policy: Floats) -> float:
        """Infinite unless the recommendation's gap is surely below ε."""
        assert self.listed is not None
        others = np.delete(self.listed, recommended, 0)
        columns = self.columns(others, self.listed[recommended], -1, 1)
        design = occupancy(self.mdp.network, as_policy(self.mdp.network, policy))
        if not (design > 1e-200).all():
            return math.inf
        return float((columns @ (1 / design)).max(initial=0.0)) * (1 + 8 * self.rounding)


def proved_bracket(game: AllocationGame, proofs: Sequence[Proof]) -> Bracket:
    """In units of 2σ²/ε²."""
    lower = max((_by_pairs(game, p) for p in of_kind(proofs, "pairs")), default=0.0)
    upper = math.inf
    rivals, designs = of_kind(proofs, "rivals"), of_kind(proofs, "design")
    if not (rivals or designs):
        return Bracket(lower, upper)
    if (listed := game.listed) is None:
        raise Refuted("Its proof needs a list of the policies, and they are too many.")
    each = dict.fromkeys(game.candidates.tolist(), lower)
    for proof in (*rivals, *designs):
        if (chosen := int(proof.indices("candidate", below=len(listed)))) not in each:
            raise Refuted("Its proof recommends a policy whose gap is above ε/2.")
        if proof.kind == "design":
            policy = proof.numbers("policy", game.mdp.live_triples)
            upper = min(upper, game.worth_at_most(chosen, policy))
        else:
            others = listed[proof.indices("policies", None, below=len(listed))]
            worth = _mixed(game, game.columns(others, listed[chosen], -1, -1), proof)
            each[chosen] = max(each[chosen], worth)
    return Bracket(min(each.values()), upper)


def _by_pairs(game: AllocationGame, proof: Proof) -> float:
    columns = [game.pair_column(pair) for pair in read_actions(game.mdp.network, proof, None, 2)]
    return _mixed(game, np.reshape(columns, (-1, game.mdp.live_triples)), proof)


def _mixed(game: AllocationGame, columns: Floats, proof: Proof) -> float:
    weights = proof.numbers("weights", len(columns), most=1)
    if not 0.5 < weights.sum() < 2 or len(columns) > MOST_POLICIES:
        raise Refuted("The weights of its proof are no mix.")
    design = proof.numbers("design", game.mdp.live_triples, most=2)
    return game.worth_at_least(weights / weights.sum() @ columns, design)
