"""The search for a design: a game against an adversary who maximises the relaxation.

The adversary is a stochastic policy with a mix of levels on each triple, so it visits all of them
and the design can neglect none. Its two budgets are held by the multipliers, which follow its
overspending. Both sides take small multiplicative steps.
"""

from collections.abc import Generator

import numpy as np

from phistar.solvers.measures.methods.pedel.relaxation import (
    Levels,
    design_proof,
    multiplier_unit,
    prove_design,
)
from phistar.solvers.measures.methods.pedel.stage import Finding, Stage, evidence
from phistar.solvers.measures.methods.pedel.tuning import DESIGN, Pace, Tuned, cover, improve

_ADVERSARY_STEP, _LEAST_CHANCE = 1.2, 3e-4
_WASTE = 0.02  # of the budget, that its least chances may spend
_STEPS, _MOST_ROUNDS = 10, 20  # steps between proofs, and proofs
_NEAR = 5  # slacks above the game's value; further off, no bound counts as stalled
_AT_ONCE, _LASTING = 0.5, 0.15  # powers of the overspending, by which a multiplier moves
_PRIOR, _FADING, _LEAST_PRIOR = 1.0, 0.7, 0.003  # a column U³, while the adversary is poor
_LEAST_MULTIPLIER = 0.001  # times the game's value over ε'
_LEAST_LEVEL = 1e-3  # weight in a triple's mix
_SHORT_DESIGNS = 4, 12, 36  # stages


class Designing:
    def __init__(self, stage: Stage, table: Levels, earlier: "Designing | None") -> None:
        self._stage, self._table, self._charged = stage, table, table.charged
        self._design: Tuned = Tuned(stage, DESIGN, earlier._design if earlier else None)
        # The adversary starts near the budget, and its least chances must leave most of that.
        share = stage.budget / (stage.h + 1)
        least = min(_LEAST_CHANCE, _WASTE * share / (float(stage.gaps.mean()) + share))
        pace, frugal = Pace(_ADVERSARY_STEP, least), share / (share + stage.gaps)
        self._adversary: Tuned = Tuned(stage, pace, earlier._adversary if earlier else None, frugal)
        self._mix = np.ones(table.visits.shape)  # of the levels
        self._multipliers, self._prior = np.full(2, 0.5), _PRIOR  # κ and ν, in their unit
        self._value = 0.0  # about what the adversary is sure of
        if earlier:
            self._multipliers, self._prior = earlier._multipliers, earlier._prior
            if earlier._charged == self._charged:
                self._mix = stage.inherited(earlier._stage, earlier._mix) + _LEAST_LEVEL
        self._mix /= self._mix.sum(axis=0)

    def play(self, slack: float) -> Generator[None, None, Finding]:
        """Until the bound is within about `slack` of the relaxation's value, or stalls."""
        best = Finding()
        for _ in range(_MOST_ROUNDS):
            for _ in range(_STEPS):
                self._step()
                yield
            before, best = best.bracket.upper, best & self._proved(0)
            upper = best.bracket.upper
            stalled = upper * (1 + slack / 4) > before and upper < (1 + _NEAR * slack) * self._value
            if upper <= (1 + slack) * self._value or stalled:
                break
        # Where play soon forgets its past, a proof needs only the design's last steps.
        for steps in _SHORT_DESIGNS:
            if 2 * steps <= self._stage.h:
                short = self._proved(self._stage.h + 1 - steps)
                if short.bracket.upper <= (1 + slack / 2) * best.bracket.upper:
                    return short
                yield
        return best

    def _step(self) -> None:
        stage, design, adversary = self._stage, self._design, self._adversary
        visits, gaps = self._table
        rate, gap = (self._mix * visits).sum(axis=0), (self._mix * gaps).sum(axis=0)
        column, prior = adversary.visits * rate, stage.reach**3
        cover(design.play, column + self._prior * column.sum() * (prior / prior.sum()))
        self._prior = max(self._prior * _FADING, _LEAST_PRIOR)

        spent = np.array((adversary.visits @ gap, adversary.occupancy @ stage.gaps)) / stage.budget
        earned = float(column @ design.inverse)
        self._value = earned / max(spent.max(), 1.0)
        unit, spent = multiplier_unit(stage, design.inverse), np.clip(spent, 0.2, 5.0)
        most = earned / stage.budget / unit
        self._multipliers = np.clip(
            self._multipliers * spent**_LASTING, _LEAST_MULTIPLIER * most, most
        )
        charge, price = self._multipliers * spent**_AT_ONCE * unit

        worth = visits * design.inverse
        pro, con = worth + charge * gap, rate * design.inverse + charge * gaps
        self._mix *= np.square(np.minimum(pro, 10 * con) / (con + 1e-300)) + 1e-6
        self._mix = self._mix / self._mix.sum(axis=0) + _LEAST_LEVEL / len(visits)
        costs = price * stage.gaps
        costs[stage.triples] += charge * (self._mix * gaps).sum(axis=0)
        improve(adversary.play, (self._mix * worth).sum(axis=0), costs)

    def _proved(self, first_stage: int) -> Finding:
        stage, multipliers = self._stage, self._multipliers * (self._charged, 1)
        policy = self._design.policy[stage.problem.mdp.first_triple_of_stage[first_stage] :]
        proof = design_proof(stage, policy, multipliers, self._charged)
        return Finding(prove_design(stage, proof, self._table), above=evidence(proof))
