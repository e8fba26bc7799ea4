"""One stage's design problem, and the passes that prove its bounds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.budget import Responses, narrow_within_budget, respond
from phistar.solvers.mdp.dynamic import optimal_values, start_value
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network, up_to_stage
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.machine import ROUNDOFF

# Triples with a smaller q are left out, as their squares would near underflow. A share 1e-16 of
# the episodes, spent on reaching each of n triples, keeps their part below n²·1e-44.
FAINT = 1e-60
_LEFT_OUT = 1e-44
MOST_POLICIES = 10_000  # that are enumerated


class Search(NamedTuple):
    """For each linear reward: a bound on what any q^π earns, and the policies on either side."""

    upper: Floats
    policies: Floats  # q^π: for each reward one under the budget, then for each one over it
    mixes: Floats  # the mix of the two that spends the budget


@dataclass(frozen=True, eq=False)
class Stage:
    mdp: MDP
    gaps: Floats
    budget: float  # ε'
    h: int

    @cached_property
    def triples(self) -> slice:
        return slice(*self.mdp.first_triple_of_stage[self.h : self.h + 2].tolist())

    @property
    def size(self) -> int:
        return int(self.triples.stop - self.triples.start)

    @cached_property
    def network(self) -> Network:
        return up_to_stage(self.mdp.network, self.h)

    @property
    def rounding(self) -> float:
        return 8 * (self.mdp.rounding + ROUNDOFF * self.size) + ROUNDOFF * MOST_POLICIES

    def proven(self, lower: float, upper: float) -> Bracket:
        """A computed bracket, widened for rounding and for the faint triples."""
        return Bracket(lower, upper + _LEFT_OUT * self.size**2).widened(self.rounding)

    def discounted(self, visits: Floats, gaps: Floats) -> Floats:
        """q^π, from rows of visits and their policies' gaps."""
        return np.asarray(visits * (self.budget / np.maximum(gaps, self.budget))[..., None])

    def best_value(self, rewards: Floats) -> float:
        """V* for rewards on this stage alone."""
        everywhere = np.zeros(self.triples.stop)
        everywhere[self.triples] = rewards
        return start_value(self.network, optimal_values(self.network, everywhere)[0])

    def respond(self, rewards: Floats, prices: Floats, cost: Floats | None = None) -> Responses:
        first = np.full(prices.size, self.triples.start)
        cost = self.gaps if cost is None else cost
        return respond(self.network, cost, first, rewards, prices, with_visits=True)

    def search(
        self, rewards: Floats, tolerance: float, cost: Floats | None = None
    ) -> Iterator[Search | None]:
        """None after each pass, then the result. `cost` may forbid triples."""
        count = len(rewards)
        visits, costs = np.zeros((2, count, self.size)), np.zeros((2, count))

        def best(which: Ints, prices: Floats) -> Responses:
            found = self.respond(rewards[which], prices, cost)
            side = (found.cost > self.budget).astype(np.int64)
            visits[side, which], costs[side, which] = found.visits, found.cost
            return found

        upper = np.zeros(count)
        for ends in narrow_within_budget(
            best, upper * 0, self.budget, tolerance, self.mdp.rounding
        ):
            upper = ends[1]
            yield None
        spare, extra = self.budget - costs[0], costs[1] - costs[0]
        share = np.divide(spare, extra, where=extra > 0, out=np.zeros(count))[:, None]
        policies = self.discounted(visits, costs).reshape(2 * count, self.size)
        yield Search(upper, policies, (1 - share) * visits[0] + share * visits[1])


def lower_bound(mix: Floats, design: Floats, best_value: Callable[[Floats], float]) -> float:
    """From a mix of policies' columns, and a positive ρ that is nearly the best for it."""
    paid = mix / design
    total, most = float(paid.sum()), best_value(paid / design)
    return total * (total / most) if total > FAINT**2 and most > 0 else 0.0
