"""The search for a stage's upper end: a design against an adversary who maximises the relaxation.

The adversary is a stochastic policy with a mix of levels on each triple, so it visits all of them
and the design can neglect none. Both take multiplicative steps, and the multipliers κ and ν follow
the ratio of what the adversary spends to its budget.
"""

from collections.abc import Generator

import numpy as np

from phistar.solvers.flow.design import Design, IteratedPolicy
from phistar.solvers.measures.methods.pedel.relaxation import (
    Levels,
    design_proof,
    multiplier_unit,
    prove_design,
)
from phistar.solvers.measures.methods.pedel.stage import Stage, StageEnds

_ADVERSARY_STEP, _ADVERSARY_FLOOR = 1.2, 3e-4  # its step size; its floor, at most
_WASTE = 0.02  # of the budget, that the adversary's floor may spend
_STEPS, _MOST_ROUNDS = 10, 20  # steps between proofs, and proofs
_NEAR = 5  # slacks above the game's value; further off, no bound counts as stalled
_PROPORTIONAL, _INTEGRAL = 0.5, 0.15  # a multiplier moves by these powers of the spending ratio
_PRIOR_DECAY, _LEAST_PRIOR = 0.7, 0.003  # the weight of a column U³, for what the adversary misses
_LEAST_SHARE = 1e-3  # of a triple's levels in its mix, and of a multiplier in its largest value


class DesignSearch:
    def __init__(self, stage: Stage, table: Levels, earlier: "DesignSearch | None") -> None:
        """Starts from the solution for another stage, if there is one."""
        self._stage, self._table = stage, table
        share = stage.budget / (stage.h + 1)
        design, adversary = None, share / (share + stage.gaps)  # it starts near the budget
        self._mix = np.ones(table.visits.shape)  # of the levels
        self._multipliers, self._prior = np.full(2, 0.5), 1.0  # κ and ν, in their unit
        self._value = 0.0  # about what the adversary is sure of
        if earlier:
            design = stage.shifted(earlier._stage, earlier._design.policy, 1.0)
            adversary = stage.shifted(earlier._stage, earlier._adversary.policy, adversary)
            self._multipliers, self._prior = earlier._multipliers, earlier._prior
            if earlier._table.charged == table.charged:
                self._mix = stage.inherited(earlier._stage, earlier._mix) + _LEAST_SHARE
        self._mix /= self._mix.sum(axis=0)
        floor = min(_ADVERSARY_FLOOR, _WASTE * share / (float(stage.gaps.mean()) + share))
        self._design: Design = Design(stage.network, design)
        self._adversary: IteratedPolicy = IteratedPolicy(
            stage.network, adversary, floor, _ADVERSARY_STEP
        )

    def run(self, slack: float) -> Generator[None, None, StageEnds]:
        """Until the bound is within about `slack` of the relaxation's value, or stalls."""
        best = StageEnds()
        for _ in range(_MOST_ROUNDS):
            for _ in range(_STEPS):
                self._step()
                yield
            before, best = best.bracket.upper, best & self._proved()
            upper = best.bracket.upper
            stalled = upper * (1 + slack / 4) > before and upper < (1 + _NEAR * slack) * self._value
            if upper <= (1 + slack) * self._value or stalled:
                break
        return best

    def _step(self) -> None:
        stage, adversary, (visits, gaps) = self._stage, self._adversary, self._table
        rate, gap = (self._mix * visits).sum(axis=0), (self._mix * gaps).sum(axis=0)
        arrivals, prior = adversary.occupancy[stage.triples], stage.reach**3
        column = arrivals * rate
        self._design.update_dense(column + self._prior * column.sum() * (prior / prior.sum()))
        self._prior = max(self._prior * _PRIOR_DECAY, _LEAST_PRIOR)

        inverse = stage.counted / self._design.occupancy[stage.triples]
        spent = np.array((arrivals @ gap, adversary.occupancy @ stage.gaps)) / stage.budget
        earned = float(column @ inverse)
        self._value = earned / max(spent.max(), 1.0)
        unit, spent = multiplier_unit(stage, inverse), spent.clip(0.2, 5.0)
        most = earned / stage.budget / unit
        self._multipliers = (self._multipliers * spent**_INTEGRAL).clip(_LEAST_SHARE * most, most)
        charge, price = self._multipliers * spent**_PROPORTIONAL * unit

        # A level gains weight if its reward less its charge is above the mix's.
        worth = visits * inverse
        ahead, behind = worth + charge * gap, rate * inverse + charge * gaps
        self._mix *= np.square(np.minimum(ahead, 10 * behind) / (behind + 1e-300)) + 1e-6
        self._mix = self._mix / self._mix.sum(axis=0) + _LEAST_SHARE / len(visits)
        costs = price * stage.gaps
        costs[stage.triples] += charge * (self._mix * gaps).sum(axis=0)
        adversary.improve(stage.padded((self._mix * worth).sum(axis=0)), costs)

    def _proved(self) -> StageEnds:
        stage, charged = self._stage, self._table.charged
        proof = design_proof(stage, self._design.policy, self._multipliers * (charged, 1), charged)
        return StageEnds(prove_design(stage, proof, self._table), above=proof)
