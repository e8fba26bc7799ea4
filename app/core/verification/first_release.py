"""Answers that version 0.1.0 saved: they have no fingerprint, fewer proofs, and other words."""

from typing import Any

import numpy as np

from phistar.app.schema.answer import Analysis, Bottleneck, QuantityAnswer
from phistar.app.schema.verify import Check
from phistar.solvers.flow.certificate import shares
from phistar.solvers.mdp.dynamic import occupancy
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.proofs import Refuted
from phistar.solvers.measures.evaluation.results import Certificate

CAVEAT = (
    "It is of version 0.1.0, so its reasons and warnings were not read, nor the shares of "
    "bottlenecks that come without prices."
)

_REDEFINED = (
    "reward_free",
    "pce",
    "minimax_rfe",
    "minimax_rfe_lower",
    "rf_rl_explore",
    "rf_ucrl",
    "rf_express",
)
_SLACK = 1e-9  # of a share
_TARGET_SLACK = 1e-4  # PRINCIPLE's target was only as tight as the tolerance made it


def wrote(result: Analysis) -> bool:
    return result.mdp.fingerprint is None and result.version == "0.1.0"


def explained(mdp: MDP, check: Check) -> Check:
    if check.verdict != "FAILED":
        return check
    if check.subject in _REDEFINED and mdp.reward_scale != 1:
        why = (
            "It has been redefined: reward-free quantities no longer divide ε by the reward scale."
        )
    else:
        why = "The changelog lists what version 0.1.0 got wrong."
    return check.model_copy(update={"detail": f"{check.detail} {why} Analyze again."})


def check_bottlenecks(
    mdp: MDP, claim: QuantityAnswer, proof: Certificate | None, tolerance: float
) -> None:
    """They are the five largest shares, ties or not. Without prices, `proof` is a later one."""
    if proof is None:
        raise Refuted("It can have no bottlenecks.")
    listed = claim.bottlenecks or []
    triples = [_live_triple(mdp, place) for place in listed]
    claimed = np.array([place.share for place in listed])
    holds = len(set(triples)) == len(triples) and 0 < claimed.min() <= claimed.sum() < 1 + _SLACK
    if claim.prices is not None:
        share = shares(mdp, proof.target, proof.prices)
        largest = np.sort(share)[::-1][: len(triples)]
        holds = holds and np.allclose(claimed, [share[triples], largest], rtol=0, atol=_SLACK)
    else:
        # Other prices may be optimal too, but none rest on a triple that has visits to spare.
        visits = np.maximum(occupancy(mdp.network, proof.policy), np.finfo(np.float64).tiny)
        load = proof.target.visits(mdp) / visits
        holds = holds and claimed @ (1 - load[triples] / load.max()) <= 2 * tolerance
    if not holds:
        raise Refuted("Its bottlenecks do not follow from its prices.")


def _live_triple(mdp: MDP, place: Bottleneck) -> int:
    there = (mdp.triple_stage == place.stage) & (mdp.triple_state == place.state)
    found = np.flatnonzero(there & (mdp.triple_action == place.action))
    states, actions = mdp.table.state_names, mdp.table.action_names
    names = place.state_name, place.action_name
    if not found.size or names != (
        states and states[place.state],
        actions and actions[place.action],
    ):
        raise Refuted("Its bottlenecks are not all live triples of this MDP.")
    return int(found[0])


def reworded(result: Analysis, again: Analysis) -> Analysis:
    """Without what has been checked in other ways, or only says the same in other words."""

    def today(name: str, claim: QuantityAnswer) -> QuantityAnswer:
        update: dict[str, Any] = {"reason": None, "bottlenecks": None}
        true = again[name]
        if (true.note or "").startswith(claim.note or ""):
            update["note"] = None
        if claim.target is not None and true.target is not None and name == "principle":
            alike = claim.target.shape == true.target.shape
            if alike and np.allclose(claim.target, true.target, rtol=_TARGET_SLACK, atol=0):
                update["target"] = None
        return claim.model_copy(update=update)

    comparison, true = result.comparison, again.comparison
    if comparison and true and true.summary == " ".join((comparison.summary, true.caveat or "")):
        comparison = comparison.model_copy(update={"summary": true.summary})
    quantities = {
        name: today(name, claim)
        for name, claim in result.quantities.items()
        if name in again.quantities
    }
    unknown = [name for name in result.unfinished or () if name not in quantities]
    return result.model_copy(
        update={
            "quantities": quantities,
            "comparison": comparison,
            "unfinished": unknown or None,
            "warnings": [],
        }
    )
