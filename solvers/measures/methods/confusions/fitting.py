"""From rough shifts to a true confusion: refined, then scaled until its conflict just exceeds ε."""

import math
from typing import NamedTuple

import numpy as np

from phistar.solvers.measures.methods.confusions.check import (
    Change,
    Confusion,
    Means,
    divergence_factors,
)
from phistar.solvers.measures.methods.confusions.contrast import Rows, Variant, contrast
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses
from phistar.solvers.measures.methods.confusions.instances import Instance
from phistar.solvers.measures.methods.confusions.shifts import Balance, BaseMDP, refine
from phistar.solvers.measures.methods.confusions.tilting import tilted_rows
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import kernel

NEAR_MIX, FAR_MIX = 1.6, 3.0  # first steps in the mix's odds, after shaping and without it
_MOST_STEPS, _STEP_WORK = 8, 1e7  # of shaping, and the entries that they may read
_MOST_SCALINGS = 8
_CLOSE = 0.002, 0.02  # how near the least scale is found, on small MDPs and on large ones
_LEAST_MIX_STEP = 1.15  # a factor in the mix's odds
_HOPELESS = 1.4  # a refined confusion that the design covers this many times is not scaled


class Fit(NamedTuple):
    """A confusion in the search's units."""

    instance: Instance
    triples: Ints  # that change
    divergence: Floats  # on them, as in a `Contrast`
    visits: Floats  # the design that it was shaped for, on them
    shift: Floats  # [side][changed triple]
    rows: tuple[Rows, Rows]
    balance: Balance
    cost: float  # η·k for that design


def _order_table(delta: float) -> Floats:
    """Rows of an order w and its `divergence_factors`. The last, of no order, is for coupling."""
    w = 1 / (1 + np.exp(np.linspace(12, -12, 65)))
    distance = -np.log((1 - delta) ** w * delta ** (1 - w) + delta**w * (1 - delta) ** (1 - w))
    coupling = np.nan, *divergence_factors(None, delta)
    return np.vstack((np.column_stack((w, w / distance, (1 - w) / distance, 0 * w)), coupling))


