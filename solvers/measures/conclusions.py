"""From what is known of each quantity to its status, and to what they show together."""

import math
import sys
from collections.abc import Sequence
from dataclasses import fields
from typing import NamedTuple

from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.plan import (
    PER_LOG,
    RATE,
    SCALED_EPSILON,
    Estimate,
    Infinite,
    NotApplicable,
    Quantity,
)
from phistar.solvers.measures.evaluation.results import Details, Evaluation, Measure, Status
from phistar.solvers.measures.relations import compare, warnings
from phistar.solvers.numerics.bracket import is_closed

_STILL_SEARCHING = "The search was still going; a larger time_limit gives it longer."
_NO_TRIALS = "No number was found that trials confirm."

Outcome = Estimate | Infinite | NotApplicable


class Finding(NamedTuple):
    quantity: Quantity
    outcome: Outcome
    final: bool


def conclude(mdp: MDP, inputs: Inputs, findings: Sequence[Finding]) -> Evaluation:
    estimates = {
        quantity.name: outcome for quantity, outcome, _ in findings if isinstance(outcome, Estimate)
    }
    return Evaluation(
        measures={finding.quantity.name: _measure(mdp, inputs, finding) for finding in findings},
        scaled_epsilon=inputs.epsilon / mdp.reward_scale,
        comparison=compare(estimates),
        warnings=warnings(estimates),
        pending=tuple(finding.quantity.name for finding in findings if not finding.final),
    )


def _measure(mdp: MDP, inputs: Inputs, finding: Finding) -> Measure:
    quantity, found, final = finding
    kind, unit = quantity.kind, quantity.unit
    if isinstance(found, Infinite):
        return Measure("infinite", kind, math.inf, math.inf, None, str(found), found.witness)
    if isinstance(found, NotApplicable):
        return Measure("not_applicable", kind, -math.inf, math.inf, None, str(found))
    lower, upper = float(found.bracket.lower), float(found.bracket.upper)
    closed = is_closed(lower, upper, inputs.tolerance)
    status: Status = "optimal" if closed else "bounded"
    reason = None if closed else _why_open(found, final)
    from_below = kind.endswith("lower_bound")
    if quantity.estimated:
        lower, status = -math.inf, "bounded" if found.trials is None else "estimated"
        no_number = _NO_TRIALS if found.trials is None else None
        reason = (found.why_open or no_number) if final else _STILL_SEARCHING
    elif quantity.searched and from_below == (upper == math.inf):
        lower, upper = (lower, math.inf) if from_below else (-math.inf, upper)
        status, reason = "proved", found.why_open if final else _STILL_SEARCHING
    notes = [f"This is {unit}." if unit in (RATE, PER_LOG) else None, found.note]
    scaled = unit == PER_LOG and "rewards" in quantity.depends_on and not from_below
    if scaled and (scale := mdp.reward_scale) != 1:
        notes.append(f"The formula uses {SCALED_EPSILON.format(inputs.epsilon / scale)}.")
    details = {each.name: getattr(found, each.name) for each in fields(Details)}
    details["note"] = " ".join(filter(None, notes)) or None
    value = None if status == "bounded" else lower if from_below else upper
    assumes = quantity.assumes(inputs) if quantity.assumes else None
    return Measure(status, kind, lower, upper, value, reason, None, found.terms, assumes, **details)


def _why_open(found: Estimate, final: bool) -> str:
    bracket = found.bracket
    if bracket.lower > sys.float_info.max / 4 or bracket.upper < -sys.float_info.max / 4:
        return "The number is finite, but too large for floating point."
    if max(-bracket.lower, bracket.upper) < sys.float_info.min:
        return "The number is too close to 0 for floating point."
    if not final:
        return "The bracket was still narrowing; a larger time_limit gives it longer."
    if found.why_open:
        return found.why_open
    if bracket.upper == math.inf:
        return "The number is finite, but no upper bound was found within floating point."
    return "The bracket cannot be narrowed further in floating point."
