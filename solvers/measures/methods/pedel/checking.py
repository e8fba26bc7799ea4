"""From the stages' findings to proofs, and back to brackets with no search."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence

import numpy as np

from phistar.solvers.measures.evaluation.proofs import Proof, Refuted, of_kind
from phistar.solvers.measures.methods.pedel import enumeration, mixes, relaxation, tree
from phistar.solvers.measures.methods.pedel.stage import DesignProblem, Stage, StageEnds
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket

_SEARCHED = relaxation.KIND, mixes.KIND, tree.POLICIES, tree.TREE


def proofs_of(findings: Mapping[int, StageEnds]) -> list[Proof]:
    """Each once, with the `stages` that it serves."""
    served: dict[Proof, list[int]] = defaultdict(list)
    for h, finding in sorted(findings.items()):
        for end in dict.fromkeys(filter(None, (finding.below, finding.above))):
            served[end].append(h)
    return [Proof(own.kind, {**own.arrays, "stages": np.array(served[own])}) for own in served]


def proved_stages(
    problem: DesignProblem, proofs: Sequence[Proof], deadline: float
) -> Iterator[tuple[int, Bracket]]:
    count = problem.mdp.stage_starts.size
    by_stage: dict[int, list[Proof]] = defaultdict(list)
    for proof in proofs:
        if proof.kind in (enumeration.KIND, *_SEARCHED):
            for h in proof.indices("stages", None, below=count).tolist():
                by_stage[h].append(proof)
                if len(by_stage[h]) > 2:
                    raise Refuted("A stage has more proofs than ends.")
    listings = enumeration.listings(problem)
    for h, own in sorted(by_stage.items()):
        if listed := of_kind(own, enumeration.KIND):
            listing = next((found for found in listings if found.stage.h == h), None)
            if listing is None:
                raise Refuted("Its listed proof is for a stage with too many policies to list.")
            yield from ((h, enumeration.prove_listed(listing, proof)) for proof in listed)
        for proof in own:
            if proof.kind in _SEARCHED:
                yield h, _finished(_prove(Stage(problem, h), proof), deadline)


def _prove(stage: Stage, proof: Proof) -> Generator[None, None, Bracket]:
    if proof.kind == tree.POLICIES:
        return tree.prove_policies(stage, proof)
    if proof.kind == tree.TREE:
        return (yield from tree.prove_tree(stage, proof))
    if proof.kind == mixes.KIND:
        return (yield from mixes.prove_mix(stage, proof))
    table = yield from relaxation.levels(stage, relaxation.is_charged(proof))
    return relaxation.prove_design(stage, proof, table)


def _finished(steps: Generator[None, None, Bracket], deadline: float) -> Bracket:
    try:
        while clock.now() < deadline:
            next(steps)
    except StopIteration as end:
        found: Bracket = end.value
        return found
    return UNKNOWN
