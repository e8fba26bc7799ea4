"""Checks the numbers, proofs and codes of an answer against its MDP. Free text is not read.

First each bracket must contain one that is established here (`brackets.py`). Then the answer is
written again from those brackets, by the code that writes all answers, and each of its other
fields must come out as it is claimed (`fields.py`). So no field can be forgotten.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from phistar import __version__
from phistar.app.core.analysis import AnswerWriter
from phistar.app.core.analysis_inputs import read_inputs, with_arrays
from phistar.app.core.answer_arrays import check_room
from phistar.app.core.verification.brackets import check_brackets
from phistar.app.core.verification.fields import check_quantity, check_rest, difference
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
_LOOSEST = 0.1  # the widest tolerance that an answer may set for itself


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
    asked = with_arrays(validated(AnalyzeOptions, stated), mdp)
    if checks := list(_mismatches(mdp, digest, result, asked)):
        return _summed_up(checks, result.settings)
    try:
        options = _options(result, asked, time_limit)
        check_room(mdp, options, limits)
        inputs = read_inputs(mdp, options)
    except InputError as fault:
        return _summed_up([Check.failed("settings", str(fault))], result.settings)
    claims = check_brackets(mdp, inputs, result, started + time_limit, threads or asked.threads)
    findings = [claim.finding() for claim in claims if not claim.fault]
    writer = AnswerWriter(mdp, digest, options, inputs, limits, started)
    again = writer.whole(conclude(mdp, inputs, findings))
    checks = [check_quantity(mdp, claim, again) for claim in claims]
    if len(findings) == len(claims):
        checks += check_rest(mdp, result, again)
    return _summed_up(checks, again.settings)


def _mismatches(mdp: MDP, digest: str, result: Analysis, asked: AnalyzeOptions) -> Iterator[Check]:
    """Signs that the answer belongs to another request."""
    if fault := difference(result.mdp, MDPSummary.of(mdp, fingerprint=digest), mdp):
        yield Check.failed("mdp", f"The answer is about another MDP. {fault}")
    recorded, settings = _recorded(result), Settings.of(asked)
    for name in asked.model_fields_set & recorded.keys():
        if fault := difference(recorded[name], getattr(settings, name), mdp, name):
            yield Check.failed("settings", f"The answer is to another request. {fault}")
    # Another version had other defaults.
    all_asked = "quantities" in asked.model_fields_set and result.version == __version__
    for name in asked.quantities or (DEFAULT_QUANTITIES if all_asked else ()):
        if name not in result.quantities:
            yield Check.failed(name, "The request asks for it, but the answer lacks it.")
    for name in result.quantities.keys() - QUANTITIES.keys():
        yield Check.failed(name, "There is no such quantity.")
    if not result.quantities:
        yield Check.failed("quantities", "There are none.")


def _recorded(result: Analysis) -> dict[str, Any]:
    return {
        name: value for name, value in result.settings if not _lacks(value) and value is not None
    }


def _lacks(setting: object) -> bool:
    return isinstance(setting, str) and setting == "array"


def _options(result: Analysis, asked: AnalyzeOptions, time_limit: float) -> AnalyzeOptions:
    """Those that the answer records, or else the caller's, with all the arrays that it has."""
    for name, setting in result.settings:
        if _lacks(setting) and name not in asked.model_fields_set:
            raise InputError(f"The answer does not hold its {name}. Give its request.")
    tolerance = result.settings.tolerance
    if tolerance > _LOOSEST and "tolerance" not in asked.model_fields_set:
        raise InputError(
            f"With its tolerance of {tolerance:g}, a value that is far from the truth counts as "
            "optimal. To accept that, give the same tolerance."
        )
    claims = result.quantities.values()
    include = [name for name in _ARRAYS if getattr(result, name) is not None]
    include += ["targets"] * any(claim.target is not None for claim in claims)
    include += ["policies"] * any(claim.policy is not None for claim in claims)
    options = dict(asked) | _recorded(result)
    options |= {"quantities": list(result.quantities), "include": include}
    return validated(AnalyzeOptions, options | {"time_limit": max(time_limit, 1e-9)})


def _summed_up(checks: list[Check], settings: Settings) -> Verification:
    found = Verification(passed=False, summary="", checks=checks)
    if failed := found.subjects("FAILED"):
        summary = f"NOT VERIFIED. Failed: {', '.join(dict.fromkeys(failed))}."
        return Verification(passed=False, summary=summary, checks=checks)
    given = [f"ε = {settings.epsilon:g}", f"δ = {settings.delta:g}", f"σ = {settings.sigma:g}"]
    given += [name for name in ("pooled_counts", "known_support") if getattr(settings, name)]
    target = settings.target
    given.append(f"the {target if isinstance(target, str) else 'recorded'} target")
    arrays = "collected", "behavior_policy"
    given += [f"the recorded {name}" for name in arrays if getattr(settings, name) is not None]
    sentences = [
        f"Verified: {len(found.subjects('proved'))} proved by certificates, "
        f"{len(found.subjects('recomputed'))} recomputed, for {', '.join(given)}."
    ]
    if solved := found.subjects("solved again"):
        sentences.append(f"Solved again, as the answer holds no proof: {', '.join(solved)}.")
    if tried := found.subjects("trials repeated"):
        sentences.append(f"Estimates, whose seeded trials were repeated: {', '.join(tried)}.")
    sentences += [
        f"A bracket counts as optimal up to a relative width of {settings.tolerance:g}.",
        "Free text, such as notes, reasons, explanations and warnings, is not checked.",
    ]
    return Verification(passed=True, summary=" ".join(sentences), checks=checks)
