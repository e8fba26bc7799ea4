"""Checks every claim of an answer against its MDP.

First each bracket must contain one that is established here (`brackets.py`). Then the answer is
written again from those brackets, by the code that writes all answers, and each of its other
fields must come out as it is claimed (`fields.py`). So no field can be forgotten.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from phistar.app.core.analysis import AnswerWriter
from phistar.app.core.analysis_inputs import read_inputs, with_arrays
from phistar.app.core.answer_arrays import LEFT_OUT, check_room
from phistar.app.core.verification import first_release
from phistar.app.core.verification.brackets import BracketChecker
from phistar.app.core.verification.fields import difference, same_bottlenecks
from phistar.app.schema.analyze import AnalyzeOptions
from phistar.app.schema.answer import Analysis, MDPSummary, Settings
from phistar.app.schema.parsing import validated
from phistar.app.schema.verify import TIME_LIMIT, Check, Verification, VerifyRequest
from phistar.solvers.errors import InputError
from phistar.solvers.mdp.fingerprint import fingerprint
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.conclusions import conclude
from phistar.solvers.measures.evaluate import DEFAULT_QUANTITIES
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics import clock

_ARRAYS = ("targets", "visits", "gaps", "optimal_policy", "reachability")
_CHECKED_OTHERWISE = ("mdp", "settings", "quantities", "exploration_policy", "warnings")
# Like `version` and `seconds`, these warnings tell of the run and not of the MDP.
_OF_THE_RUN = re.compile(
    LEFT_OUT.format(r"\w+", "")
    + r"|This server cuts time_limit to \S+ s\.$|.*the last progress reported"
)


def run_verification(
    request: VerifyRequest, *, limits: Limits = DEFAULT_LIMITS, threads: int | None = None
) -> Verification:
    deadline = clock.now() + request.time_limit
    spec = request.request.mdp if request.request else request.mdp
    assert spec is not None
    stated = {name: value for name, value in request.request or () if name != "mdp"}
    result, mdp = read_result(request.result), spec.build(limits)
    return verify(mdp, result, stated, limits, deadline - clock.now(), threads)


def read_result(document: Any) -> Analysis:
    """A field that is not known cannot be checked, so it is refused."""
    return validated(Analysis, document, extra="forbid")


def verify(
    mdp: MDP,
    result: Analysis,
    stated: Mapping[str, Any],
    limits: Limits = DEFAULT_LIMITS,
    time_limit: float = TIME_LIMIT,
    threads: int | None = None,
) -> Verification:
    """`stated` holds options that the answer must have been made with."""
    started, digest = clock.now(), fingerprint(mdp)
    asked = with_arrays(validated(AnalyzeOptions, stated))
    checks = list(_belonging(mdp, digest, result, asked))
    if checks:
        return _summed_up(checks)
    try:
        options = _options(result, asked, time_limit)
        check_room(mdp, options, limits)
        inputs = replace(read_inputs(mdp, options), certify=True)
    except InputError as fault:
        return _summed_up([_failed("settings", str(fault))])
    checker = BracketChecker(mdp, inputs, result, started + time_limit, threads or asked.threads)
    checks, findings = checker.run()
    writer = AnswerWriter(mdp, digest, options, inputs, limits, started)
    again = writer.whole(conclude(mdp, inputs, findings))
    claims = first_release.reworded(result, again) if first_release.wrote(result) else result
    checks = [_amended(mdp, check, claims, again) for check in checks]
    if len(findings) == len(checks):
        checks += _derived(mdp, claims, again)
    if first_release.wrote(result):
        checks = [first_release.explained(mdp, check) for check in checks]
        return _summed_up(checks, first_release.CAVEAT)
    return _summed_up(checks)


def _belonging(mdp: MDP, digest: str, result: Analysis, asked: AnalyzeOptions) -> Iterator[Check]:
    """Signs that the answer belongs to another request."""
    if fault := difference(result.mdp, MDPSummary.of(mdp, fingerprint=digest), mdp):
        yield _failed("mdp", f"The answer is about another MDP. {fault}")
    old, settings = first_release.wrote(result), Settings.of(asked)
    for name in asked.model_fields_set & Settings.model_fields.keys():
        recorded = getattr(result.settings, name)
        if _is_recorded(recorded, old):
            claim, truth = {name: recorded}, {name: getattr(settings, name)}
            if fault := difference(claim, truth, mdp):
                yield _failed("settings", f"The answer is to another request. {fault}")
    all_asked = "quantities" in asked.model_fields_set and not old
    for name in asked.quantities or (DEFAULT_QUANTITIES if all_asked else ()):
        if name not in result.quantities:
            yield _failed(name, "The request asks for it, but the answer lacks it.")
    for name in result.quantities.keys() - QUANTITIES.keys():
        yield _failed(name, "There is no such quantity.")
    if not result.quantities:
        yield _failed("quantities", "There are none.")


def _is_recorded(setting: object, old: bool) -> bool:
    return not (setting is None and old) and not (isinstance(setting, str) and setting == "array")


def _options(result: Analysis, asked: AnalyzeOptions, time_limit: float) -> AnalyzeOptions:
    """Those that the answer records, which would give it all the arrays that it has."""
    old, options = first_release.wrote(result), dict(asked)
    for name, setting in result.settings:
        if _is_recorded(setting, old):
            options[name] = setting
        elif not old and name not in asked.model_fields_set:
            raise InputError(f"The answer does not hold its {name}. Give its request.")
    claims = result.quantities.values()
    include = [name for name in _ARRAYS if getattr(result, name) is not None]
    include += ["targets"] * any(claim.target is not None for claim in claims)
    include += ["policies"] * any(claim.policy is not None for claim in claims)
    options |= {"quantities": list(result.quantities), "include": include}
    return validated(AnalyzeOptions, options | {"time_limit": max(time_limit, 1e-9)})


def _amended(mdp: MDP, check: Check, result: Analysis, again: Analysis) -> Check:
    """Once a quantity's bracket, policy and proofs stand, its other fields must follow."""
    if check.verdict == "FAILED":
        return check
    claim, true = result[check.subject], again[check.subject]
    checked = dict.fromkeys(("policy", "prices", "proofs", "confusions"))
    if claim.prices is None and same_bottlenecks(claim.bottlenecks or [], true.bottlenecks or []):
        checked["bottlenecks"] = None
    fault = difference(claim.model_copy(update=checked), true, mdp)
    return _failed(check.subject, fault) if fault else check


