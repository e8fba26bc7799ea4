"""Exact stages, for as long as the policies up to a stage are few enough to list.

A proof gives weights to some of the listed policies: for the design, and for the mix of columns.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from phistar.solvers.flow.design import LEAST_VISITS, dual_bound
from phistar.solvers.flow.design_master import LARGEST_MASTER, cutting_planes
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.methods.deterministic import MOST_POLICIES, listed_stages
from phistar.solvers.measures.methods.pedel.stage import (
    FAINT,
    DesignProblem,
    Stage,
    StageEnds,
    mixing_weights,
)
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket

KIND = "listed"
_MOST_ENTRIES = 20_000_000  # policies times the triples of one stage
_ARRAYS = "design_places", "design", "mix_places", "mix"


class Listing(NamedTuple):
    """By policy up to a stage, on the triples that are not faint."""

    stage: Stage
    atoms: Floats  # p^π
    columns: Floats  # (q^π)²
    own: Floats  # in proportion to its value against itself: the best if no two share a triple


def listings(problem: DesignProblem) -> Iterator[Listing]:
    spent = np.zeros(1)  # each policy's gap so far
    for h, (parent, visits) in enumerate(listed_stages(problem.mdp, MOST_POLICIES, _MOST_ENTRIES)):
        stage = Stage(problem, h)
        spent = spent[parent] + visits @ problem.gaps[stage.triples]
        discounted = stage.discounted(visits, spent)
        counted = discounted.max(axis=0) > FAINT
        own = discounted.sum(axis=1) * stage.discounted(np.ones((1, 1)), spent)[:, 0]
        yield Listing(stage, visits[:, counted], np.square(discounted[:, counted]), own)


def prove_listed(listing: Listing, proof: Proof) -> Bracket:
    """Place −1 is for all policies alike. With no places, each policy has its `own` weight."""
    stage, atoms, columns, own = listing
    if not atoms.size:
        return stage.proven(0.0, 0.0)

    def mean(rows: Floats, name: str) -> Floats:
        places = proof.indices(f"{name}_places", None, least=-1, below=len(rows))
        if not places.size:
            return np.asarray(own / own.sum() @ rows)
        weights = np.bincount(places + 1, mixing_weights(proof, name, places.size), len(rows) + 1)
        return np.asarray((weights[1:] + weights[0] / len(rows)) @ rows)

    mix, design = mean(columns, "mix"), mean(atoms, "design")
    if design.min() < LEAST_VISITS:
        return UNKNOWN
    lower = dual_bound(mix, mix / design / design, lambda prices: (atoms @ prices).max())
    return stage.proven(lower, float((columns @ (1 / design)).max()))


def narrow_first_stages(problem: DesignProblem, tolerance: float) -> Iterator[dict[int, StageEnds]]:
    """The findings so far, by stage, in one dict that grows."""
    found: dict[int, StageEnds] = {}
    yield found
    for listing in listings(problem):
        h, (_, atoms, columns, _) = listing.stage.h, listing
        found[h] = _proved(listing, [np.zeros(0, np.int64)] * len(_ARRAYS))
        yield found
        if found[h].width * (1 - tolerance) > 1 and 0 < min(columns.shape) <= LARGEST_MASTER:
            for master in cutting_planes(columns, atoms, 0.9 * tolerance):
                if master:
                    design, mix = master.atoms, master.columns
                    arrays = design.labels, design.weights, mix.labels, mix.weights
                    found[h] &= _proved(listing, arrays)
                yield found


def _proved(listing: Listing, arrays: Sequence[Floats | Ints]) -> StageEnds:
    proof = Proof(KIND, dict(zip(_ARRAYS, arrays, strict=True)))
    return StageEnds(prove_listed(listing, proof), proof, proof)
