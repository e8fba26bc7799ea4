"""What a caller chooses, beside the MDP. The values are taken to be valid."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from phistar.solvers.flow.engines.order import Solver
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats


class Triple(NamedTuple):
    stage: int
    state: int
    action: int

    @classmethod
    def live(cls, mdp: MDP, index: int) -> Self:
        return cls(*mdp.place_of(index))

    def name(self, mdp: MDP) -> str:
        table = mdp.table
        state, action = table.name_state(self.state), table.name_action(self.action)
        return f"{table.name_stage(self.stage)}, {state}, {action}"


@dataclass(frozen=True, eq=False)
class Inputs:
    target: Target | None = None  # less what has been collected; None is 1 on every live triple
    unreachable_target: Triple | None = None  # a triple that is not live, yet has c > 0
    pooled_target: Floats | None = None  # by live triple: what its (s,a) lacks over all stages
    pooled_only: bool = False  # visits were collected, but at stages unknown
    epsilon: float = 0.1  # in the user's reward units
    delta: float = 0.05
    sigma: float = 1.0
    pooled_counts: bool = False  # the learner knows that the MDP is stationary
    known_support: bool = False  # and which next states each row can have
    behavior_policy: Floats | None = None  # by live triple; None is uniform
    tolerance: float = 1e-6
    exhaustive: bool = False
    solver: Solver = "auto"
    certify: bool = False  # the proofs will be asked for
    named: bool = True  # the caller named the quantities, and did not just get the defaults
