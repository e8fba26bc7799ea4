"""MDPs with one constraint: the most that a policy earns at one stage, if its gap is at most ε.

For any price ν ≥ 0, that is at most ν·ε + max_π [gain − ν·cost], which is one backward pass. A mix
of two policies, one under the budget and one over, bounds it from below. So two prices prove both
ends. With ν set to the slope between the two policies, the ends meet in about ten passes.

This is Lagrangian duality for a constrained MDP (Altman, Constrained Markov Decision Processes,
1999), with Kelley's cutting planes for the one multiplier.
"""

from collections.abc import Callable, Iterator

import numpy as np

from phistar.solvers.mdp.responses import Responses
from phistar.solvers.numerics.arrays import Floats, Ints

FREE = 1e-200  # a price that only breaks ties
DEAREST = 1e250

Responder = Callable[[Ints, Floats], Responses]  # for some of the problems, at these prices


class Budgeted:
    """For each problem, the largest gain with cost + toll·gain ≤ budget.

    Any share of the episodes may opt out, with no gain and no cost: those play optimally.
    """

    def __init__(self, best: Responder, toll: Floats, budget: float, rounding: float) -> None:
        self._best, self._toll, self._budget = best, toll, budget
        self._up, self._down = 1 + 4 * rounding, 1 - 4 * rounding
        # Of the policy under the budget, and of the one over it. A price of 0 is for none yet.
        self.prices, self._gains, self._costs = np.zeros((3, 2, toll.size))

    @property
    def upper(self) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            tolled = self._up * self._budget / self._toll
        return np.asarray(np.minimum(self._duals.min(axis=0), tolled))

    @property
    def upper_prices(self) -> Floats:
        """The one price for each problem that proves `upper`."""
        return np.asarray(np.choose(self._duals.argmin(axis=0), self.prices))

    @property
    def lower(self) -> Floats:
        (under, over), (cheap, dear) = self._gains, self._spent
        spare = self._budget - cheap
        share = spare / np.maximum(dear - cheap, spare + FREE**1.5)
        return np.asarray(self._down * (under + share * np.maximum(over - under, 0.0)))

    @property
    def attained(self) -> Floats:
        """At most gain·min(1, budget/cost) of one deterministic policy."""
        discount = self._budget / np.maximum(self._spent, self._budget)
        return np.asarray(self._down * (self._gains * discount).max(axis=0))

    @property
    def _duals(self) -> Floats:
        up, prices = self._up, self.prices
        with np.errstate(over="ignore"):
            surplus = np.maximum(up * self._gains - self._down * prices * self._costs, 0.0)
            duals = up * (surplus + up * prices * self._budget) / (1 + prices * self._toll)
        return np.where(prices > 0, duals, np.inf)

    @property
    def _spent(self) -> Floats:
        return self._up * (self._costs + self._toll * self._gains)

    def replay(self, prices: Floats) -> Iterator[None]:
        """Arrive where a search that ended with these `prices` did, pausing after each pass."""
        for side in prices[prices.any(axis=1)]:
            tried = np.flatnonzero(side)
            self._try(tried, side[tried])
            yield

    def narrow(self, tolerance: float) -> Iterator[None]:
        """Pauses after each pass."""
        open_ = np.arange(self._toll.size)
        price = np.full(open_.size, FREE)
        while open_.size:
            before = self._up * self._gains[0, open_] - price * self._costs[0, open_]
            better = self._try(open_, price) > before
            yield
            (rise,), (run,) = np.diff((self._gains[:, open_], self._costs[:, open_]), axis=1)
            going = better & (rise > 0) & (run > 0)
            going &= (self.lower < (1 - tolerance) * self.upper)[open_]
            rise, run, open_ = rise[going], run[going], open_[going]
            # A little above the slope, the cheaper policy wins, and its rounding is the smaller.
            price = (1 + tolerance / 4) * rise / np.maximum(run, 2 * rise / DEAREST)

    def _try(self, which: Ints, prices: Floats) -> Floats:
        """Returns the responses' gain − price·cost."""
        gain, cost, _ = self._best(which, prices)
        over = (self._up * (cost + self._toll[which] * gain) > self._budget).astype(np.int64)
        at = over, which
        self.prices[at], self._gains[at], self._costs[at] = prices, gain, cost
        return gain - prices * cost
