"""Where the other fields of an answer differ from those that follow from its brackets."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from phistar.app.core.bottlenecks import place_of
from phistar.app.core.verification.claims import WHOLE, Claim, slack
from phistar.app.schema.answer import Analysis, Answer, Bottleneck, QuantityAnswer
from phistar.app.schema.verify import Check
from phistar.solvers.flow.certificate import shares
from phistar.solvers.mdp.dynamic import occupancy, optimal_values
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.inputs import Triple
from phistar.solvers.measures.evaluation.plan import Estimate
from phistar.solvers.measures.evaluation.proofs import Refuted
from phistar.solvers.numerics.digits import show_bracket

_FREE_TEXT = {"assumes", "reason", "note", "explanation", "summary", "caveat", "warnings"}
_OF_THE_RUN = {"unfinished", "version", "seconds"}
_UNDERFLOW = 1e-300
_SECOND_SOLVE = 1e-3  # relative: how well it reproduces the shares and targets of the first
_SHARE_ROUNDING = 1e-9


def check_quantity(mdp: MDP, claim: Claim, again: Analysis) -> Check:
    """Once a quantity's bracket, policy and proofs stand, its other fields must follow."""
    name, shown = claim.declared.name, claim.shown
    if claim.fault:
        return Check.failed(name, claim.fault)
    true = again[name]
    checked = ["policy", "prices", "proofs", "confusions", "bottlenecks", "proved_for"]
    detail = _statement(true)
    try:
        if not _shares_hold(mdp, claim, true, again.settings.tolerance):
            checked += ["tied_bottlenecks", "tied_examples"]
            detail += "; the shares and ties of its bottlenecks are not confirmed"
    except Refuted as refuted:
        return Check.failed(name, str(refuted))
    found_again = claim.known.get(WHOLE) == claim.ends[WHOLE]
    if claim.solved_again and (claim.unfinished or claim.other_version or not found_again):
        checked += ["trials", "passes"]  # they were those of another plan
    if claim.solved_again and not difference(shown.target, true.target, mdp, "", _SECOND_SOLVE):
        checked.append("target")
    if fault := difference(shown.model_copy(update=dict.fromkeys(checked)), true, mdp):
        return Check.failed(name, fault)
    return Check(subject=name, verdict=claim.verdict(), detail=detail)


def check_rest(mdp: MDP, result: Analysis, again: Analysis) -> Iterator[Check]:
    """A check for each field beside the MDP, the settings and the quantities."""
    for name, claimed in result:
        if claimed is None or name in {"mdp", "settings", "quantities"} | _FREE_TEXT | _OF_THE_RUN:
            continue
        if fault := difference(claimed, getattr(again, name), mdp, name):
            yield Check.failed(name, fault)
        elif name == "exploration_policy":  # it was checked as the policy of `coverage`
            yield Check(subject=name, verdict="proved", detail="It achieves coverage.")
        else:
            yield Check(subject=name, verdict="recomputed")


def difference(
    claimed: object, true: object, mdp: MDP, path: str = "", margin: float = 0.0
) -> str | None:
    """A sentence on the first that is found. An optional field that is left out claims nothing."""
    if isinstance(claimed, Answer) and isinstance(true, Answer):
        fields = type(claimed).model_fields
        stated = {k for k, v in claimed if v is not None or fields[k].is_required()} - _FREE_TEXT
        claimed, true = ({k: v for k, v in each if k in stated} for each in (claimed, true))
    if isinstance(claimed, Mapping) and isinstance(true, Mapping) and claimed.keys() == true.keys():
        parts = [(claimed[key], true[key], f"{path}.{key}".lstrip(".")) for key in claimed]
    elif isinstance(claimed, list | tuple) and isinstance(true, list | tuple):
        if claimed == true:
            return None
        if len(claimed) != len(true):
            return f"Its {path} has {len(claimed)} entries, and should have {len(true)}."
        parts = [(*pair, f"{path}[{i}]") for i, pair in enumerate(zip(claimed, true, strict=True))]
    elif isinstance(claimed, np.ndarray) or isinstance(true, np.ndarray):
        left, right, close = np.asarray(claimed), np.asarray(true), slack(mdp) + margin
        same = left.shape == right.shape and np.allclose(left, right, close, _floor(mdp, path))
        return None if same else f"Its {path} is not the array that follows from the request."
    else:
        near = (
            isinstance(claimed, float)
            and isinstance(true, float)
            and math.isclose(claimed, true, rel_tol=slack(mdp))
        )
        if near or claimed == true:
            return None
        return f"Its {path} is {claimed!r:.200}, and should be {true!r:.200}."
    return next(filter(None, (difference(a, b, mdp, place) for a, b, place in parts)), None)


