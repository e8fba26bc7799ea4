"""One stage's design problem, and what has been found of it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.design import LEAST_VISITS
from phistar.solvers.mdp.dynamic import occupancy, optimal_values, start_value
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network, up_to_stage
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.mdp.responses import Responses, respond
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.methods.deterministic import MOST_POLICIES
from phistar.solvers.numerics.arrays import Bools, Floats
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket
from phistar.solvers.numerics.machine import ROUNDOFF

# Triples with a smaller q are left out, as their squares would near underflow. A share 1e-16 of
# the episodes, spent on reaching each of n triples, keeps their part below n²·1e-44.
FAINT = 1e-60
_LEFT_OUT = 1e-44


class StageEnds(NamedTuple):
    """A stage's bracket, and the proof of each end. Stages may share one."""

    bracket: Bracket = UNKNOWN
    below: Proof | None = None
    above: Proof | None = None

    def __and__(self, other: "StageEnds") -> "StageEnds":
        below = other.below if other.bracket.lower > self.bracket.lower else self.below
        above = other.above if other.bracket.upper < self.bracket.upper else self.above
        return StageEnds(self.bracket & other.bracket, below, above)

    @property
    def width(self) -> float:
        return self.bracket.upper / self.bracket.lower if self.bracket.lower else math.inf


@dataclass(frozen=True, eq=False)
class DesignProblem:
    mdp: MDP
    gaps: Floats
    budget: float  # ε'
    # By triple; enumeration needs neither.
    reach: Floats = field(default_factory=lambda: np.zeros(0))  # U
    attained: Floats = field(default_factory=lambda: np.zeros(0))  # at most one policy's q


@dataclass(frozen=True, eq=False)
class Stage:
    problem: DesignProblem
    h: int

    @cached_property
    def triples(self) -> slice:
        return slice(*self.problem.mdp.first_triple_of_stage[self.h : self.h + 2].tolist())

    @property
    def size(self) -> int:
        return int(self.triples.stop - self.triples.start)

    @cached_property
    def network(self) -> Network:
        return up_to_stage(self.problem.mdp.network, self.h)

    @property
    def gaps(self) -> Floats:
        """Of all triples up to the stage."""
        return self.problem.gaps[: self.triples.stop]

    @property
    def budget(self) -> float:
        return self.problem.budget

    @cached_property
    def counted(self) -> Bools:
        return self.problem.reach[self.triples] > FAINT

    @cached_property
    def reach(self) -> Floats:
        return self.problem.reach[self.triples] * self.counted

    @property
    def rounding(self) -> float:
        return 8 * (self.problem.mdp.rounding + ROUNDOFF * self.size) + ROUNDOFF * MOST_POLICIES

    def origin(self, proof: Proof) -> "Stage":
        """The stage that a shared proof was made for."""
        count = self.problem.mdp.stage_starts.size
        return Stage(self.problem, int(proof.indices("stage", below=count)))

    def proven(self, lower: float = 0.0, upper: float = math.inf) -> Bracket:
        """A computed bracket, widened for rounding and for the faint triples."""
        return Bracket(lower, upper + _LEFT_OUT * self.size**2).widened(self.rounding)

    def discounted(self, visits: Floats, gaps: Floats) -> Floats:
        """q^π, from rows of visits and their policies' gaps."""
        return np.asarray(visits * (self.budget / np.maximum(gaps, self.budget))[..., None])

    def padded(self, rewards: Floats) -> Floats:
        """Rewards on this stage alone, by triple up to it."""
        return np.concatenate((np.zeros(self.triples.start), rewards))

    def best_value(self, rewards: Floats) -> float:
        return start_value(self.network, optimal_values(self.network, self.padded(rewards))[0])

    def inverse_visits(self, weights: Floats) -> Floats | None:
        """1/ρ of a policy on the triples that count, or None if it all but misses one."""
        visits = occupancy(self.network, as_policy(self.network, weights))[self.triples]
        if visits.min(where=self.counted, initial=1.0) < LEAST_VISITS:
            return None
        return np.asarray(self.counted / np.maximum(visits, LEAST_VISITS))

    def respond(self, rewards: Floats, prices: Floats, *, with_visits: bool = False) -> Responses:
        first = np.full(prices.size, self.triples.start)
        return respond(self.network, self.gaps, first, rewards, prices, with_visits=with_visits)

    def columns(self, rewards: Floats, prices: Floats) -> tuple[Floats, Floats]:
        """(q^π)² and Δ(π) of the best response to each row of rewards."""
        _, gaps, visits = self.respond(rewards, prices, with_visits=True)
        visits = self.discounted(visits, gaps)
        return np.square(visits, out=visits), gaps

    def shifted(self, other: "Stage", values: Floats, missing: Floats | float) -> Floats:
        """Values on the last triples up to another stage, moved to as many steps before this.

        The other triples up to this stage get `missing`.
        """
        mdp, shifted = self.problem.mdp, np.full(self.triples.stop, missing)
        first = max(mdp.triple_stage[other.triples.stop - values.size] + self.h - other.h, 0)
        own = shifted[mdp.first_triple_of_stage[first] :]
        own[:] = self._moved(other, values, own)
        return shifted

    def inherited(self, other: "Stage", values: Floats) -> Floats:
        """Rows of values on another stage's triples, for the same states and actions in this."""
        return self._moved(other, values, np.zeros(self.size))

    def _moved(self, other: "Stage", values: Floats, missing: Floats) -> Floats:
        """Both arrays end with their stages."""
        mdp, count = self.problem.mdp, values.shape[-1]
        known = mdp.triple_cell[: other.triples.stop][-count:]
        sought = mdp.triple_cell[: self.triples.stop][-missing.size :]
        sought = sought + (other.h - self.h) * mdp.states * mdp.actions
        # Most triples have the same place from the end, and need no search.
        at = np.arange(count - sought.size, count).clip(min=0)
        other_place = np.flatnonzero(known[at] != sought)
        at[other_place] = known.searchsorted(sought[other_place]).clip(max=count - 1)
        return np.where(known[at] == sought, values[..., at], missing)


def mixing_weights(proof: Proof, name: str, count: int) -> Floats:
    """As shares of their sum; all 0 if there is none."""
    weights = proof.numbers(name, count, most=1e100)
    return weights / max(weights.sum(), 1e-100)
