"""The MDP as seeds see it: with its own rewards, or for the reward-free bound, with drawn ones."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.dynamic import optimal_values, policy_values, row_mean
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.measures.methods.confusions.shifts import Ground, survey
from phistar.solvers.numerics.arrays import Bools, Floats, frozen, lengths
from phistar.solvers.numerics.compiled import kernel

_TIES = 0.75  # the chance that drawn rewards tie
_NEAR_TIES = 0.15, 0.7  # and then only within a few ε, if no row is certain and if all are


class Landscape(NamedTuple):
    """A ground, with what seeds need to know of it."""

    ground: Ground
    terrain: Floats  # as `survey` has it
    high: Bools | None = None  # by node, of rewards that are the search's own choice


def landscape(ground: Ground, high: Bools | None = None) -> Landscape:
    """`ground.advantage` is worked out here."""
    values, q = optimal_values(ground.network, ground.rewards)
    advantage = frozen(q - values.repeat(lengths(ground.network.first_triple)), np.float64)
    rewards = advantage if ground.noise.size else frozen(ground.rewards, np.float64)
    ground = ground._replace(rewards=rewards, advantage=advantage)
    terrain = np.empty((3, q.size))
    survey(ground, values, terrain)
    return Landscape(ground, terrain, high)


class RewardSeeds:
    def __init__(self, mdp: MDP, network: Network, random: np.random.Generator) -> None:
        """For the first stages of `mdp`, which `network` holds."""
        self._random, self._network, size = random, network, network.first_triple[-1]
        self._stage, self._uniform = mdp.triple_stage[:size], as_policy(network, np.ones(size))
        self._state = np.unique(mdp.triple_state[:size], return_inverse=True)[1]
        self._near_ties = float(np.interp(mdp.certain_rows.mean(), (0, 1), _NEAR_TIES))
        self._node_state = self._state[network.first_triple[:-1]]

    def draw(self, ground: Ground, unit: float, high: Bools | None) -> Landscape:
        """Rewards in [0, 1] that set some nodes far above the rest; a variation, given `high`."""
        random, region = self._random, self._region()
        if high is None:
            high = region if random.random() < 0.6 else ~region
        else:
            high = np.where(region & self._region(), random.random() < 0.5, high)
        ties, near = random.random() < _TIES, random.random() < self._near_ties
        gap = unit * (2 + random.lognormal(-1, 1)) if ties and near else 0.0
        rewards = _steep_rewards(self._network, high, ties, gap)
        return landscape(ground._replace(rewards=rewards / unit), high)

    def _region(self) -> Bools:
        """Random states, or the nodes or states that lead most to some state."""
        random, state = self._random, self._node_state
        if random.random() < 0.3:
            return self._split(random.random(state.max() + 1)[state])
        x = int(random.random() * self._state.size)
        goal = (self._state == self._state[x]) & (self._stage >= random.random() * self._stage[x])
        nearness = policy_values(self._network, goal.astype(np.float64), self._uniform)[0]
        if random.random() < 0.6:
            nearness = np.bincount(state, nearness).astype(np.float64)[state]
        return self._split(nearness)

    def _split(self, merit: Floats) -> Bools:
        """At a random node's merit, with some nodes on either side if merits differ."""
        level = merit[int(self._random.random() * merit.size)]
        return np.asarray(merit >= level if level > merit.min() else merit > level)


@kernel
def _steep_rewards(network: Network, high: Bools, ties: bool, gap: float) -> Floats:
    """Rewards in [0, 1] whose V* is as high as it can be at some nodes, and as low at the rest.

    With `ties`, only as high as leaves all of a node's actions optimal, but for up to `gap` on
    those that lead lower. Certain transitions can change only in their favour, so no tie would do.
    """
    first_node, site, first_triple, first_row, first_outcome, successor, probability, _ = network
    rewards, value = np.empty(first_triple[-1]), np.empty(site.size)
    later = np.zeros(first_row.size - 1)
    for h in range(first_node.size - 2, -1, -1):
        for node in range(first_node[h], first_node[h + 1]):
            row, most, least = first_row[site[node]], 0.0, np.inf
            for x in range(first_triple[node], first_triple[node + 1]):
                rewards[x] = row_mean(
                    successor, probability, first_outcome[row], first_outcome[row + 1], later
                )
                most, least = max(most, rewards[x]), min(least, rewards[x])
                row += 1
            value[node] = most + high[node] * (max(1 + least - most, 0.0) if ties else 1.0)
            for x in range(first_triple[node], first_triple[node + 1]):
                loss = gap * (most - rewards[x]) / (most - least) if most > least else 0.0
                rewards[x] = max(min(value[node] - rewards[x], 1.0) - loss, 0.0)
        for node in range(first_node[h], first_node[h + 1]):
            later[site[node]] = value[node]
    return rewards
