"""Where the search begins: rough shifts of the triples' values."""

import math
from collections.abc import Iterator

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network, node_totals
from phistar.solvers.measures.methods.confusions.landscapes import Landscape
from phistar.solvers.measures.methods.confusions.shifts import MOST_OF_ROOM, Balance, Ground
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import kernel, lean_kernel

_EVEN, _ONE_MOVES = Balance(0.5, 0.5, 0.5), Balance(0.6, 0.95, 0.0)
_SHARP, _ELSEWHERE = 4, 0.03  # the power of a stage's load in its odds, and what all stages add
_OPPOSED, _SECOND = np.array([[[-1.0], [1.0]], [[0.0], [1.0]]])
_ONE_SIDED, _AT_ONE_STATE = 0.4, 0.4  # chances
# For each MDP, the direction in which one action moves, and that of the node's others.
_PATTERNS = (
    ((0, 0), (1, 0)),
    ((0, 0), (-1, 0)),
    ((1, 0), (1, 0)),
    ((0, 0), (1, -1)),
    ((1, -1), (1, -1)),
)
_PATTERN_ODDS = np.array([[1, 1], [0.02, 1], [0.1, 1], [0, 0.3], [0, 0.3]])  # for means, for rows


class Seeds:
    def __init__(self, mdp: MDP, network: Network, even_visits: Floats, seed: int) -> None:
        """For the first stages of `mdp`, which `network` holds."""
        self.random = np.random.default_rng(seed)
        self._network, size = network, even_visits.size
        self._stage, self._node = mdp.triple_stage[:size], mdp.triple_node[:size]
        self._places = np.array([self._stage, mdp.triple_state[:size], mdp.triple_action[:size]])
        self._focus = np.ones(size)
        self._has_rival = mdp.node_actions[self._node] > 1
        self._untried = np.ones((len(_PATTERNS), size))
        self._untried[2:] = self._has_rival
        # It stands in for the reachability, which can cost more than the whole search.
        mass = node_totals(network, even_visits)[self._node]
        self._reach = (
            mass / np.maximum.reduceat(mass, mdp.stage_starts[: self._stage[-1] + 1])[self._stage]
        )

    def attend(self, load: Floats) -> None:
        """Favour the stages that bear the bound: rows add up only if they vie for episodes."""
        by_stage = np.bincount(self._stage, load)
        focus = _ELSEWHERE / by_stage.size + (by_stage / by_stage.max()) ** _SHARP
        self._focus = focus[self._stage]

    def spread(self, land: Landscape, visits: Floats) -> tuple[Floats, Balance]:
        """Shifts that would about pass unnoticed in `visits`, which count all the episodes."""
        random, (unnoticed, promise) = self.random, self._prospects(land, visits)
        if random.random() < _AT_ONE_STATE:
            shift = self._at_one_state(land, unnoticed, promise)
        else:
            noise = unnoticed * random.normal(0, random.lognormal(-1, 1.5), visits.size)
            shift = _OPPOSED * noise
        one_sided = random.random() < _ONE_SIDED
        _keep_in_room(shift, land.terrain, one_sided)
        return shift, Balance(0.25 + 0.65 * random.random(), 0.95, 0.0) if one_sided else _EVEN

    def _at_one_state(self, land: Landscape, unnoticed: Floats, promise: Floats) -> Floats:
        """One action rises in each MDP, over a run of stages."""
        random = self.random
        x = self.draw(promise * self._has_rival)
        run, size = math.exp(3.5 * random.random() - 1), random.lognormal(1.5, 0.7)
        return _over_stages(self._places, self._rival(land, x), x, run, size * unnoticed)

    def at_one_node(
        self, land: Landscape, visits: Floats, count: int
    ) -> Iterator[tuple[Floats, Balance]]:
        """The largest shifts, in each of `_PATTERNS`. What has been tried waits its turn."""
        rise, fall, odds = _node_odds(land.ground, land.terrain, self._reach, visits, self._focus)
        odds = (odds * self._untried).ravel()
        lots = self.random.exponential(size=odds.size) / (odds + 1e-300)
        drawn = lots.argpartition(min(count, lots.size - 1))[:count]
        for lot in drawn[odds[drawn] > 0].tolist():
            pattern, x = divmod(lot, visits.size)
            self._untried[pattern, x] *= 0.02
            shift, node = np.zeros((2, visits.size)), slice(*self._actions_beside(x))
            for side, (own, others) in enumerate(_PATTERNS[pattern]):
                if others:
                    shift[side, node] = others * fall[node]
                if own:
                    y = x if side else self._rival(land, x)
                    shift[side, y] = own * (rise if own > 0 else fall)[y]
            yield shift, _EVEN if _PATTERNS[pattern][0][0] else _ONE_MOVES

    def extreme(self, land: Landscape) -> tuple[Floats, Balance]:
        """Some rows rise and all others fall, as far as they can once the later ones have."""
        random, size = self.random, 2 * (land.terrain[1:].max() - land.ground.advantage.min())
        chance = random.uniform(0.2, 0.6) + random.random() * (land.ground.advantage < 0) / 2
        shift = np.where(random.random(chance.size) < chance, size, -size)
        return (_OPPOSED * shift, _EVEN) if random.random() < 0.5 else (_SECOND * shift, _ONE_MOVES)

    def like(
        self, triples: Ints, shift: Floats, then: Floats, visits: Floats, spread: float
    ) -> Floats:
        """A variation of the shifts of some triples, which had other visits then."""
        noise = self.random.lognormal(0, spread, then.size)
        return _adapted(triples, shift, then, visits, noise)

    def draw(self, odds: Floats) -> int:
        return _weighted_choice(odds, self.random.random())

    def _prospects(self, land: Landscape, visits: Floats) -> tuple[Floats, Floats]:
        return _prospects(land.terrain, land.ground.advantage, self._reach, visits)

    def _actions_beside(self, x: int) -> list[int]:
        node = self._node.item(x)
        return list(self._network.first_triple[node : node + 2].tolist())

    def _rival(self, land: Landscape, x: int) -> int:
        first, stop = self._actions_beside(x)
        return _best_other(land.ground.advantage, first, x, self.random.random(stop - first))


