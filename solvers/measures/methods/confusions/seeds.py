"""Where the local search begins: rough shifts of the triples' Q-values, as [side][triple]."""

import math
from collections.abc import Iterator

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.methods.confusions.fitting import Fit
from phistar.solvers.measures.methods.confusions.shifts import MOST_OF_RANGE, Balance, BaseMDP
from phistar.solvers.numerics.arrays import Floats

BOTH_MOVE, ONE_MOVES = Balance(0.5, 0.5, 0.5), Balance(0.6, 0.95, 0.0)
_OPPOSED, _SECOND = np.array([[[-1.0], [1.0]], [[0.0], [1.0]]])
_ONE_SIDED, _AT_ONE_STATE, _NEAR_OPTIMAL = 0.4, 0.4, 0.5  # the chances that a random seed is so
_RETRY = 0.02  # what a try at a node leaves of its odds
# For each MDP, the direction in which one action moves, and that of the node's others.
_PATTERNS = (
    ((0, 0), (1, 0)),
    ((0, 0), (-1, 0)),
    ((1, 0), (1, 0)),
    ((0, 0), (1, -1)),
    ((1, -1), (1, -1)),
)
_ODDS_FOR_MEANS, _ODDS_FOR_ROWS = np.array([[1, 0.02, 0.1, 0, 0], [1, 1, 1, 0.3, 0.3]])[..., None]


class Seeds:
    """Its methods take a base MDP, its ranges, and the design's visits over all its episodes."""

    def __init__(self, model: MDP, even_visits: Floats, random: np.random.Generator) -> None:
        """For the first stages of the model, which `even_visits` covers."""
        self._model, self._random, size = model, random, even_visits.size
        self._stage, self._node = model.triple_stage[:size], model.triple_node[:size]
        self._state, self._action = model.triple_state[:size], model.triple_action[:size]
        self._has_rival = model.node_actions[self._node] > 1
        self._untried = np.ones((len(_PATTERNS), size))
        self._untried[2:] = self._has_rival
        # It stands in for the reachability, which can cost more than the whole search.
        mass = np.bincount(self._node, even_visits)[self._node]
        most = np.maximum.reduceat(mass, model.stage_starts[: self._stage[-1] + 1])
        self._reach = mass / most[self._stage]

    def at_random(self, base: BaseMDP, ranges: Floats, visits: Floats) -> tuple[Floats, Balance]:
        """Shifts that the visits would hardly notice: noise, or in each MDP one action of a state
        raised over a run of stages."""
        random, unnoticed = self._random, _unnoticed(ranges, visits)
        if random.random() < _AT_ONE_STATE:
            near_optimal = np.square(self._reach / (4 - self._reach * base.advantage))
            promise = self._promise(base, unnoticed)
            odds = near_optimal if random.random() < _NEAR_OPTIMAL else promise
            x = draw(odds * self._has_rival, random)
            run, size = math.exp(3.5 * random.random() - 1), random.lognormal(1.5, 0.7)
            near = (self._state == self._state[x]) & (abs(self._stage - self._stage[x]) < run)
            raised = self._action[[self._rival(base, x), x], None] == self._action
            shift = raised * (near * (size * unnoticed - base.advantage))
        else:
            noise = random.normal(0, random.lognormal(-1, 1.5), visits.size)
            rise, fall = MOST_OF_RANGE * ranges[1:]
            shift = np.clip(_OPPOSED * (unnoticed * noise), -fall, rise)
        if random.random() < _ONE_SIDED:
            return shift * _SECOND, ONE_MOVES._replace(mix=0.25 + 0.65 * random.random())
        return shift, BOTH_MOVE

    def at_one_node(
        self, base: BaseMDP, ranges: Floats, visits: Floats, count: int
    ) -> Iterator[tuple[Floats, Balance]]:
        """The largest shifts, in each of `_PATTERNS`. What has been tried waits its turn."""
        rise, fall = MOST_OF_RANGE * ranges[1:]
        if base.noise.size:
            unnoticed = _unnoticed(ranges, visits)
            rise = fall = np.minimum(rise, 4 * unnoticed - 1.5 * base.advantage)
            odds = _ODDS_FOR_MEANS * self._promise(base, unnoticed)
        else:
            gain = self._reach * np.array([rise, fall, rise, rise + fall, rise + fall])
            odds = _ODDS_FOR_ROWS * np.square(gain / (4 + gain) / (0.3 + visits))
        odds[1] *= base.advantage == 0
        odds = (odds * self._untried).ravel()
        lots = self._random.exponential(size=odds.size) / (odds + 1e-300)
        drawn = lots.argpartition(min(count, lots.size - 1))[:count]
        for lot in drawn[odds[drawn] > 0].tolist():
            pattern, x = divmod(lot, visits.size)
            self._untried[pattern, x] *= _RETRY
            shift, node = np.zeros((2, visits.size)), self._actions_beside(x)
            for side, (own, others) in enumerate(_PATTERNS[pattern]):
                if others:
                    shift[side, node] = others * fall[node]
                if own:
                    y = x if side else self._rival(base, x)
                    shift[side, y] = own * (rise if own > 0 else fall)[y]
            yield shift, BOTH_MOVE if _PATTERNS[pattern][0][0] else ONE_MOVES

    def extreme(self, base: BaseMDP, ranges: Floats) -> tuple[Floats, Balance]:
        """Some rows rise and all others fall, as far as they can once the later ones have."""
        random, size = self._random, 2 * (ranges[1:].max() - base.advantage.min())
        chance = random.uniform(0.2, 0.6) + random.random() * (base.advantage < 0) / 2
        shift = np.where(random.random(chance.size) < chance, size, -size)
        both = random.random() < 0.5
        return (_OPPOSED * shift, BOTH_MOVE) if both else (_SECOND * shift, ONE_MOVES)

    def like(self, fit: Fit, visits: Floats, spread: float) -> Floats:
        """A random variation of a fit's shifts, larger where the design has since moved away."""
        noise = self._random.lognormal(0, spread, fit.visits.size)
        shift = np.zeros((2, visits.size))
        shift[:, fit.triples] = fit.shift * (noise * np.sqrt(fit.visits / visits[fit.triples]))
        return shift

    def _promise(self, base: BaseMDP, unnoticed: Floats) -> Floats:
        """By triple, from 0 to 1: how much conflict an unnoticed shift promises."""
        gain = self._reach * unnoticed / (1 - self._reach * base.advantage / 2)
        return np.asarray(np.square(gain / (2 + gain)))

    def _actions_beside(self, x: int) -> slice:
        node = self._node.item(x)
        return slice(*self._model.network.first_triple[node : node + 2].tolist())

    def _rival(self, base: BaseMDP, x: int) -> int:
        """Another action of x's node, and often an optimal one."""
        node = self._actions_beside(x)
        merit = self._random.random(node.stop - node.start) + 0.6 * (base.advantage[node] == 0)
        merit[x - node.start] = -1
        return int(node.start + merit.argmax())


def draw(odds: Floats, random: np.random.Generator) -> int:
    totals = odds.cumsum()
    return min(int(totals.searchsorted(random.random() * totals[-1])), odds.size - 1)


def _unnoticed(ranges: Floats, visits: Floats) -> Floats:
    """By triple, a standard error of its Q-value, and the effect of one unseen outcome."""
    widest = np.maximum(ranges[1], ranges[2])
    return np.asarray(
        np.sqrt(ranges[0] / visits) + np.where(widest < np.inf, widest, 0) / (1 + visits)
    )
