"""Value gaps Δ_h(s,a) = V*_h(s) − Q*_h(s,a), with a bound on their rounding error."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phistar.solvers.mdp.dynamic import optimal_values
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network
from phistar.solvers.numerics.arrays import Floats, frozen
from phistar.solvers.numerics.bracket import Bracket
from phistar.solvers.numerics.compiled import kernel

_TIE = 1e-12  # times the horizon


@dataclass(frozen=True, eq=False)
class Gaps:
    """Arrays are by live triple."""

    mdp: MDP
    scaled: Floats  # in units of σ_r; ties are exactly 0
    error: Floats  # in the same units; 0 for ties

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
        return _cheapest_paths(self.mdp.network, self.scaled)

    def inverse_square_error(self, floor: float) -> Bracket:
        """The factor by which 1/max(floor, Δ(π))² may be off, for any policy."""
        relative = (self.error / np.where(self.scaled > 0, self.scaled, 1.0)).max()
        # The errors along an episode telescope, as its gaps add up to V* − V^π.
        off = float(min(relative, 2 * self.error.max() / floor)) + self.mdp.rounding
        return Bracket(1 / (1 + off) ** 2, 1 / (1 - off) ** 2 if off < 1 else math.inf)


def value_gaps(mdp: MDP) -> Gaps:
    """The MDP must have rewards."""
    assert mdp.rewards is not None
    network = mdp.network
    rewards = mdp.rewards - (0.0 if mdp.can_end_early else mdp.rewards.min())
    rewards /= mdp.reward_scale
    size = np.abs(rewards)
    values, q = optimal_values(network, rewards)
    if not mdp.can_end_early:
        # A constant for each stage changes no gap, and keeps the values from growing with H.
        floor = np.minimum.reduceat(values, network.first_node[:-1])
        rewards += np.diff(floor, append=0.0)[mdp.triple_stage]
        size += np.abs(rewards)
        values, q = optimal_values(network, rewards)
    gaps = values[mdp.triple_node] - q
    gaps[gaps <= _TIE * mdp.horizon] = 0
    summed, _ = optimal_values(network, size + np.abs(values)[mdp.triple_node])
    error = np.where(gaps > 0, 2 * mdp.rounding / mdp.horizon * summed[mdp.triple_node], 0.0)
    return Gaps(mdp, frozen(gaps, np.float64), error)


@kernel
def _cheapest_paths(network: Network, cost: Floats) -> Floats:
    first_node, site, first_triple, first_row, first_outcome, successor, _, _ = network
    through = np.empty(cost.size)
    arriving = np.zeros(first_row.size - 1)
    for h in range(first_node.size - 1):
        for node in range(first_node[h], first_node[h + 1]):
            for triple in range(first_triple[node], first_triple[node + 1]):
                through[triple] = arriving[site[node]] + cost[triple]
        for node in range(first_node[h + 1], first_node[min(h + 2, first_node.size - 1)]):
            arriving[site[node]] = np.inf
        for node in range(first_node[h], first_node[h + 1]):
            row = first_row[site[node]]
            for triple in range(first_triple[node], first_triple[node + 1]):
                for k in range(first_outcome[row], first_outcome[row + 1]):
                    arriving[successor[k]] = min(arriving[successor[k]], through[triple])
                row += 1
    return through
