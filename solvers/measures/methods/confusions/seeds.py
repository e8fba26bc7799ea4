"""Where the search begins: rough shifts, and for the reward-free bound, rewards."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.dynamic import optimal_values, policy_values, row_mean
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network, node_totals
from phistar.solvers.mdp.policies import as_policy
from phistar.solvers.measures.methods.confusions.shifts import MOST_OF_ROOM, Balance, Ground, survey
from phistar.solvers.numerics.arrays import Bools, Floats, frozen
from phistar.solvers.numerics.compiled import kernel

_EVEN = Balance(0.5, 0.5, 0.5)
_ONE_SIDED, _LOCAL, _TIES = 0.4, 0.5, 0.6  # chances


class Landscape(NamedTuple):
    """A ground, with what seeds need to know of it."""

    ground: Ground
    terrain: Floats  # as `survey` has it
    high: Bools | None = None  # by node, of rewards that are the search's own choice


def landscape(ground: Ground, high: Bools | None = None) -> Landscape:
    """`ground.advantage` is worked out here."""
    values, q = optimal_values(ground.network, ground.rewards)
    advantage = q - np.repeat(values, np.diff(ground.network.first_triple))
    rewards = advantage if ground.noise.size else ground.rewards
    ground = ground._replace(
        rewards=frozen(rewards, np.float64), advantage=frozen(advantage, np.float64)
    )
    terrain = np.empty((3, q.size))
    survey(ground, values, terrain)
    return Landscape(ground, terrain, high)


class Seeds:
    def __init__(self, mdp: MDP, network: Network, even_visits: Floats, seed: int) -> None:
        """For the first stages of `mdp`, which `network` holds."""
        self.random = np.random.default_rng(seed)
        self._network, size = network, even_visits.size
        self._stage, self._node = mdp.triple_stage[:size], mdp.triple_node[:size]
        self._state = np.unique(mdp.triple_state[:size], return_inverse=True)[1]
        self._action = mdp.triple_action[:size]
        self._uniform = as_policy(network, np.ones(size))
        self._untried = np.ones((3, size))
        # It stands in for the reachability, which can cost more than the whole search.
        mass = node_totals(network, even_visits)[self._node]
        self._reach = (
            mass / np.maximum.reduceat(mass, mdp.stage_starts[: self._stage[-1] + 1])[self._stage]
        )

    def shifts(self, land: Landscape, visits: Floats) -> tuple[Floats, Balance]:
        """About as large as would pass unnoticed in `visits`, which count all the episodes."""
        random, (variance, rise, fall) = self.random, land.terrain
        room = np.maximum(rise, fall)
        unnoticed = np.sqrt(variance / visits) + np.where(room < np.inf, room, 0.0) / (1 + visits)
        if random.random() < _LOCAL:
            shift = self._at_one_state(land, unnoticed)
        else:
            noise = unnoticed * random.standard_normal(room.size) * random.lognormal(-1, 1.5)
            shift = np.array([-noise, noise])
        shift = np.clip(shift, -MOST_OF_ROOM * fall, MOST_OF_ROOM * rise)
        if random.random() > _ONE_SIDED:
            return shift, _EVEN
        shift[0] = 0
        if random.random() < 0.25:
            shift[1] = np.maximum(-shift[1], -MOST_OF_ROOM * fall).clip(max=rise * MOST_OF_ROOM)
        return shift, Balance(random.uniform(0.25, 0.9), 0.95, 0.0)

    def single_rows(
        self, land: Landscape, visits: Floats, count: int
    ) -> Iterator[tuple[Floats, Balance]]:
        """A row raised or lowered against the MDP itself, or against a rival's rise.

        These decide the bound where changes are large. Rows that have been tried wait their turn.
        """
        _, rise, fall = land.terrain
        room = np.array([rise, fall, rise * (self._uniform < 1)])
        gain = self._reach * room
        odds = np.square(gain / (4 + gain)) / np.square(0.3 + visits) * self._untried
        lots = np.where(odds > 0, self.random.exponential(size=odds.shape) / odds, np.inf).ravel()
        drawn = np.argpartition(lots, min(count, lots.size - 1))[:count]
        for kind, x in zip(*np.divmod(drawn[lots[drawn] < np.inf], visits.size), strict=True):
            self._untried[kind, x] *= 0.02
            shift = np.zeros((2, visits.size))
            shift[1, x] = -fall[x] if kind == 1 else rise[x]
            if kind == 2:
                rival = self._rival(x)
                shift[0, rival] = rise[rival]
            yield MOST_OF_ROOM * shift, _EVEN if kind == 2 else Balance(0.6, 0.95, 0.0)

    def _rival(self, x: int) -> int:
        first, stop = self._network.first_triple[self._node[x] : self._node[x] + 2].tolist()
        return int(
            first + (x - first + self.random.integers(1, max(stop - first, 2))) % (stop - first)
        )

    def _at_one_state(self, land: Landscape, unnoticed: Floats) -> Floats:
        """One action rises in each MDP, over a run of stages."""
        random = self.random
        gain = self._reach * unnoticed / (1 - self._reach * land.ground.advantage / 2)
        odds = np.cumsum(np.square(gain / (gain.max() or 1.0)) * (self._uniform < 1))
        x = min(int(np.searchsorted(odds, random.random() * odds[-1])), odds.size - 1)
        near = np.abs(self._stage - self._stage[x]) < np.exp(3.5 * random.random() - 1)
        size = unnoticed * (near & (self._state == self._state[x])) * random.lognormal(1.5, 0.7)
        return np.array(
            [size * (self._action == self._action[each]) for each in (self._rival(x), x)]
        )

    def rewards(self, ground: Ground, unit: float, high: Bools | None) -> Landscape:
        """Rewards in [0, 1] that set some nodes far above the rest; a variation, given `high`."""
        random, region = self.random, self._region()
        if high is None:
            high = region if random.random() < 0.6 else ~region
        else:
            high = np.where(region & self._region(), random.random() < 0.5, high)
        rewards = _steep_rewards(self._network, high, random.random() < _TIES)
        return landscape(ground._replace(rewards=rewards / unit), high)

    def _region(self) -> Bools:
        """Random states, or the nodes or states that lead most to some state."""
        random, state = self.random, self._state[self._network.first_triple[:-1]]
        if random.random() < 0.3:
            return np.asarray((random.random(state.max() + 1) < 1.3 * random.random())[state])
        x = random.integers(self._state.size)
        goal = (self._state == self._state[x]) & (self._stage >= random.random() * self._stage[x])
        nearness = policy_values(self._network, goal.astype(np.float64), self._uniform)[0]
        if random.random() < 0.6:
            nearness = np.bincount(state, nearness)[state]
        return np.asarray(nearness >= random.choice(nearness))


@kernel
def _steep_rewards(network: Network, high: Bools, ties: bool) -> Floats:
    """Rewards in [0, 1] whose V* is as high as it can be at some nodes, and as low at the rest.

    With `ties`, only as high as leaves all of a node's actions optimal.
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
                rewards[x] = min(value[node] - rewards[x], 1.0)
        for node in range(first_node[h], first_node[h + 1]):
            later[site[node]] = value[node]
    return rewards
