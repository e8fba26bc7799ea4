"""Each claimed bracket must contain one that is established here.

Proofs establish it, or a computation that needs none. Where the answer holds no proof, the quantity
is solved again.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from phistar.app.core.answer_proofs import read_proofs
from phistar.app.core.verification import first_release
from phistar.app.core.verification.fields import slack
from phistar.app.schema.answer import Analysis, QuantityAnswer, Term
from phistar.app.schema.verify import Check, Verdict
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.conclusions import Finding, Outcome
from phistar.solvers.measures.evaluate import investigate
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.plan import Estimate, Infinite, Quantity, flow_plan
from phistar.solvers.measures.evaluation.proofs import FLOW, Proof, Refuted, of_kind
from phistar.solvers.measures.evaluation.question import Question
from phistar.solvers.measures.evaluation.workspace import Workspace
from phistar.solvers.measures.recheck import recheck
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.measures.relations import tightened
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.blas import one_blas_thread
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket, is_closed
from phistar.solvers.numerics.digits import show_bracket

# Another solver's bracket may end nearer to the true number than ours. One this narrow settles it.
_FINE = 1e-9


@dataclass(eq=False)
class _Case:
    """One quantity: what is claimed of it, and what has been established."""

    declared: Quantity
    claim: QuantityAnswer
    unfinished: bool
    proofs: Sequence[Proof] = ()
    outcome: Outcome | None = None
    known: dict[str, Bracket] = field(default_factory=dict)  # by part; "" is the whole
    solved: bool = False
    fault: str | None = None

    @property
    def claimed(self) -> dict[str, Bracket]:
        parts: dict[str, QuantityAnswer | Term] = {"": self.claim, **(self.claim.terms or {})}
        if self.claim.lower_order:
            parts["lower_order"] = self.claim.lower_order
        return {name: _ends(part, self.declared.least) for name, part in parts.items()}

    @property
    def has_certificate(self) -> bool:
        claim = self.claim
        return claim.prices is not None or bool(claim.proofs or claim.confusions)

    def learn(self, outcome: Outcome) -> None:
        if isinstance(outcome, Estimate):
            parts = {"": outcome.bracket, **outcome.terms}
            if outcome.lower_order:
                parts["lower_order"] = outcome.lower_order
            self.known |= {name: part & self.known.get(name, part) for name, part in parts.items()}


class Court:
    def __init__(
        self, mdp: MDP, inputs: Inputs, result: Analysis, deadline: float, threads: int | None
    ) -> None:
        self._mdp, self._result, self._threads = mdp, result, threads
        self._question = Question(mdp, inputs, Workspace(mdp), deadline)
        self._old = first_release.wrote(result)
        self._cases = [
            _Case(QUANTITIES[name], claim, name in (result.unfinished or ()))
            for name, claim in result.quantities.items()
        ]

    def judge(self) -> tuple[list[Check], list[Finding]]:
        """A check for each quantity, and the claims that stand, as an evaluation has them."""
        inputs = self._question.inputs
        with one_blas_thread():
            for case in self._cases:
                case.fault = self._attempt(self._hear, case)
            self._solve_again([case for case in self._unproved() if self._wanting(case)], inputs)
            fine = replace(inputs, tolerance=min(inputs.tolerance, _FINE), exhaustive=True)
            self._solve_again([case for case in self._unproved() if self._undecided(case)], fine)
            for case in self._cases:
                case.fault = case.fault or self._attempt(self._decide, case)
        checks = [self._check(case) for case in self._cases]
        return checks, [self._finding(case) for case in self._cases if not case.fault]

    @staticmethod
    def _attempt(step: Callable[[_Case], None], case: _Case) -> str | None:
        try:
            with np.errstate(all="ignore"):  # a proof that overflows proves nothing
                step(case)
        except Refuted as fault:
            return str(fault)
        return None

    def _hear(self, case: _Case) -> None:
        """What the answer's own proofs establish."""
        claim, policy = case.claim, self._result.exploration_policy
        if case.declared.name == "coverage" and policy is not None:
            if claim.policy is not None and not np.array_equal(policy, claim.policy):
                raise Refuted("Its policy is not the exploration_policy.")
            claim = claim.model_copy(update={"policy": policy})
        case.proofs = read_proofs(self._mdp, claim)
        question = replace(self._question, proofs=case.proofs)
        # What was cut off may not have waited for W, which can take longer than any time limit.
        hasty = replace(question, workspace=Workspace(self._mdp), deadline=-math.inf)
        for attempt in (hasty, question) if case.unfinished and not case.proofs else (question,):
            case.outcome = recheck(case.declared, attempt)
            case.learn(case.outcome)
            if not any(self._doubts(case)):
                return

    def _unproved(self) -> list[_Case]:
        """Those that have no certificate to stand or fall by."""
        self._tighten()
        return [
            case
            for case in self._cases
            if case.declared.needs_solver
            and isinstance(case.outcome, Estimate)
            and (self._old or not case.has_certificate)
            and not case.fault
        ]

    def _wanting(self, case: _Case) -> bool:
        claim = case.claim
        read_off_proofs = claim.bottlenecks or claim.tied_bottlenecks or claim.explanation
        return any(self._doubts(case)) or (bool(read_off_proofs) and not case.has_certificate)

    def _undecided(self, case: _Case) -> bool:
        doubts = [(case.claimed[part], case.known.get(part)) for part in self._doubts(case)]
        return bool(doubts) and all(known and self._meet(ends, known) for ends, known in doubts)

    def _solve_again(self, cases: list[_Case], inputs: Inputs) -> None:
        if not cases:
            return
        halfway = (clock.now() + self._question.deadline) / 2
        question = Question(self._mdp, inputs, Workspace(self._mdp), halfway)
        fresh = investigate(question, [case.declared.name for case in cases], self._threads)
        for case, (_, outcome, _) in zip(cases, fresh, strict=True):
            case.learn(outcome)
            case.outcome, case.solved = case.outcome if case.solved else outcome, True

    def _tighten(self) -> None:
        known = {case.declared.name: case.known[""] for case in self._cases if case.known}
        known = tightened(self._mdp, known)
        for case in self._cases:
            if case.known:
                case.known[""] = known[case.declared.name]

    def _doubts(self, case: _Case) -> Iterator[str]:
        """The parts whose claims do not yet follow."""
        for part, ends in case.claimed.items():
            known = case.known.get(part)
            settled = case.solved and known and _is_fine(known) and self._meet(ends, known)
            if known is None or not (settled or _holds(ends, known, slack(self._mdp))):
                yield part

    def _meet(self, ends: Bracket, known: Bracket) -> bool:
        return _holds(ends, Bracket(known.upper, known.lower), slack(self._mdp))

    def _decide(self, case: _Case) -> None:
        self._tighten()
        claim, outcome = case.claim, case.outcome
        bracketed = claim.status not in ("infinite", "not_applicable")
        if not isinstance(outcome, Estimate):
            says_nothing = case.claimed == {"": Bracket(case.declared.least, math.inf)}
            if case.proofs or (bracketed and not (case.unfinished and says_nothing)):
                raise Refuted(f"It can have no bracket and no proof. {outcome}")
            if bracketed:  # time ran out before it was even looked at
                case.outcome = Estimate(UNKNOWN)
            return
        if not bracketed:
            raise Refuted(f"It is not {claim.status}, but lies in {_shown(case.known[''])}.")
        for part, ends in case.claimed.items():
            if ends.lower > ends.upper:
                raise Refuted(f"The ends of its {part or 'bracket'} cross.")
        for part in self._doubts(case):
            raise Refuted(self._objection(case, part))
        self._decide_on_flow(case, outcome)

    def _objection(self, case: _Case, part: str) -> str:
        ends, known = case.claimed[part], case.known.get(part)
        if known is None:
            return f"It has no part {part!r:.60}."
        claims = f"{f'Its {part}' if part else 'It'} claims [{ends.lower!r}, {ends.upper!r}], but"
        found = f"[{float(known.lower)!r}, {float(known.upper)!r}]"
        if not self._meet(ends, known):
            return f"{claims} lies in {found}."
        if case.has_certificate and not case.solved:
            return f"{claims} its certificate proves only {found}."
        return f"{claims} it has no certificate, and only {found} was confirmed in the time limit."

    def _decide_on_flow(self, case: _Case, found: Estimate) -> None:
        """The answer's own policy must achieve the upper end, and its prices prove the lower."""
        declared, claim, margin = case.declared, case.claim, slack(self._mdp)
        own: Outcome = found
        if case.solved and case.proofs:
            inputs = replace(self._question.inputs, tolerance=_FINE)
            if declared.demand:
                declared, margin = (
                    replace(declared, function=flow_plan(declared.demand), check=None),
                    margin + _FINE,
                )
            own = recheck(declared, replace(self._question, inputs=inputs, proofs=case.proofs))
        assert isinstance(own, Estimate)
        given = next((proof.arrays for proof in of_kind(case.proofs, FLOW)), {})
        ends = case.claimed[""]
        if "policy" in given:
            achieved = own.policy is not None and np.allclose(
                own.policy, given["policy"], rtol=margin, atol=0
            )
            if not (achieved and _holds(Bracket(-math.inf, ends.upper), own.bracket, margin)):
                raise Refuted("Its policy does not achieve its upper end.")
            found = replace(found, policy=given["policy"])
        if claim.prices is not None:
            if own.policy is None or not _holds(Bracket(ends.lower, math.inf), own.bracket, margin):
                raise Refuted("Its prices do not prove its lower end.")
            found = replace(found, certificate=own.certificate)
        case.outcome = found
        if self._old and claim.bottlenecks:
            if not found.certificate:
                raise Refuted("It can have no bottlenecks.")
            priced, tolerance = claim.prices is not None, self._question.inputs.tolerance
            first_release.check_bottlenecks(
                self._mdp, claim.bottlenecks, found.certificate, priced, tolerance
            )

    def _check(self, case: _Case) -> Check:
        name, claim = case.declared.name, case.claim
        if case.fault:
            return Check(subject=name, verdict="FAILED", detail=case.fault)
        if isinstance(case.outcome, Infinite):
            return Check(subject=name, verdict="recomputed", detail="infinite")
        if not isinstance(case.outcome, Estimate):
            return Check(subject=name, verdict="not applicable")
        verdict: Verdict = "proved" if case.proofs else "recomputed"
        return Check(
            subject=name,
            verdict="solved again" if case.solved else verdict,
            detail=show_bracket(claim.lower, claim.upper),
        )

    def _finding(self, case: _Case) -> Finding:
        outcome, parts = case.outcome, case.claimed
        assert outcome is not None
        if not isinstance(outcome, Estimate):
            return Finding(case.declared, outcome, True)
        whole, lower_order = parts.pop(""), parts.pop("lower_order", None)
        terms = parts if parts.keys() == outcome.terms.keys() else {}
        claimed = replace(outcome, bracket=whole, terms=terms, lower_order=lower_order)
        return Finding(case.declared, claimed, self._old or not case.unfinished)


def _ends(claim: QuantityAnswer | Term, least: float) -> Bracket:
    return Bracket(
        least if claim.lower is None else claim.lower,
        math.inf if claim.upper is None else claim.upper,
    )


def _holds(ends: Bracket, known: Bracket, margin: float) -> bool:
    """Whether `ends` contain `known`, up to this relative margin."""
    pairs = (ends.lower, known.lower), (known.upper, ends.upper)
    return all(low <= high or math.isclose(low, high, rel_tol=margin) for low, high in pairs)


def _is_fine(known: Bracket) -> bool:
    return is_closed(min(known.lower, known.upper), known.upper, 2 * _FINE)


def _shown(known: Bracket) -> str:
    return f"[{known.lower:g}, {known.upper:g}]"
