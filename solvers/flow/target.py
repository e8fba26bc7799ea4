"""The target c of a flow problem."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Target:
    """c = weights, or c = weights · W if `proportional`, which stays exact where W underflows."""

    weights: Floats  # by live triple; finite and non-negative
    proportional: bool = False

    @cached_property
    def wants_any(self) -> bool:
        return bool(self.weights[-1] > 0 or self.weights.any())

    def visits(self, mdp: MDP) -> Floats:
        """c as plain floats."""
        if not self.proportional:
            return self.weights
        return np.asarray(self.weights * mdp.reachability.values.repeat(mdp.node_actions))
