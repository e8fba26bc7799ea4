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
_ONE_SIDED, _AT_ONE_STATE, _TIES = 0.4, 0.4, 0.6  # chances
# For each MDP, the direction in which one action moves, and that of the node's others.
_PATTERNS = (
    ((0, 0), (1, 0)),
    ((0, 0), (-1, 0)),
    ((1, 0), (1, 0)),
    ((0, 0), (1, -1)),
    ((1, -1), (1, -1)),
)
_ROW_PATTERNS = np.array([[1], [1], [1], [0.3], [0.3]])  # how likely each is, where rows change
_NOISY_PATTERNS = np.array([[1], [0.02], [0.1], [0], [0]])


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


def _unnoticed(land: Landscape, visits: Floats) -> Floats:
    variance, rise, fall = land.terrain
    room = 0.0 if land.ground.noise.size else np.maximum(rise, fall)
    return np.asarray(np.sqrt(variance / visits) + room / (1 + visits))


class Seeds:
    def __init__(self, mdp: MDP, network: Network, even_visits: Floats, seed: int) -> None:
        """For the first stages of `mdp`, which `network` holds."""
        self.random = np.random.default_rng(seed)
        self._network, size = network, even_visits.size
        self._stage, self._node = mdp.triple_stage[:size], mdp.triple_node[:size]
        self._state = np.unique(mdp.triple_state[:size], return_inverse=True)[1]
        self._action = mdp.triple_action[:size]
        self._uniform = as_policy(network, np.ones(size))
        self._untried = np.ones((len(_PATTERNS), size))
        # It stands in for the reachability, which can cost more than the whole search.
        mass = node_totals(network, even_visits)[self._node]
        self._reach = (
            mass / np.maximum.reduceat(mass, mdp.stage_starts[: self._stage[-1] + 1])[self._stage]
        )

    def spread(self, land: Landscape, visits: Floats) -> tuple[Floats, Balance]:
        """Shifts that would about pass unnoticed in `visits`, which count all the episodes."""
        random, unnoticed = self.random, _unnoticed(land, visits)
        if random.random() < _AT_ONE_STATE:
            shift = self._at_one_state(land, unnoticed)
        else:
            noise = unnoticed * random.standard_normal(visits.size) * random.lognormal(-1, 1.5)
            shift = np.array([-noise, noise])
        one_sided = random.random() < _ONE_SIDED
        shift[0] *= not one_sided
        _, rise, fall = MOST_OF_ROOM * land.terrain
        balance = Balance(random.uniform(0.25, 0.9), 0.95, 0.0) if one_sided else _EVEN
        return np.clip(shift, -fall, rise), balance

    def _at_one_state(self, land: Landscape, unnoticed: Floats) -> Floats:
        """One action rises in each MDP, over a run of stages."""
        random = self.random
        x = self.draw(self._promise(land, unnoticed) * (self._uniform < 1))
        near = np.abs(self._stage - self._stage[x]) < np.exp(3.5 * random.random() - 1)
        size = unnoticed * (near & (self._state == self._state[x])) * random.lognormal(1.5, 0.7)
        return np.array(
            [size * (self._action == self._action[y]) for y in (self._rival(land, x), x)]
        )

    def at_one_node(
        self, land: Landscape, visits: Floats, count: int
    ) -> Iterator[tuple[Floats, Balance]]:
        """The largest shifts, in each of `_PATTERNS`. What has been tried waits its turn."""
        _, rise, fall = MOST_OF_ROOM * land.terrain
        if land.ground.noise.size:
            unnoticed = _unnoticed(land, visits)
            rise = fall = np.minimum(rise, 4 * unnoticed - 1.5 * land.ground.advantage)
            odds = self._promise(land, unnoticed) * _NOISY_PATTERNS
        else:
            gain = self._reach * np.array([rise, fall, rise, rise + fall, rise + fall])
            odds = np.square(gain / (4 + gain) / (0.3 + visits)) * _ROW_PATTERNS
        odds[1] *= land.ground.advantage == 0
        odds[2:] *= self._uniform < 1
        odds = (odds * self._untried).ravel()
        lots = self.random.exponential(size=odds.size) / (odds + 1e-300)
        drawn = np.argpartition(lots, min(count, lots.size - 1))[:count]
        for pattern, x in zip(*np.divmod(drawn[odds[drawn] > 0], visits.size), strict=True):
            self._untried[pattern, x] *= 0.02
            shift, node = np.zeros((2, visits.size)), self._actions_beside(x)
            for side, (y, (own, others)) in enumerate(
                zip((self._rival(land, x), x), _PATTERNS[pattern], strict=True)
            ):
                shift[side, node] = others * fall[node]
                shift[side, y] = own * (rise if own > 0 else fall)[y]
            yield shift, _EVEN if _PATTERNS[pattern][0][0] else Balance(0.6, 0.95, 0.0)

    def draw(self, odds: Floats) -> int:
        totals = np.cumsum(odds)
        return min(int(np.searchsorted(totals, self.random.random() * totals[-1])), odds.size - 1)

    def _promise(self, land: Landscape, unnoticed: Floats) -> Floats:
        gain = self._reach * unnoticed / (1 - self._reach * land.ground.advantage / 2)
        return np.asarray(np.square(gain / (2 + gain)))

    def _actions_beside(self, x: int) -> slice:
        return slice(*self._network.first_triple[self._node[x] : self._node[x] + 2].tolist())

    def _rival(self, land: Landscape, x: int) -> int:
        """Another action of the node, and often the best one."""
        node = self._actions_beside(x)
        merit = self.random.random(node.stop - node.start) + 0.6 * (
            land.ground.advantage[node] == 0
        )
        merit[x - node.start] = -1
        return int(node.start + merit.argmax())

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
            nearness = np.bincount(state, nearness).astype(np.float64)[state]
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
