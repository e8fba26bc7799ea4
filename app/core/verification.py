"""Checks an answer against its request, with no solver.

A quantity that is one φ* is proved again from its policy and prices. One that needs no solver is
computed again. The rest can only be held against their cheap brackets, and count as not checked.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from phistar.app.core.analysis import present
from phistar.app.core.analysis_inputs import read_inputs
from phistar.app.schema.analyze import AnalyzeOptions
from phistar.app.schema.answer import Analysis, Comparison, MDPSummary, QuantityAnswer, Settings
from phistar.solvers.flow.certificate import lower_bound, shares, upper_bound
from phistar.solvers.mdp.by_triple import dense_policy, on_live_triples, to_dense
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluate import DEFAULT_QUANTITIES, evaluate
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.workspace import Workspace
from phistar.solvers.measures.recheck import rebuild_demand
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.measures.relations import compare
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import Bracket, is_closed
from phistar.solvers.numerics.digits import show_bracket

Verdict = Literal["proved", "recomputed", "not applicable", "not checked", "FAILED"]

_SLACK = 1e-11  # relative; another machine may round its sums in another order
_UNCHECKED_ARRAYS = ("targets", "visits", "gaps", "optimal_policy", "reachability")


class Check(NamedTuple):
    subject: str
    verdict: Verdict
    detail: str = ""


@dataclass(frozen=True)
class Verification:
    checks: tuple[Check, ...]

    def subjects(self, *verdicts: Verdict) -> list[str]:
        return [check.subject for check in self.checks if check.verdict in verdicts]

    @property
    def passed(self) -> bool:
        """Nothing failed, and something was checked."""
        return not self.subjects("FAILED") and bool(self.subjects("proved", "recomputed"))


class _Wrong(Exception):
    """What is wrong with one quantity."""


def verify(mdp: MDP, options: AnalyzeOptions, result: Analysis) -> Verification:
    inputs = read_inputs(mdp, options)
    if mismatches := tuple(_mismatches(mdp, options, result)):
        return Verification(mismatches)
    workspace = Workspace(mdp)
    checks = []
    for name, claim in result.quantities.items():
        cut_short = claim.status == "bounded" and name in (result.unfinished or [])
        try:
            checks.append(_check(workspace, inputs, name, claim, cut_short))
        except _Wrong as fault:
            checks.append(Check(name, "FAILED", str(fault)))
    if all(check.verdict != "FAILED" for check in checks):
        checks += _other_checks(result)
    return Verification(tuple(checks))


def _mismatches(mdp: MDP, options: AnalyzeOptions, result: Analysis) -> Iterator[Check]:
    """Signs that the answer belongs to another request."""
    settings = Settings.model_validate(options, from_attributes=True)
    expected = dict(MDPSummary.of(mdp)) | dict(settings)
    expected["scaled_epsilon"] = settings.epsilon / mdp.reward_scale
    found = dict(result.mdp) | dict(result.settings) | {"scaled_epsilon": result.scaled_epsilon}
    for name, value in expected.items():
        near = isinstance(value, float) and math.isclose(value, found[name], rel_tol=_SLACK)
        if found[name] != value and not near:
            detail = f"The answer has {found[name]!s:.60}, but the request gives {value!s:.60}."
            yield Check(name, "FAILED", detail)
    for name in options.quantities or DEFAULT_QUANTITIES:
        if name not in result.quantities:
            yield Check(name, "FAILED", "The request asks for it, but the answer lacks it.")


def _check(
    workspace: Workspace, inputs: Inputs, name: str, claim: QuantityAnswer, cut_short: bool
) -> Check:
    mdp = workspace.mdp
    if name not in QUANTITIES:
        raise _Wrong("There is no such quantity.")
    declared = QUANTITIES[name]
    seconds = 0.0 if declared.needs_solver or cut_short else math.inf
    measure = evaluate(mdp, [name], inputs, time_limit=seconds, workspace=workspace).measures[name]
    fresh = present(mdp, name, measure, inputs.tolerance)
    if claim.kind != fresh.kind:
        raise _Wrong(f"Its kind is {fresh.kind}, not {claim.kind}.")
    if {claim.status, fresh.status} & {"infinite", "not_applicable"}:
        for field in ("status", "value", "lower", "upper", "witness"):
            if getattr(claim, field) != getattr(fresh, field):
                raise _Wrong(f"Its {field} does not follow from the request. {fresh.reason or ''}")
        if claim.status == "infinite":
            return Check(name, "recomputed", "infinite")
        return Check(name, "not applicable")
    _check_status(claim, inputs.tolerance)
    shown = show_bracket(claim.lower, claim.upper)
    if declared.demand and not (cut_short and claim.prices is None):
        _check_certificate(mdp, inputs, name, claim)
        return Check(
            name, "proved", shown + "; lower_order is not checked" * bool(claim.lower_order)
        )
    ends, known = _ends(claim), _ends(fresh)
    if seconds and _same(mdp, ends, known):
        return Check(name, "recomputed", shown)
    apart = max(ends.lower, known.lower) - min(ends.upper, known.upper)
    if apart > _SLACK * abs(known.lower) or (seconds and fresh.status == "optimal"):
        raise _Wrong(f"It claims {shown}, but lies in {show_bracket(fresh.lower, fresh.upper)}.")
    return Check(name, "not checked", "It has no certificate.")


def _check_status(claim: QuantityAnswer, tolerance: float) -> None:
    ends = _ends(claim)
    if not ends.lower <= ends.upper:
        raise _Wrong("Its lower end is above its upper end.")
    closed = is_closed(ends.lower, ends.upper, tolerance)
    if closed != (claim.status == "optimal"):
        raise _Wrong(f"The status {claim.status} does not fit its ends at tolerance {tolerance:g}.")
    end = claim.lower if claim.kind.endswith("lower_bound") else claim.upper
    if claim.value != (end if closed else None):
        raise _Wrong(f"The value {claim.value} does not fit its status and ends.")


def _check_certificate(mdp: MDP, inputs: Inputs, name: str, claim: QuantityAnswer) -> None:
    if claim.policy is None or claim.prices is None:
        raise _Wrong(
            'It has no certificate. Analyze with --certificates, or "include": ["certificates"].'
        )
    policy, prices = _live(mdp, claim.policy, "policy"), _live(mdp, claim.prices, "prices")
    sums = np.add.reduceat(policy, mdp.network.first_triple[:-1])
    if abs(sums - 1).max() > _SLACK or not np.array_equal(claim.policy, dense_policy(mdp, policy)):
        raise _Wrong("Its policy is not a distribution over the available actions of each state.")
    if not np.array_equal(claim.prices, to_dense(mdp, prices)):
        raise _Wrong("It puts a price on a triple that is not live.")
    target, factor = rebuild_demand(mdp, name, inputs)
    proved = Bracket(lower_bound(mdp, target, prices), upper_bound(mdp, target, policy)) * factor
    if not _same(mdp, _ends(claim), proved):
        raise _Wrong(
            f"It claims [{claim.lower}, {claim.upper}], but its certificate proves "
            f"[{proved.lower}, {proved.upper}]."
        )
    share = to_dense(mdp, shares(mdp, target, prices))
    for place in claim.bottlenecks or []:
        index = place.stage, place.state, place.action
        inside = all(0 <= i < length for i, length in zip(index, share.shape, strict=True))
        if not inside or abs(share[index] - place.share) > _SLACK + 8 * mdp.rounding:
            raise _Wrong("Its bottlenecks do not follow from its prices.")


def _live(mdp: MDP, array: Floats, name: str) -> Floats:
    if array.shape != (mdp.horizon, mdp.states, mdp.actions) or not (array >= 0).all():
        raise _Wrong(f"Its {name} must be an [h][s][a] array with no negative entry.")
    return on_live_triples(mdp, array)


def _other_checks(result: Analysis) -> Iterator[Check]:
    """Of what is derived from the quantities, once those are known to be sound."""
    coverage = result.quantities.get("coverage")
    proof, policy = coverage.policy if coverage else None, result.exploration_policy
    if policy is not None and proof is not None and not np.array_equal(policy, proof):
        yield Check("exploration_policy", "FAILED", "It is not the policy that proves coverage.")
    brackets = {
        name: _ends(claim)
        for name, claim in result.quantities.items()
        if claim.status in ("optimal", "bounded")
    }
    if result.comparison != Comparison.of(compare(brackets)):
        yield Check("comparison", "FAILED", "It does not follow from the brackets.")
    for name in _UNCHECKED_ARRAYS:
        if getattr(result, name) is not None:
            yield Check(name, "not checked", "No bracket rests on it.")


def _ends(claim: QuantityAnswer) -> Bracket:
    return Bracket(
        -math.inf if claim.lower is None else claim.lower,
        math.inf if claim.upper is None else claim.upper,
    )


def _same(mdp: MDP, claimed: Bracket, known: Bracket) -> bool:
    slack = _SLACK + 8 * mdp.rounding
    pairs = (claimed.lower, known.lower), (claimed.upper, known.upper)
    return all(math.isclose(*pair, rel_tol=slack) for pair in pairs)