class Fitter:
    def __init__(
        self, hypotheses: Hypotheses, unit: float, delta: float, random: np.random.Generator
    ) -> None:
        """Confusions are shaped for this `delta`, whatever the bound's."""
        self._random = random
        self._hypotheses, self._unit, self._model = hypotheses, unit, hypotheses.model
        self.orders, self._rounding = _order_table(delta), self._model.rounding

    def fit(
        self, instance: Instance, visits: Floats, shift: Floats, start: Balance, episodes: float
    ) -> Fit | None:
        """None if there is no confusion near, or `episodes` of these visits would cover it."""
        base = instance.window(int(self._model.triple_stage[visits.size - 1]))[0]
        # Shaping is exact for means. For rows, it can lead away from what is truly cheap.
        exact, random = self._hypotheses.noisy, self._random
        steps = _MOST_STEPS if exact else int(random.integers(2, _MOST_STEPS + 1))
        optimism = max(random.uniform(-1 if exact else 0, 1), 0.0)
        steps = min(steps, 1 + int(_STEP_WORK / self._model.pass_work(visits.size)))
        cost, *balance = refine(base, visits, self.orders[:-1], shift, start, steps, optimism)
        if not (cost < math.inf and cost * episodes < _HOPELESS):
            return None
        return self.scale(instance, visits, shift, Balance(*balance), NEAR_MIX)

    def scale(
        self, instance: Instance, visits: Floats, shift: Floats, start: Balance, mix_step: float
    ) -> Fit | None:
        """The shifts as they are, but for their size. The mix's odds move by up to `mix_step`."""
        hypotheses, stage = self._hypotheses, self._model.triple_stage
        shift = self._stationary(shift) if hypotheses.pooled_counts else shift
        moved = np.flatnonzero(shift.any(axis=0))
        if not moved.size:
            return None
        base = instance.up_to(min(stage[moved[-1]] + 1, stage[visits.size - 1]))
        shift = np.ascontiguousarray(shift[:, : base.rewards.size])
        close = min(max(2e-5 * visits.size, _CLOSE[0]), _CLOSE[1])
        scale, mix, rows, found = _least_scale(
            base, shift, start.mix, mix_step, self._rounding, close
        )
        if not scale:
            return None
        shift, divergence = scale * shift.take(moved, axis=1), found.take(moved, axis=1)
        if hypotheses.noisy:  # a coupling would depend on σ, and the floor has them all
            divergence[:2], divergence[2] = shift * shift / (2 * base.noise[moved]), 1e100
        costs = self.orders[:, 1:] @ (divergence @ (own := visits[moved]))
        if not 0 < (cost := costs.min()) < math.inf:
            return None
        balance = Balance(mix, self.orders[costs[:-1].argmin(), 0], start.blend)
        return Fit(instance, moved, divergence, own, shift, rows, balance, cost)

    def _stationary(self, shift: Floats) -> Floats:
        """Each live pair's mean shift at every stage, with the largest as large as it was."""
        hypotheses, model = self._hypotheses, self._model
        weight = model.stage_weights[:, None] if hypotheses.noisy else np.ones((model.horizon, 1))
        weight = weight * (weight > 1e-50)
        weight[-1] *= hypotheses.noisy  # no row of the last stage counts
        plain = np.where(weight > 0, shift.reshape(2, model.horizon, -1) / weight, 0.0)
        live = hypotheses.live_sites.repeat(np.diff(model.network.first_row))
        mean = plain.mean(axis=1, keepdims=True) * live
        mean *= np.abs(plain).max() / (np.abs(mean).max() or 1)
        return np.asarray(mean * weight).reshape(2, -1)

    def confusion(self, fit: Fit, weight: float, order: float, rewards: Means | None) -> Confusion:
        """In the user's units."""
        mix, (first, second) = fit.balance.mix, (self._change(fit, side) for side in (0, 1))
        if not second.triples.size:
            first, second, mix = second, first, 1 - mix
        own = None if math.isnan(order) else order if first.triples.size else 1.0
        return Confusion(weight, own, mix, (first, second), rewards)

    def _change(self, fit: Fit, side: int) -> Change:
        hypotheses, model, rows = self._hypotheses, self._model, fit.rows[side]
        named = model.ending.size if hypotheses.pooled_counts else model.live_triples
        if not hypotheses.noisy:
            end = rows.triple.searchsorted(named)
            return Change(Rows(rows.triple[:end], rows.successor[:end], rows.probability[:end]))
        moved = (fit.shift[side] != 0) & (fit.triples < named)
        triple = fit.triples[moved]
        shift = (
            fit.shift[side, moved] / model.stage_weights[model.triple_stage[triple]] * self._unit
        )
        return Change(means=Means(triple, hypotheses.given_means[triple] + shift))


@kernel
def _least_scale(
    base: BaseMDP, shift: Floats, mix: float, mix_step: float, rounding: float, close: float
) -> tuple[float, float, tuple[Rows, Rows], Floats]:
    """The least scale whose conflict exceeds 1, or 0 if none does; its mix, rows and divergences.

    It is found by secants, as the conflict is nearly linear beyond a threshold.
    """
    rewards = np.empty(shift.shape)
    none = Rows(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    enough = 0.0, mix, (none, none), rewards
    scale, low, short, earlier, earlier_conflict = 1 + close / 2, 0.0, 0.0, 0.0, 0.0
    for _ in range(_MOST_SCALINGS):
        for side in range(2):
            for x in range(shift.shape[1]):
                moved = scale * shift[side, x] if base.noise.size else 0.0
                rewards[side, x] = base.rewards[x] + moved
        rows = none, none
        if not base.noise.size:
            rows = tilted_rows(base, shift[0], scale), tilted_rows(base, shift[1], scale)
        first, second = Variant(rewards[0], rows[0]), Variant(rewards[1], rows[1])
        found = contrast(base.network, base.ending, first, second, mix, rounding, 0.0)
        before = mix
        for factor in mix_step, 1 / mix_step:
            other = factor * mix / (factor * mix + 1 - mix)
            if mix_step > _LEAST_MIX_STEP:
                rival = contrast(base.network, base.ending, first, second, other, rounding, 0.0)
                if rival.conflict > found.conflict:
                    found, mix = rival, other
                    break
        mix_step **= 0.4 if mix == before else 0.7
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
