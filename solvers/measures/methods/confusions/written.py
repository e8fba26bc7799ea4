"""Confusions as proofs, whose rows name stages, states and actions, and back.

With pooled counts, they name no stage.
"""

from collections.abc import Sequence

import numpy as np

from phistar.solvers.mdp.table import ENDS
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted, of_kind
from phistar.solvers.measures.methods.confusions.check import Change, Confusion, Means
from phistar.solvers.measures.methods.confusions.contrast import Rows
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses
from phistar.solvers.numerics.arrays import Floats, Ints

_KIND = "confusion"
_SIDES = "first", "second"


def as_proofs(hypotheses: Hypotheses, confusions: Sequence[Confusion]) -> list[Proof]:
    if not confusions:
        return []
    mdp = hypotheses.model
    node_state = np.append(mdp.node_state, ENDS)

    def named(triple: Ints, *more: Floats | Ints) -> Floats:
        places = (mdp.triple_stage, mdp.triple_state, mdp.triple_action)[hypotheses.pooled_counts :]
        return np.column_stack([*(place[triple] for place in places), *more]).astype(np.float64)

    shared = {
        id(own): named(*own)
        for own in {id(c.rewards): c.rewards for c in confusions}.values()
        if own
    }
    proofs = []
    for weight, order, mix, changes, own in confusions:
        arrays = {"weight": np.array(weight), "mix": np.array(mix)}
        arrays |= {} if order is None else {"order": np.array(order)}
        for side, (rows, means) in zip(_SIDES, changes, strict=True):
            arrays[f"{side}_transitions"] = named(
                rows.triple, node_state[rows.successor], rows.probability
            )
            arrays[f"{side}_rewards"] = named(*means)
        proofs.append(Proof(_KIND, arrays | ({"rewards": shared[id(own)]} if own else {})))
    return proofs


def from_proofs(hypotheses: Hypotheses, proofs: Sequence[Proof]) -> list[Confusion]:
    listed = of_kind(proofs, _KIND)
    if listed and hypotheses.obstacle:
        raise Refuted(hypotheses.obstacle)
    return list(map(_Reader(hypotheses).confusion, listed)) if listed else []


class _Reader:
    def __init__(self, hypotheses: Hypotheses) -> None:
        mdp, self._pooled = hypotheses.model, hypotheses.pooled_counts
        self._sizes = mdp.horizon + 1, mdp.states, mdp.actions
        places = mdp.triple_stage, mdp.triple_state, mdp.triple_action
        self._triples = np.ravel_multi_index(places, self._sizes)
        self._nodes = self._triples[mdp.network.first_triple[:-1]] // mdp.actions

    def confusion(self, proof: Proof) -> Confusion:
        weight, mix = float(proof.numbers("weight")), float(proof.numbers("mix"))
        order = float(proof.numbers("order")) if "order" in proof.arrays else None
        first, second = (
            Change(self._rows(proof, f"{side}_transitions"), self._means(proof, f"{side}_rewards"))
            for side in _SIDES
        )
        own = self._means(proof, "rewards") if "rewards" in proof.arrays else None
        return Confusion(weight, order, mix, (first, second), own)

    def _rows(self, proof: Proof, name: str) -> Rows:
        triple, rows = self._by_triple(proof, name, 5)
        goes_on = rows[:, 3] != ENDS
        successor = np.full(triple.size, ENDS)
        after = np.column_stack((rows[:, 0] + 1, rows[:, 3]))[goes_on]
        successor[goes_on] = self._find(self._nodes, after, "leads to a state that is not live")
        return Rows(triple, successor, rows[:, 4].copy())

    def _means(self, proof: Proof, name: str) -> Means:
        triple, rows = self._by_triple(proof, name, 4)
        if (np.diff(triple) == 0).any():
            raise Refuted("A confusion gives a triple two rewards.")
        return Means(triple, rows[:, 3])

    def _by_triple(self, proof: Proof, name: str, width: int) -> tuple[Ints, Floats]:
        rows = proof.numbers(name, None, width - self._pooled, least=-np.inf)
        rows = np.insert(rows, 0, 0, axis=1) if self._pooled else rows
        triple = self._find(self._triples, rows[:, :3], "names a triple that is not live")
        order = np.argsort(triple, kind="stable")
        return triple[order], rows[order]

    def _find(self, keys: Ints, places: Floats, fault: str) -> Ints:
        sizes = self._sizes[: places.shape[1]]
        if ((places >= 0) & (places < sizes) & (places == np.floor(places))).all():
            wanted = np.ravel_multi_index(tuple(places.astype(np.int64).T), sizes)
            found = np.minimum(np.searchsorted(keys, wanted), keys.size - 1)
            if (keys[found] == wanted).all():
                return np.asarray(found)
        raise Refuted(f"A confusion {fault}.")
