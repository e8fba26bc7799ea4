"""From rough shifts to a true confusion: refined, then scaled until its conflict just exceeds ε."""

from functools import partial
from typing import NamedTuple

import numpy as np

from phistar.solvers.measures.methods.confusions.contrast import (
    Rows,
    Variant,
    contrast,
)
from phistar.solvers.measures.methods.confusions.seeds import Landscape
from phistar.solvers.measures.methods.confusions.shifts import Balance, Ground, refine
from phistar.solvers.measures.methods.confusions.tilting import tilted_rows
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import kernel

_MOST_STEPS, _STEP_WORK = 8, 1e7  # of shaping: one try must stay short
_MOST_SCALINGS = 8
_CLOSE = 0.002  # in conflict or in scale
_HOPELESS = 1.4  # estimated cost, over what would be covered


class Fit(NamedTuple):
    row: tuple[Ints, Floats]  # the changed triples, and k on them
    cost: float  # η·k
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
        if not (cost < np.inf and cost * episodes < _HOPELESS):
            return None
        scaled = partial(self.scale, land, visits, shift, Balance(*balance))
        # Means can move without limit, so if no scale is enough, the mix is just past its best.
        return scaled(1.0) or (scaled(1.5) if land.ground.noise.size else None)

    def scale(
        self, land: Landscape, visits: Floats, shift: Floats, start: Balance, leeway: float
    ) -> Fit | None:
        """The shifts as they are, but for their size. The mix's odds may move by `leeway`."""
        ground = land.ground
        close = max(_CLOSE, min(0.02, 2e-5 * visits.size))
        scale, mix, rows, divergence = _least_scale(
            ground, shift, start.mix, leeway, self._rounding, close
        )
        if not scale:
            return None
        triples = np.flatnonzero(shift.any(axis=0) if ground.noise.size else divergence.any(axis=0))
        shift, divergence = scale * shift[:, triples], divergence[:, triples]
        if ground.noise.size:
            divergence = np.square(shift) / (2 * ground.noise[triples])
        costs = divergence @ visits[triples] @ self._orders[1:]
        order, *shares = self._orders[:, costs.argmin()]
        if not 0 < costs.min() < np.inf:
            return None
        row, balance = (triples, shares @ divergence), Balance(mix, float(order), start.lean)
        return Fit(row, costs.min(), visits[triples], shift, rows, balance, land)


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
        for factor in leeway, 1 / leeway:
            other = factor * mix / (factor * mix + 1 - mix)
            if leeway > 1:
                rival = contrast(ground.network, ground.ending, first, second, other, rounding, 0.0)
                if rival.conflict > found.conflict:
                    found, mix = rival, other
                    break
        leeway **= 0.7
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
