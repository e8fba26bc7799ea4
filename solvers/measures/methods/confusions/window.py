"""The first stages of an MDP as the search sees them, in units of ε, and the way back."""

from collections.abc import Sequence

import numpy as np

from phistar.solvers.measures.methods.confusions.check import Change, Confusion, Hypotheses, Means
from phistar.solvers.measures.methods.confusions.fitting import Fit
from phistar.solvers.measures.methods.confusions.landscapes import landscape
from phistar.solvers.measures.methods.confusions.shifts import Ground
from phistar.solvers.numerics.arrays import Floats, frozen


class Window:
    def __init__(self, hypotheses: Hypotheses, most_work: float) -> None:
        """A pass over it reads at most so many entries, unless the first two stages have more."""
        self.hypotheses, mdp = hypotheses, hypotheses.mdp
        work = mdp.first_triple_of_stage[1:] * mdp.pass_work(1)
        last = max(int(np.searchsorted(work, most_work, side="right")) - 1, 1)
        last = min(last, mdp.stage_starts.size, mdp.horizon - 1)
        self.work, self.is_whole = float(work[last]), work[last] == work[-1]
        network, rewards = hypotheses.up_to(last)
        # A conflict of one unit leaves room for all that the check takes off for rounding.
        largest = last + 1 if hypotheses.reward_free else hypotheses.largest_value
        rounding = 3 * hypotheses.reading_error + 100 * mdp.rounding * largest
        self.unit = hypotheses.epsilon * (1 + 1e-5) + rounding
        self._weights = mdp.stage_weights[mdp.triple_stage[: rewards.size]]
        noise = np.square(self._weights) if hypotheses.unknown == "rewards" else np.empty(0)
        noise = frozen(noise * (noise > 1e-100), np.float64)
        rewards = np.maximum(rewards, -1e18 * self.unit) / self.unit
        self.landscape = landscape(
            Ground(network, mdp.ending, mdp.can_end_early, rewards, rewards, noise)
        )

    def confusions(self, fits: Sequence[Fit], weights: Floats) -> list[Confusion]:
        grounds = {id(fit.landscape): fit.landscape.ground for fit in fits}
        own = {key: self._own_rewards(ground) for key, ground in grounds.items()}
        return [
            self._confusion(fit, float(weight), own[id(fit.landscape)])
            for fit, weight in zip(fits, weights, strict=True)
        ]

    def _confusion(self, fit: Fit, weight: float, rewards: Means | None) -> Confusion:
        mix, order, _ = fit.balance
        first, second = (self._change(fit, side) for side in (0, 1))
        if not second.triples.size:
            first, second, mix = second, first, 1 - mix
        return Confusion(
            weight, order if first.triples.size else 1.0, mix, (first, second), rewards
        )

    def _change(self, fit: Fit, side: int) -> Change:
        if self.hypotheses.unknown != "rewards":
            return Change(fit.rows[side])
        moved = fit.shift[side] != 0
        triple = fit.row[0][moved]
        shift = fit.shift[side, moved] / self._weights[triple] * self.unit
        return Change(means=Means(triple, self.hypotheses.given_means[triple] + shift))

    def _own_rewards(self, ground: Ground) -> Means | None:
        if not self.hypotheses.reward_free:
            return None
        paid = np.minimum(ground.rewards * self.unit, 1.0)
        return Means(np.flatnonzero(paid), paid[paid > 0])
