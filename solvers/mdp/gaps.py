"""Value gaps Δ_h(s,a) = V*_h(s) − Q*_h(s,a), with a bound on their rounding error.

Two actions tie if their values differ by no more than the rounding of what makes up those two: the
rewards and probabilities of either action, and of optimal play after it. No other action counts.

Any V gives advantages r + Σ p·(V' − V), with the same gaps as r: this is reward shaping.
With V near V* they are sums of differences, so their rounding does not grow with the values.
"""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phistar.solvers.mdp.dynamic import deviations, optimal_values
from phistar.solvers.mdp.log_visits import forward_in_logs
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats, frozen
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.machine import ROUNDOFF

WRITTEN = 4 * ROUNDOFF  # of a reward: it is a rounded decimal, or came from a few operations
_UNDERFLOW = 1e-315  # more than the passes can lose to it


@dataclass(frozen=True, eq=False)
class Gaps:
    """Arrays are by live triple."""

    mdp: MDP
    scaled: Floats  # in units of σ_r; ties are exactly 0
    error: Floats  # in the same units; 0 for ties
    step_error: Floats  # the part of it that arises at the triple itself

    @property
    def in_reward_units(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.scaled * self.mdp.reward_scale

    @cached_property
    def optimal_policy(self) -> Floats:
        """Deterministic: the first optimal action of each node."""
        count = self.scaled.size
        optimal = np.where(self.scaled == 0, np.arange(count), count)
        policy = np.zeros(count)
        policy[np.minimum.reduceat(optimal, self.mdp.network.first_triple[:-1])] = 1
        return policy

    @cached_property
    def least_policy_gap(self) -> Floats:
        """Δ̄, the least Δ(π) of a policy that visits the triple, where each policy has one path."""
        return -forward_in_logs(self.mdp.network, frozen(-self.scaled, np.float64), True)

    def inverse_square_error(self, floor: float) -> Bracket:
        """The factor by which 1/max(floor, Δ(π))² may be off, for any policy."""
        relative = (self.error / np.where(self.scaled > 0, self.scaled, 1.0)).max()
        off = float(min(relative, self.mdp.rounding + self._drift / floor)) + self.mdp.rounding
        return Bracket(1 / (1 + off) ** 2, 1 / (1 - off) ** 2 if off < 1 else math.inf)

    @cached_property
    def _drift(self) -> float:
        """How far any Δ(π) may be off, beyond `mdp.rounding` of it."""
        excess = np.maximum(self.step_error - self.mdp.rounding * self.scaled, 0.0)
        return 2 * float(optimal_values(self.mdp.network, excess)[0].max())


def levelled_rewards(mdp: MDP) -> Floats:
    """Less a constant for each stage, where that changes no gap. No reward grows in size."""
    assert mdp.rewards is not None
    if mdp.can_end_early:
        return mdp.rewards
    ends = (end.reduceat(mdp.rewards, mdp.stage_starts) for end in (np.minimum, np.maximum))
    return np.asarray(mdp.rewards - np.clip(0.0, *ends)[mdp.triple_stage])


def value_gaps(mdp: MDP) -> Gaps:
    """The MDP must have rewards."""
    assert mdp.rewards is not None
    network, node, rewards = mdp.network, mdp.triple_node, levelled_rewards(mdp)
    values, _ = optimal_values(network, rewards)
    steps, size, _, _ = deviations(network, mdp.ending, values, values[node])
    best, q = optimal_values(network, rewards + steps)
    gaps = best[node] - q
    outcomes = np.diff(mdp.table.first_outcome)[mdp.table_row][mdp.triple_row]
    step_error = ROUNDOFF * (4 * np.abs(rewards) + (2 * outcomes + 8) * size) + mdp.reward_error

    def effect(moved: Floats) -> Floats:
        """How far each gap can change if each reward moves by this much."""
        on_value, on_q = optimal_values(network, moved - gaps)
        return on_value[node] + np.abs(on_q + gaps) + 4 * ROUNDOFF * gaps

    scale = mdp.reward_scale
    tied = gaps <= effect(step_error + WRITTEN * np.abs(mdp.rewards)) + sys.float_info.min * scale
    error = np.where(tied, 0.0, effect(step_error) / scale + _UNDERFLOW)
    return Gaps(
        mdp, frozen(np.where(tied, 0.0, gaps / scale), np.float64), error, step_error / scale
    )
