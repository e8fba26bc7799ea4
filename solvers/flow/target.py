"""The target c of a flow problem."""

from dataclasses import dataclass, replace
from functools import cached_property

from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import on_triples
from phistar.solvers.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Target:
    """c = weights, or c = weights · W if `proportional`, which stays exact where W underflows."""

    weights: Floats  # by live triple; finite and non-negative
    proportional: bool = False
    error: float = 0.0  # relative, of computed weights; the quantities put it in their brackets

    @cached_property
    def top(self) -> float:
        """The largest weight."""
        return float(self.weights.max())

    @property
    def wants_any(self) -> bool:
        return self.top > 0

    def simplified(self, mdp: MDP) -> "Target":
        """The same, but not proportional where W is 1."""
        return replace(self, proportional=False) if self.proportional and mdp.one_path else self

    def visits(self, mdp: MDP) -> Floats:
        """c as plain floats."""
        if not self.proportional:
            return self.weights
        visits = on_triples(mdp.network, mdp.reachability.values)
        visits *= self.weights
        return visits
