"""The triples that most force φ* up, read off its prices. A tie is counted, and never ranked."""

import math
from typing import Any

import numpy as np

from phistar.app.schema.answer import Bottleneck, Place
from phistar.solvers.flow.certificate import shares
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.inputs import Triple
from phistar.solvers.measures.evaluation.results import Certificate, Measure
from phistar.solvers.numerics.arrays import Ints
from phistar.solvers.numerics.columns import run_totals

_MOST = 5  # that are listed, and examples of a tie
_NEGLIGIBLE = 1e-4  # of the largest share: what interior-point prices leave on slack triples
_TIED = 1e-3  # shares this close, in relative terms, are equal


def bottleneck_fields(mdp: MDP, measure: Measure) -> dict[str, Any]:
    """Of a quantity's answer: the bottlenecks, how many more tie, and examples of those."""
    if not measure.certificate:
        return {}
    listed, tied = _ranked(mdp, measure.certificate, measure.lower)
    # Spread from the first stage to the last, with one action of each state.
    spread = (Triple.live(mdp, x) for x in tied[:: math.ceil(tied.size / _MOST) or 1].tolist())
    examples = {(triple.stage, triple.state): triple for triple in spread}.values()
    return {
        "bottlenecks": [
            Bottleneck(**place_of(mdp, Triple.live(mdp, triple)), share=share)
            for triple, share in listed.items()
        ],
        "tied_bottlenecks": tied.size or None,
        "tied_examples": [Place(**place_of(mdp, triple)) for triple in examples] or None,
    }


def place_of(mdp: MDP, triple: Triple) -> dict[str, Any]:
    """The fields of a `Place`, as the caller numbers and names them."""
    table = mdp.table
    states, actions = table.state_names, table.action_names
    return {
        "stage": triple.stage + table.index_base,
        "state": triple.state + table.index_base,
        "action": triple.action + table.index_base,
        "state_name": states and states[triple.state],
        "action_name": actions and actions[triple.action],
    }


def _ranked(mdp: MDP, proof: Certificate, lower: float) -> tuple[dict[int, float], Ints]:
    """The largest shares by live triple, and the triples that tie for the next place."""
    none = np.empty(0, np.int64)
    if not proof.prices.max() > 0:
        return {}, none
    # Prices may rest on any one of several stages that each need all the episodes by themselves.
    needs = run_totals(mdp.first_triple_of_stage, proof.target.visits(mdp))
    full = needs >= lower * (1 - _NEGLIGIBLE) / proof.factor.upper
    if np.count_nonzero(full) > 1:
        return {}, np.flatnonzero(full[mdp.triple_stage] & (proof.target.weights > 0))
    share = shares(mdp, proof.target, proof.prices)
    large, tied = np.flatnonzero(share > _NEGLIGIBLE * share.max()), none
    if large.size > _MOST:
        kept = share[large]
        first_left_out = np.sort(kept)[-1 - _MOST]
        above = kept > first_left_out * (1 + _TIED)
        large, tied = large[above], large[~above & (kept >= first_left_out * (1 - _TIED))]
    # Rounded, so that equal shares keep the order of their triples on any machine.
    large = large[(-share[large].astype(np.float32)).argsort(kind="stable")]
    listed = dict(zip(large.tolist(), share[large].tolist(), strict=True))
    return listed, tied if tied.size > 1 else none