def _derived(mdp: MDP, result: Analysis, again: Analysis) -> Iterator[Check]:
    if result.exploration_policy is not None:
        yield _exploration_policy(result)
    for name, claimed in result:
        if claimed is not None and name not in (*_CHECKED_OTHERWISE, "version", "seconds"):
            fault = difference({name: claimed}, {name: getattr(again, name)}, mdp)
            yield _failed(name, fault) if fault else Check(subject=name, verdict="recomputed")
    for warning in result.warnings:
        if warning not in again.warnings and not _OF_THE_RUN.match(warning):
            yield _failed("warnings", f"This does not follow: {warning:.200}")


def _exploration_policy(result: Analysis) -> Check:
    """It has been checked as the policy of `coverage`, if there is such a bracket."""
    coverage = result.quantities.get("coverage")
    if coverage is None or coverage.status not in ("optimal", "bounded"):
        return _failed("exploration_policy", "The answer has no coverage for it to achieve.")
    return Check(subject="exploration_policy", verdict="proved", detail="It achieves coverage.")


def _failed(subject: str, detail: str) -> Check:
    return Check(subject=subject, verdict="FAILED", detail=detail)


def _summed_up(checks: list[Check], caveat: str = "") -> Verification:
    found = Verification(passed=False, summary="", checks=checks)
    if failed := found.subjects("FAILED"):
        summary = f"NOT VERIFIED. Failed: {', '.join(dict.fromkeys(failed))}."
    else:
        summary = (
            f"Verified: {len(found.subjects('proved'))} proved by certificates, "
            f"{len(found.subjects('recomputed'))} recomputed."
        )
    if solved := found.subjects("solved again"):
        summary += f" Solved again, as the answer holds no proof: {', '.join(solved)}."
    return Verification(passed=not failed, summary=f"{summary} {caveat}".strip(), checks=checks)
