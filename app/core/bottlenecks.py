"""The triples that most force φ* up, read off its prices. A tie is counted, and never split."""

from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.certificate import shares
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.results import Certificate

_MOST = 5
_NEGLIGIBLE = 1e-4  # of the largest share: what interior-point prices leave on slack triples
_TIED = 1e-3  # shares this close, in relative terms, are equal


class Bottlenecks(NamedTuple):
    shares: dict[int, float]  # by live triple, the largest first
    tied: int  # how many more tie for the next place, and would not fit


def find_bottlenecks(mdp: MDP, proof: Certificate, lower: float) -> Bottlenecks:
    """`lower` is the quantity's lower end."""
    share = shares(mdp, proof.target, proof.prices)
    if not share.any():
        return Bottlenecks({}, 0)
    # Prices may rest on any one of several stages that each need all the episodes by themselves.
    with np.errstate(over="ignore"):
        needs = np.add.reduceat(proof.target.visits(mdp), mdp.stage_starts) * proof.factor.upper
    full = np.flatnonzero(needs >= lower * (1 - _NEGLIGIBLE))
    if full.size > 1:
        binding = proof.target.weights[np.isin(mdp.triple_stage, full)]
        return Bottlenecks({}, int(np.count_nonzero(binding)))
    large = np.flatnonzero(share > _NEGLIGIBLE * share.max())
    tied = 0
    if large.size > _MOST:
        first_left_out = -np.partition(-share[large], _MOST)[_MOST]
        tied = int((np.abs(share[large] - first_left_out) <= _TIED * first_left_out).sum())
        large = large[share[large] > first_left_out * (1 + _TIED)]
    # Rounded, so that equal shares keep the order of their triples on any machine.
    ranked = large[np.argsort(-share[large].astype(np.float32), kind="stable")]
    listed = dict(zip(ranked.tolist(), share[ranked].tolist(), strict=True))
    return Bottlenecks(listed, tied if tied > 1 else 0)
