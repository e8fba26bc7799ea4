"""What an answer claims of one quantity, beside what has been established so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from phistar.app.schema.answer import QuantityAnswer, Term
from phistar.app.schema.verify import Verdict
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.conclusions import Finding, Outcome
from phistar.solvers.measures.evaluation.plan import Estimate, NotApplicable, Quantity
from phistar.solvers.measures.evaluation.proofs import FLOW, Proof
from phistar.solvers.numerics.bracket import Bracket, is_closed

# Another solver's bracket may end nearer to the true number than ours. One this narrow settles it.
FINE = 1e-9
WHOLE = "bracket"


def slack(mdp: MDP) -> float:
    """The relative difference that comes of another machine adding in another order."""
    return 1e-11 + 8 * mdp.rounding


def contains(ends: Bracket, known: Bracket, slack: float) -> bool:
    pairs = (ends.lower, known.lower), (known.upper, ends.upper)
    return all(low <= high or math.isclose(low, high, rel_tol=slack) for low, high in pairs)


@dataclass(eq=False)
class Claim:
    """Its parts are the whole bracket, each term, and the lower-order term."""

    declared: Quantity
    shown: QuantityAnswer
    unfinished: bool
    other_version: bool  # then solving again does not repeat the answer's own steps
    slack: float
    proofs: Sequence[Proof] = ()
    outcome: Outcome | None = None
    known: dict[str, Bracket] = field(default_factory=dict)  # by part
    solved_again: bool = False
    fault: str | None = None

    @cached_property
    def ends(self) -> dict[str, Bracket]:
        parts: dict[str, QuantityAnswer | Term | None] = {WHOLE: self.shown}
        parts |= {f"term {name}": term for name, term in (self.shown.terms or {}).items()}
        parts["lower_order"] = self.shown.lower_order
        return {
            name: Bracket(
                self.declared.least if part.lower is None else part.lower,
                math.inf if part.upper is None else part.upper,
            )
            for name, part in parts.items()
            if part
        }

    @property
    def may_be_solved(self) -> bool:
        """It has no proofs to stand or fall by. A policy and prices may be only some of them."""
        bracketed = isinstance(self.outcome, Estimate) and not self.fault
        unproved = all(proof.kind == FLOW for proof in self.proofs)
        return self.declared.needs_solver and bracketed and unproved

    @property
    def needs_prices(self) -> bool:
        """Whether it shows what is read off prices, but not those."""
        shown = self.shown
        return bool(shown.bottlenecks or shown.tied_bottlenecks) and shown.prices is None

    def learn(self, outcome: Outcome) -> None:
        if isinstance(outcome, Estimate):
            parts = {WHOLE: outcome.bracket, "lower_order": outcome.lower_order}
            parts |= {f"term {name}": term for name, term in outcome.terms.items()}
            self.known |= {
                name: part & self.known.get(name, part) for name, part in parts.items() if part
            }

    def doubts(self) -> list[str]:
        """The parts that do not yet follow from what is known."""
        return [part for part in self.ends if not self._follows(part)]

    def undecided(self) -> bool:
        """Whether a narrower bracket could still confirm it."""
        doubts = self.doubts()
        return bool(doubts) and all(map(self._meets, doubts))

    def objection(self, part: str) -> str:
        ends, known = self.ends[part], self.known.get(part)
        if known is None:
            return f"It has no {part:.60}."
        claimed, found = (f"[{float(b.lower)!r}, {float(b.upper)!r}]" for b in (ends, known))
        if not self._meets(part):
            return f"Its {part} is {claimed}, but the number lies in {found}."
        if self.proofs and not self.solved_again:
            return f"Its {part} is {claimed}, but its certificate proves only {found}."
        return (
            f"Its {part} is {claimed}, with no proof. That is not refuted, but only {found} was "
            "confirmed in time. An answer that includes its certificates needs no search."
        )

    def finding(self) -> Finding:
        """What was found, with the ends that are claimed."""
        found = self.outcome
        assert found is not None
        if isinstance(found, Estimate):
            terms = {key: self.ends.get(f"term {key}", term) for key, term in found.terms.items()}
            lower_order = self.ends.get("lower_order")
            found = replace(found, bracket=self.ends[WHOLE], terms=terms, lower_order=lower_order)
        return Finding(self.declared, found, final=True)

    def verdict(self) -> Verdict:
        if isinstance(self.outcome, NotApplicable):
            return "not applicable"
        if self.solved_again:
            return "solved again"
        if self.shown.status == "estimated":
            return "trials repeated"
        return "proved" if self.proofs else "recomputed"

    def _follows(self, part: str) -> bool:
        if (known := self.known.get(part)) is None:
            return False
        fine = is_closed(min(known.lower, known.upper), known.upper, 2 * FINE)
        settled = self.solved_again and fine and self._meets(part)
        searched_again = self.solved_again and self.declared.searched
        return settled or contains(self.ends[part], known, self.slack + searched_again * 2 * FINE)

    def _meets(self, part: str) -> bool:
        known = self.known.get(part)
        return bool(
            known and contains(self.ends[part], Bracket(known.upper, known.lower), self.slack)
        )
