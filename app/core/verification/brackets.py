"""Each claimed bracket must contain one that is established here.

Proofs establish it, or a computation that needs none. What has no proof is solved again: first as
the answer was, and then more finely, until the claim is confirmed or refuted or the time is up.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from phistar import __version__
from phistar.app.core.answer_proofs import read_proofs
from phistar.app.core.verification.claims import FINE, WHOLE, Claim, contains, slack
from phistar.app.schema.answer import Analysis
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.conclusions import Finding, Outcome
from phistar.solvers.measures.evaluate import investigate
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.plan import Estimate, flow_plan
from phistar.solvers.measures.evaluation.proofs import FLOW, Incomplete, Refuted, of_kind
from phistar.solvers.measures.evaluation.workspace import Workspace
from phistar.solvers.measures.recheck import recheck
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.measures.relations import tightened
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.blas import one_blas_thread
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket


class _Decided(Exception):
    """Nothing is left to solve for."""


def check_brackets(
    mdp: MDP, inputs: Inputs, result: Analysis, deadline: float, threads: int | None
) -> list[Claim]:
    """A claim for each quantity. Those that do not stand have a `fault`."""
    unfinished, other_version = result.unfinished or (), result.version != __version__
    claims = [
        Claim(QUANTITIES[name], shown, name in unfinished, other_version, slack(mdp))
        for name, shown in result.quantities.items()
    ]
    by_accuracy: dict[tuple[float, float], list[Claim]] = defaultdict(list)
    for claim in claims:
        by_accuracy[_accuracy(claim, inputs)].append(claim)
    for (epsilon, delta), own in by_accuracy.items():
        context = Context(
            mdp, replace(inputs, epsilon=epsilon, delta=delta), Workspace(mdp), deadline
        )
        with one_blas_thread():
            _Checker(context, own, result.exploration_policy, threads).run()
    return claims


def _accuracy(claim: Claim, inputs: Inputs) -> tuple[float, float]:
    """The ε and δ to check it at. What every learner needs for looser ones, it needs here too."""
    if looser := claim.shown.proved_for:
        binds_learners = claim.declared.kind == "lower_bound" and claim.declared.rests_on_guarantee
        holds = looser.epsilon >= inputs.epsilon and inputs.delta <= looser.delta < 1
        if binds_learners and holds and claim.shown.status == "proved":
            return looser.epsilon, looser.delta
        claim.fault = "Only a proved lower bound carries over, and only from a looser ε and δ."
    return inputs.epsilon, inputs.delta


class _Checker:
    def __init__(
        self, context: Context, claims: list[Claim], exploration: Floats | None, threads: int | None
    ) -> None:
        self._context, self._mdp, self._claims = context, context.mdp, claims
        self._exploration_policy, self._threads = exploration, threads

    def run(self) -> None:
        inputs = self._context.inputs
        self._for_each(self._read_proofs)
        unproved = [claim for claim in self._claims if claim.may_be_solved]
        self._solve_again([c for c in unproved if c.undecided() or c.needs_prices], inputs)
        self._solve_again(
            [c for c in unproved if c.undecided() and not c.declared.estimated],
            replace(inputs, tolerance=min(inputs.tolerance, FINE), exhaustive=True),
        )
        self._for_each(self._decide)

    @cached_property
    def _hasty(self) -> Context:
        """What was cut off may not have waited for W, which can take longer than any time limit."""
        context = replace(self._context, workspace=Workspace(self._mdp), deadline=-math.inf)
        for task in context.reaching.sketches:
            task.run(self._context.deadline, self._context.deadline)
        return context

    def _for_each(self, step: Callable[[Claim], None]) -> None:
        for claim in self._claims:
            try:
                with np.errstate(all="ignore"):  # a proof that overflows proves nothing
                    if not claim.fault:
                        step(claim)
            except Refuted as fault:
                claim.fault = str(fault)
        self._tighten()

    def _tighten(self) -> None:
        known = {claim.declared.name: claim for claim in self._claims if claim.known}
        brackets = {name: claim.known[WHOLE] for name, claim in known.items()}
        for name, bracket in tightened(self._mdp, brackets).items():
            known[name].known[WHOLE] = bracket

    def _read_proofs(self, claim: Claim) -> None:
        shown, policy = claim.shown, self._exploration_policy
        if claim.declared.name == "coverage" and policy is not None:
            if shown.policy is not None and not np.array_equal(policy, shown.policy):
                raise Refuted("Its policy is not the exploration_policy.")
            shown = claim.shown = shown.model_copy(update={"policy": policy})
        claim.proofs = read_proofs(self._mdp, shown)
        try:
            self._recheck(claim)
        except Incomplete:
            claim.proofs = of_kind(claim.proofs, FLOW)
            self._recheck(claim)

    def _recheck(self, claim: Claim) -> None:
        shown = claim.shown
        attempts = [replace(self._context, proofs=claim.proofs)]
        if claim.unfinished and shown.target is None and not shown.bottlenecks:
            attempts.insert(0, replace(self._hasty, proofs=claim.proofs))
        for context in attempts:
            # What was cut off may have had a better end before its last refinement.
            claim.outcome = recheck(claim.declared, context, claim.learn)
            claim.learn(claim.outcome)
            if not claim.doubts():
                return

    def _solve_again(self, claims: list[Claim], inputs: Inputs) -> None:
        """The first solve is the answer's own once more, so it alone tells what that showed."""
        first = [claim for claim in claims if not claim.solved_again]

        def learn(findings: list[Finding]) -> None:
            open_claims = False
            for claim, (_, outcome, final) in zip(claims, findings, strict=True):
                claim.learn(outcome)
                if claim in first:
                    claim.outcome, claim.solved_again = outcome, True
                wanted = claim in first and not claim.unfinished
                open_claims |= not final and (wanted or claim.undecided())
            self._tighten()
            if not open_claims:
                raise _Decided

        halfway = (clock.now() + self._context.deadline) / 2
        context = Context(self._mdp, inputs, Workspace(self._mdp), halfway)
        names = [claim.declared.name for claim in claims]
        with suppress(_Decided):
            learn(investigate(context, names, self._threads, learn))

    def _decide(self, claim: Claim) -> None:
        status, outcome = claim.shown.status, claim.outcome
        bracketed = status not in ("infinite", "not_applicable")
        if not isinstance(outcome, Estimate):
            says_nothing = claim.ends == {WHOLE: Bracket(claim.declared.least, math.inf)}
            if claim.proofs or (bracketed and not (claim.unfinished and says_nothing)):
                raise Refuted(f"It can have no bracket and no proof. {outcome}")
            if bracketed:  # time ran out before it was even looked at
                claim.outcome = Estimate(UNKNOWN)
            return
        if not bracketed:
            raise Refuted(f"Its status is {status}, but it applies and is finite.")
        for part, ends in claim.ends.items():
            if ends.lower > ends.upper:
                raise Refuted(f"The ends of its {part:.60} cross.")
        if doubts := claim.doubts():
            raise Refuted(claim.objection(doubts[0]))
        claim.outcome = self._with_own_flow(claim, outcome)

    def _with_own_flow(self, claim: Claim, found: Estimate) -> Estimate:
        """The answer's own policy must achieve the upper end, and its prices prove the lower."""
        given = next((proof.arrays for proof in of_kind(claim.proofs, FLOW)), {})
        declared, ends, margin = claim.declared, claim.ends[WHOLE], claim.slack
        own: Outcome = found
        if given and claim.solved_again:
            if declared.demand and declared.check:  # its target takes a search, with no proof
                declared = replace(declared, function=flow_plan(declared.demand), check=None)
                margin += FINE
            inputs = replace(self._context.inputs, tolerance=FINE)
            own = recheck(declared, replace(self._context, inputs=inputs, proofs=claim.proofs))
        assert isinstance(own, Estimate)
        takes_prices = claim.shown.policy is None and given and of_kind(own.proofs(), FLOW)
        if given and own.policy is None and not takes_prices:
            raise Refuted("It has a policy or prices that it has no use for.")
        if claim.shown.policy is not None:
            if not contains(Bracket(-math.inf, ends.upper), own.bracket, margin):
                raise Refuted("Its policy does not achieve its upper end.")
            found = replace(found, policy=given["policy"])
        if claim.shown.prices is not None:
            if not contains(Bracket(ends.lower, math.inf), own.bracket, margin):
                raise Refuted("Its prices do not prove its lower end.")
            found = replace(found, certificate=own.certificate)
        return found
