"""What an answer claims of one quantity, beside what has been established so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from phistar.app.schema.answer import QuantityAnswer, Term
from phistar.app.schema.verify import Check, Verdict
from phistar.solvers.measures.conclusions import Outcome
from phistar.solvers.measures.evaluation.plan import Estimate, Infinite, Quantity
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.numerics.bracket import Bracket, is_closed
from phistar.solvers.numerics.digits import show_bracket

# Another solver's bracket may end nearer to the true number than ours. One this narrow settles it.
FINE = 1e-9
WHOLE = "bracket"


@dataclass(eq=False)
class Claim:
    """Its parts are the whole bracket, each term, and the lower-order term."""

    declared: Quantity
    shown: QuantityAnswer
    unfinished: bool
    slack: float  # relative, for rounding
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
    def has_certificate(self) -> bool:
        return self.shown.prices is not None or bool(self.shown.proofs or self.shown.confusions)

    @property
    def needs_proofs(self) -> bool:
        """Whether it shows what is read off proofs, but not those."""
        read_off = self.shown.bottlenecks or self.shown.tied_bottlenecks or self.shown.explanation
        return bool(read_off) and not self.has_certificate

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
        if self.has_certificate and not self.solved_again:
            return f"Its {part} is {claimed}, but its certificate proves only {found}."
        return f"Its {part} is {claimed}, with no proof, and only {found} was confirmed in time."

    def as_claimed(self, found: Estimate) -> Estimate:
        """What was found, with the ends that are claimed."""
        terms = {name: self.ends.get(f"term {name}", term) for name, term in found.terms.items()}
        lower_order = self.ends.get("lower_order")
        return replace(found, bracket=self.ends[WHOLE], terms=terms, lower_order=lower_order)

    def check(self) -> Check:
        name = self.declared.name
        if self.fault:
            return Check(subject=name, verdict="FAILED", detail=self.fault)
        if isinstance(self.outcome, Infinite):
            return Check(subject=name, verdict="recomputed", detail="infinite")
        if not isinstance(self.outcome, Estimate):
            return Check(subject=name, verdict="not applicable")
        verdict: Verdict = "proved" if self.proofs else "recomputed"
        return Check(
            subject=name,
            verdict="solved again" if self.solved_again else verdict,
            detail=show_bracket(self.shown.lower, self.shown.upper),
        )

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


def contains(ends: Bracket, known: Bracket, slack: float) -> bool:
    pairs = (ends.lower, known.lower), (known.upper, ends.upper)
    return all(low <= high or math.isclose(low, high, rel_tol=slack) for low, high in pairs)
