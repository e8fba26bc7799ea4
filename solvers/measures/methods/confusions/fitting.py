"""From rough shifts to a true confusion: refined, then scaled until its conflict just exceeds ε."""

import math
from typing import NamedTuple

import numpy as np

from phistar.solvers.measures.methods.confusions.contrast import (
    Rows,
    Variant,
    contrast,
)
from phistar.solvers.measures.methods.confusions.landscapes import Landscape
from phistar.solvers.measures.methods.confusions.shifts import (
    Balance,
    Ground,
    cheapest_order,
    refine,
)
from phistar.solvers.measures.methods.confusions.tilting import tilted_rows
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import kernel

_MOST_STEPS, _STEP_WORK = 8, 1e7  # of shaping: one try must stay short
_MOST_SCALINGS = 8
_CLOSE = 0.002  # in conflict or in scale
_LEAST_LEEWAY = 1.15
_ALIKE = 0.04  # in log k
_HOPELESS = 1.4  # estimated cost, over what would be covered


class Fit(NamedTuple):
    row: tuple[Ints, Floats]  # the changed triples, and k on them
    cost: float  # η·k
    likeness: int  # a hash that nearly equal rows mostly share
    visits: Floats  # the η that it was shaped for, on the changed triples
    shift: Floats  # [side][changed triple]
    rows: tuple[Rows, Rows]
    balance: Balance
    landscape: Landscape


class Fitter:
    def __init__(self, delta: float, rounding: float, work: float) -> None:
        w, delta = 1 / (1 + np.exp(np.linspace(12, -12, 65))), min(delta, 0.49)
        distance = -np.log((1 - delta) ** w * delta ** (1 - w) + delta**w * (1 - delta) ** (1 - w))
        self._orders = np.array([w, w / distance, (1 - w) / distance])
        self._rounding, self._steps = rounding, int(np.clip(_STEP_WORK / work, 1, _MOST_STEPS))

    def fit(
        self, land: Landscape, visits: Floats, shift: Floats, start: Balance, episodes: float
    ) -> Fit | None:
        """None if there is no confusion near, or `episodes` of these visits would cover it."""
        cost, *balance = refine(land.ground, visits, self._orders, shift, start, self._steps)
        if not (cost < math.inf and cost * episodes < _HOPELESS):
            return None
        fit = self.scale(land, visits, shift, refined := Balance(*balance), 1.0)
        # With means that are free to move or were chosen, the mix is likely just past its best.
        if fit is None and (land.ground.noise.size or land.high is not None):
            return self.scale(land, visits, shift, refined, 1.5)
        return fit

    def scale(
        self, land: Landscape, visits: Floats, shift: Floats, start: Balance, leeway: float
    ) -> Fit | None:
        """The shifts as they are, but for their size. The mix's odds may move by `leeway`."""
        mix, rows, cost, order, likeness, (triples, k, own_visits, own_shift) = _scaled(
            land.ground, visits, self._orders, shift, start.mix, leeway, self._rounding
        )
        if not 0 < cost < math.inf:
            return None
        balance = Balance(mix, order, start.lean)
        return Fit((triples, k), cost, likeness, own_visits, own_shift, rows, balance, land)


@kernel
def _scaled(
    ground: Ground,
    visits: Floats,
    orders: Floats,
    shift: Floats,
    mix: float,
    leeway: float,
    rounding: float,
) -> tuple[float, tuple[Rows, Rows], float, float, int, tuple[Ints, Floats, Floats, Floats]]:
    """The mix, rows, cost, order and likeness; and the changed triples with k, η and shifts."""
    close = max(_CLOSE, min(0.02, 2e-5 * visits.size))
    scale, mix, rows, divergence = _least_scale(ground, shift, mix, leeway, rounding, close)
    triples, count, first, second = np.empty(visits.size, np.int64), 0, 0.0, 0.0
    for x in range(visits.size if scale else 0):
        for side in range(2 if ground.noise.size else 0):
            moved = scale * shift[side, x]
            divergence[side, x] = moved * moved / (2 * ground.noise[x]) if moved else 0.0
        if divergence[0, x] or divergence[1, x]:
            first, second = (
                first + visits[x] * divergence[0, x],
                second + visits[x] * divergence[1, x],
            )
            triples[count] = x
            count += 1
    cost, best = cheapest_order(orders, first, second)
    changed, k = np.empty(count, np.int64), np.empty(count)
    own_visits, own_shift = np.empty(count), np.empty((2, count))
    likeness = 0
    for i in range(count):
        x = changed[i] = triples[i]
        k[i] = orders[1, best] * divergence[0, x] + orders[2, best] * divergence[1, x]
        own_visits[i] = visits[x]
        if k[i] * visits[x] > 1e-4 * cost / count:
            likeness = (likeness * 8191 + x) * 8191 + int(np.log(k[i]) / _ALIKE)
        own_shift[0, i], own_shift[1, i] = scale * shift[0, x], scale * shift[1, x]
    return mix, rows, cost, orders[0, best], likeness, (changed, k, own_visits, own_shift)


@kernel
def _least_scale(
    ground: Ground, shift: Floats, mix: float, leeway: float, rounding: float, close: float
) -> tuple[float, float, tuple[Rows, Rows], Floats]:
    """By secants, as the conflict is nearly linear beyond a threshold. 0 if none is enough."""
    rewards = np.empty(shift.shape)
    none = Rows(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    enough = 0.0, mix, (none, none), rewards
    scale, low, short, earlier, earlier_conflict = 1 + close / 2, 0.0, 0.0, 0.0, 0.0
    for _ in range(_MOST_SCALINGS):
        for side in range(2):
            for x in range(shift.shape[1]):
                moved = scale * shift[side, x] if ground.noise.size else 0.0
                rewards[side, x] = ground.rewards[x] + moved
        rows = none, none
        if not ground.noise.size:
            rows = tilted_rows(ground, shift[0], scale), tilted_rows(ground, shift[1], scale)
        first, second = Variant(rewards[0], rows[0]), Variant(rewards[1], rows[1])
        found = contrast(ground.network, ground.ending, first, second, mix, rounding, 0.0)
        before = mix
        for factor in leeway, 1 / leeway:
            other = factor * mix / (factor * mix + 1 - mix)
            if leeway > _LEAST_LEEWAY:
                rival = contrast(ground.network, ground.ending, first, second, other, rounding, 0.0)
                if rival.conflict > found.conflict:
                    found, mix = rival, other
                    break
        leeway **= 0.4 if mix == before else 0.7
        if found.conflict > 1:
            enough = scale, mix, rows, found.divergence
        elif not enough[0] and low and not found.conflict > 1.03 * short:
            break  # it has stopped growing
        else:
            low, short = scale, found.conflict
        if 1 < found.conflict < 1 + close or 0 < enough[0] - low < close * low:
            break
        slope = (found.conflict - earlier_conflict) / (scale - earlier)
        earlier, earlier_conflict, high = scale, found.conflict, enough[0] or 2 * scale
        scale += (1 + close / 2 - found.conflict) / slope
        scale = scale if low < scale < high else (low + high) / 2
    return enough
