"""MOCA (Wagenmaker, Simchowitz and Jamieson, COLT 2022, Algorithms 4 to 6), over CovGame.

A round at tolerance ε goes from the last stage to the first. It sorts the states into buckets by
Ŵ = 2^(−i), and for each ε_l = H/2^l visits their active pairs, follows the policy already chosen,
and drops the actions whose mean return is too far below the best. Rounds at H/2, H/4, ... go on
until every state has one action left, or a final round at the user's ε. Logarithms are base 2.
"""

import math
from collections.abc import Generator

import numpy as np

from phistar.solvers.learners.algorithm import BEST_POLICY, Algorithm, Departure, Need
from phistar.solvers.learners.covering import cover, player, restart_optimist
from phistar.solvers.learners.loop import Phase, Phases
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.settings import BONUS_SCALE
from phistar.solvers.numerics.arrays import Bools, Floats, Ints
from phistar.solvers.numerics.compiled import inlined

_REACH_SLACK = 32  # the paper's explorer gives Ŵ ≤ W ≤ 32·Ŵ


class Moca(Algorithm):
    name, title, family = "moca", "MOCA", BEST_POLICY
    statistic = "tolerance of the last whole round; 0 once every state has one action left"
    options = (BONUS_SCALE,)
    bounds = ("moca", "minimax_bpi")
    told = Need.LIVE_TRIPLES | Need.REACHABILITY | Need.REWARD_SAMPLES
    effort = 0.2
    changes = (
        Departure(
            "explorer",
            "CovGame collects the visits, since the constants of Learn2Explore allow no run.",
            keeps_guarantee=True,
        ),
        Departure(
            "reachability",
            "MOCA is told the true W, and takes the least power of 2 above W/32 for its estimate. "
            "The final round sizes a bucket by the sum of W over its undecided states.",
            keeps_guarantee=True,
        ),
    )

    def phases(self) -> Phases:
        learner, settings = self.learner, self.settings
        self._live = learner.cells["available"].copy()
        self._policy: Ints = self._live.argmax(axis=2)
        horizon = learner.sizes[2]
        rounds = max(1, math.ceil(math.log2(horizon / settings.epsilon)))
        for m in range(1, rounds + 1):
            tolerance = settings.epsilon if m == rounds else horizon / 2**m
            decided = yield from self._round(tolerance, settings.delta / (36 * m * m), m == rounds)
            learner.state["statistic"] = 0.0 if decided else tolerance
            if decided:
                return

    def recommend(self) -> Ints:
        return self._policy

    def _round(
        self, epsilon: float, delta: float, final: bool
    ) -> Generator[Phase | None, None, bool]:
        """MOCA-SE. True if every state is left with one action."""
        states, actions, horizon = self.learner.sizes
        buckets = max(1, math.ceil(math.log2(64 * horizon**2 * states / epsilon)))
        levels = max(0, math.ceil(math.log2(horizon / epsilon)))
        events = horizon * buckets * (levels + 1)
        iota, risk = math.log2(states * actions * events / delta), delta / events
        decided = True
        for h in reversed(range(horizon)):
            active, reach = self._live[h].copy(), self.learner.nodes["reach"][h, :-2]
            with np.errstate(divide="ignore"):
                bucket = np.floor(math.log2(_REACH_SLACK) - np.log2(reach))
            for i in np.unique(bucket[bucket <= buckets]):
                for level in range(1, levels + 1):
                    margin = 2**i * horizon / 2**level / 2**8
                    visits = 4 * horizon**2 * iota / margin**2
                    yield from self.eliminate(h, active, bucket == i, visits, margin, risk)
                if final and (undecided := (bucket == i) & (active.sum(axis=1) > 1)).any():
                    # The paper's 2^(1−j) bounds the chance of getting to any of these states.
                    chance = 2.0 ** math.ceil(math.log2(min(1.0, reach[undecided].sum())))
                    margin = epsilon / (4 * horizon * buckets * chance)
                    visits = 4 * horizon**2 * iota / margin / margin
                    yield from self.eliminate(h, active, undecided, visits, margin, risk)
            decided &= bool((active.sum(axis=1) <= 1).all())
            yield None
        return decided

    def eliminate(
        self, h: int, active: Bools, among: Bools, visits: float, margin: float, delta: float
    ) -> Phases:
        """Drop actions of stage h from `active`, [s][a], by their first returns."""
        undecided = among & (active.sum(axis=1) > 1)
        if not undecided.any():
            return
        cells, returns = self.learner.cells, np.zeros(active.shape)
        visits = max(1.0, np.ceil(visits * self.settings[BONUS_SCALE] ** 2))
        chosen = self._policy[h + 1 :, :, None] == np.arange(active.shape[1])
        cells["available"] = np.concatenate(
            [self._live[:h], [active], self._live[h + 1 :] & chosen]
        )
        cells["target"] = 0
        cells["target"][h][active & undecided[:, None]] = visits
        restart_optimist(self, delta)
        yield from cover(self.learner, Phase(_RULE, (h, returns)))
        means = np.where(active, returns / visits, -np.inf)[undecided]
        active[undecided] = means >= means.max(axis=1, keepdims=True) - margin
        self._policy[h, undecided] = means.argmax(axis=1)


@inlined
def _add_return(learner: Learner, own: tuple[int, Floats]) -> None:
    """Only a pair's first returns count, so that their number is fixed in advance."""
    h, returns = own
    s, a = learner.path[h].state, learner.path[h].action
    if s >= 0 and learner.cells[h, s, a].visits <= learner.cells[h, s, a].target:
        for later in range(h, learner.path.size):
            returns[s, a] += learner.path[later].reward


_RULE = player("moca", _add_return)