def _statement(true: QuantityAnswer) -> str:
    """What was confirmed, in words that do not come from the answer."""
    if true.status in ("infinite", "not_applicable"):
        return "infinite" if true.status == "infinite" else ""
    trials = true.trials and f"an estimate, by {true.passes} passes in {true.trials} trials"
    parts = show_bracket(true.lower, true.upper), trials, true.assumes
    return "; ".join(part for part in parts if part)


def _floor(mdp: MDP, path: str) -> float:
    """Gaps are differences, so their error is in proportion to the values."""
    if path != "gaps" or mdp.rewards is None:
        return _UNDERFLOW
    largest = float(np.abs(optimal_values(mdp.network, mdp.rewards)[0]).max())
    return mdp.rounding * mdp.horizon * largest + _UNDERFLOW


def _shares_hold(mdp: MDP, claim: Claim, true: QuantityAnswer, tolerance: float) -> bool:
    """Whether the bottlenecks are the largest shares, by its own prices or those solved for.

    Another version may have found other optimal prices. Those rest on no triple with more visits to
    spare than the bracket is wide, and no more can be asked. Raises `Refuted` if less holds.
    """
    shown, listed = claim.shown, claim.shown.bottlenecks or []
    if not (listed or shown.tied_bottlenecks):
        return True
    found = claim.outcome
    if not isinstance(found, Estimate) or (flow := found.certificate) is None:
        raise Refuted("It can have no bottlenecks.")
    triples = np.array([_live_triple(mdp, each) for each in listed], np.int64)
    claimed = np.array([each.share for each in listed])
    if len(set(triples)) < triples.size or any(claimed <= 0) or sum(claimed) > 1 + _SHARE_ROUNDING:
        raise Refuted("Its bottlenecks are not the shares of distinct triples.")
    share = shares(mdp, flow.target, flow.prices)
    close = _SECOND_SOLVE if shown.prices is None else _SHARE_ROUNDING
    if (
        np.allclose(claimed, share[triples], close, 0)
        and np.allclose(claimed, np.sort(share)[::-1][: triples.size], _SECOND_SOLVE, 0)
        and shown.tied_bottlenecks in (None, true.tied_bottlenecks)
    ):
        return True
    visits = np.maximum(occupancy(mdp.network, flow.policy), np.finfo(np.float64).tiny)
    load = flow.target.visits(mdp) / visits
    spare = claimed @ (1 - load[triples] / load.max())
    width = 1 - (shown.lower or 0.0) / (found.bracket.upper or 1.0)
    if claim.other_version and shown.prices is None and spare <= width + tolerance:
        return False
    raise Refuted("Its bottlenecks do not follow from its prices.")


def _live_triple(mdp: MDP, listed: Bottleneck) -> int:
    base, place = mdp.table.index_base, listed.model_dump(exclude={"share"})
    triple = Triple(listed.stage - base, listed.state - base, listed.action - base)
    there = (mdp.triple_stage == triple.stage) & (mdp.triple_state == triple.state)
    found = np.flatnonzero(there & (mdp.triple_action == triple.action))
    if not found.size or not place.items() <= place_of(mdp, triple).items():
        raise Refuted("Its bottlenecks are not all live triples of this MDP.")
    return int(found[0])