@kernel
def _prospects(
    terrain: Floats, advantage: Floats, reach: Floats, visits: Floats
) -> tuple[Floats, Floats]:
    """By triple: the shift that its visits would not notice, and how much that promises."""
    unnoticed, promise = np.empty(visits.size), np.empty(visits.size)
    for x in range(visits.size):
        room = max(terrain[1, x], terrain[2, x])
        unnoticed[x] = np.sqrt(terrain[0, x] / visits[x])
        unnoticed[x] += room / (1 + visits[x]) if room < np.inf else 0.0
        gain = reach[x] * unnoticed[x] / (1 - reach[x] * advantage[x] / 2)
        promise[x] = gain * gain / ((2 + gain) * (2 + gain))
    return unnoticed, promise


@kernel
def _node_odds(
    ground: Ground, terrain: Floats, reach: Floats, visits: Floats, focus: Floats
) -> tuple[Floats, Floats, Floats]:
    """By triple: how far it would rise and fall, and the odds of each pattern there."""
    rise, fall = np.empty(visits.size), np.empty(visits.size)
    odds = np.empty((_PATTERN_ODDS.shape[0], visits.size))
    unnoticed, promise = _prospects(terrain, ground.advantage, reach, visits)
    for x in range(visits.size):
        rise[x], fall[x] = MOST_OF_ROOM * terrain[1, x], MOST_OF_ROOM * terrain[2, x]
        if ground.noise.size:
            rise[x] = fall[x] = min(rise[x], 4 * unnoticed[x] - 1.5 * ground.advantage[x])
        for i in range(odds.shape[0]):
            if ground.noise.size:
                odds[i, x] = focus[x] * _PATTERN_ODDS[i, 0] * promise[x]
            else:
                gain = reach[x] * (rise[x] * (i != 1) + fall[x] * (i == 1 or i > 2))
                gain /= (4 + gain) * (0.3 + visits[x])
                odds[i, x] = focus[x] * _PATTERN_ODDS[i, 1] * gain * gain
        odds[1, x] *= ground.advantage[x] == 0
    return rise, fall, odds


@kernel
def _over_stages(places: Ints, first: int, second: int, run: float, size: Floats) -> Floats:
    """Each side raises its triple's action at stages less than `run` from it."""
    shift = np.zeros((2, size.size))
    for x in range(size.size):
        if abs(places[0, x] - places[0, first]) < run and places[1, x] == places[1, first]:
            shift[0, x] = size[x] if places[2, x] == places[2, first] else 0.0
            shift[1, x] = size[x] if places[2, x] == places[2, second] else 0.0
    return shift


@kernel
def _adapted(triples: Ints, own: Floats, then: Floats, visits: Floats, noise: Floats) -> Floats:
    shift = np.zeros((2, visits.size))
    for i, x in enumerate(triples):
        factor = noise[i] * np.sqrt(then[i] / visits[x])
        shift[0, x], shift[1, x] = factor * own[0, i], factor * own[1, i]
    return shift


@lean_kernel
def _keep_in_room(shift: Floats, terrain: Floats, one_sided: bool) -> None:
    for side in range(2):
        for x in range(shift.shape[1]):
            asked = 0.0 if one_sided and not side else shift[side, x]
            rise, fall = MOST_OF_ROOM * terrain[1, x], MOST_OF_ROOM * terrain[2, x]
            shift[side, x] = min(max(asked, -fall), rise)


@lean_kernel
def _weighted_choice(odds: Floats, draw: float) -> int:
    total = 0.0
    for i in range(odds.size):
        total += odds[i]
    left = draw * total
    for i in range(odds.size):
        left -= odds[i]
        if left <= 0:
            return i
    return odds.size - 1


@lean_kernel
def _best_other(advantage: Floats, first: int, x: int, draws: Floats) -> int:
    """Another action than x of the node that begins at `first`, and often an optimal one."""
    rival, most = x, -1.0
    for y in range(first, first + draws.size):
        merit = draws[y - first] + 0.6 * (advantage[y] == 0)
        if y != x and merit > most:
            rival, most = y, merit
    return rival
