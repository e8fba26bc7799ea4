"""The triples that most force φ* up, read off its prices. A tie is counted, and never split."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.certificate import shares
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.results import Certificate
from phistar.solvers.numerics.columns import run_totals

_MOST = 5
_NEGLIGIBLE = 1e-4  # of the largest share: what interior-point prices leave on slack triples
_TIED = 1e-3  # shares this close, in relative terms, are equal


class Bottlenecks(NamedTuple):
    shares: dict[int, float]  # by live triple, the largest first
    tied: int  # how many more tie for the next place, and would not fit


def find_bottlenecks(mdp: MDP, proof: Certificate, lower: float) -> Bottlenecks:
    """`lower` is the quantity's lower end."""
    if not proof.prices.max() > 0:
        return Bottlenecks({}, 0)
    # Prices may rest on any one of several stages that each need all the episodes by themselves.
    first = mdp.first_triple_of_stage
    needs = run_totals(first, proof.target.visits(mdp))
    [full] = (needs >= lower * (1 - _NEGLIGIBLE) / proof.factor.upper).nonzero()
    if full.size > 1:
        binding = (proof.target.weights > 0).astype(np.float64)
        return Bottlenecks({}, int(run_totals(first, binding).take(full).sum()))
    share = shares(mdp, proof.target, proof.prices)
    [large] = (share > _NEGLIGIBLE * share.max()).nonzero()
    share, tied = share.take(large), 0
    if large.size > _MOST:
        ordered = np.sort(share)
        first_left_out = ordered[-1 - _MOST]
        low, high = first_left_out * (1 - _TIED), first_left_out * (1 + _TIED)
        tied = int(ordered.searchsorted(high, "right") - ordered.searchsorted(low))
        [kept] = (share > high).nonzero()
        large, share = large.take(kept), share.take(kept)
    # Rounded, so that equal shares keep the order of their triples on any machine.
    ranked = (-share.astype(np.float32)).argsort(kind="stable")
    listed = zip(large.take(ranked).tolist(), share.take(ranked).tolist(), strict=True)
    return Bottlenecks(dict(listed), tied if tied > 1 else 0)
