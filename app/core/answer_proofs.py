"""Proofs as an answer shows them, and back again.

Two kinds have fields of their own: a flow's `policy` and `prices`, and `confusions`.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from phistar.app.schema import answer
from phistar.solvers.mdp.by_triple import dense_policy, on_live_triples, to_dense
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import node_totals
from phistar.solvers.mdp.policies import uniform_policy
from phistar.solvers.measures.evaluation.proofs import FLOW, Proof, Refuted
from phistar.solvers.numerics.arrays import Floats

_CONFUSION = "confusion"
_ROW_SUM_SLACK = 1e-11


def shown_proofs(mdp: MDP, proofs: Iterable[Proof]) -> dict[str, Any]:
    """Fields of a quantity's answer. A flow's policy is shown as the quantity's own."""
    fields: dict[str, Any] = {}
    for proof in proofs:
        if proof.kind == _CONFUSION:
            fields.setdefault("confusions", []).append(_shown_confusion(mdp, proof))
        elif proof.kind != FLOW:
            shown = answer.Proof(kind=proof.kind, arrays=dict(proof.arrays))
            fields.setdefault("proofs", []).append(shown)
        elif "prices" in proof.arrays:
            fields["prices"] = to_dense(mdp, proof.arrays["prices"])
    return fields


def read_proofs(mdp: MDP, claim: answer.QuantityAnswer) -> list[Proof]:
    flow = {}
    if claim.policy is not None:
        flow["policy"] = policy = _by_triple(mdp, claim.policy, "policy")
        off = np.abs(node_totals(mdp.network, policy) - 1).max()
        if off > _ROW_SUM_SLACK or not np.array_equal(claim.policy, dense_policy(mdp, policy)):
            raise Refuted("Its policy is no distribution over the available actions of each state.")
    if claim.prices is not None:
        flow["prices"] = _by_triple(mdp, claim.prices, "prices")
        if np.count_nonzero(claim.prices) > np.count_nonzero(flow["prices"]):
            raise Refuted("It puts a price on a triple that is not live.")
    if flow:  # a part that is missing proves nothing
        flow = {"policy": uniform_policy(mdp), "prices": np.zeros(mdp.live_triples)} | flow
    others = [Proof(proof.kind, proof.arrays) for proof in claim.proofs or ()]
    if any(proof.kind in (FLOW, _CONFUSION) for proof in others):
        raise Refuted("Its proofs list a kind that has a field of its own.")
    confusions = [_read_confusion(mdp, confusion) for confusion in claim.confusions or ()]
    return [*([Proof(FLOW, flow)] if flow else []), *confusions, *others]


def _by_triple(mdp: MDP, array: Floats, name: str) -> Floats:
    shape = mdp.horizon, mdp.states, mdp.actions
    if array.shape != shape or not (np.isfinite(array) & (array >= 0)).all():
        raise Refuted(f"Its {name} must be an [h][s][a] array with no negative entry.")
    return on_live_triples(mdp, array)


def _shown_confusion(mdp: MDP, proof: Proof) -> answer.Confusion:
    """There can be millions of rows, so they are made by column and not validated."""

    def rows(name: str) -> list[Any]:
        places = proof.arrays[name][:, :-1].T.astype(np.int64)
        places += mdp.table.index_base * (places >= 0)
        return list(zip(*places.tolist(), proof.arrays[name][:, -1].tolist(), strict=True))

    first, second = (
        answer.Changes.model_construct(
            transitions=rows(f"{side}_transitions"), rewards=rows(f"{side}_rewards")
        )
        for side in ("first", "second")
    )
    weight, mix = float(proof.arrays["weight"]), float(proof.arrays["mix"])
    order = float(proof.arrays["order"]) if "order" in proof.arrays else None
    rewards = rows("rewards") if "rewards" in proof.arrays else None
    return answer.Confusion.model_construct(
        weight=weight, order=order, mix=mix, first=first, second=second, rewards=rewards
    )


def _read_confusion(mdp: MDP, shown: answer.Confusion) -> Proof:
    base = mdp.table.index_base

    def rows(listed: list[Any]) -> Floats:
        if len(set(map(len, listed))) > 1:
            raise Refuted("Its confusions mix rows that name a stage with rows that do not.")
        array = np.fromiter(chain.from_iterable(listed), np.float64)
        array = array.reshape(len(listed), len(listed[0]) if listed else 0)
        places = array[:, :-1]
        if ((places >= 0) & (places < base)).any():
            raise Refuted(f"Its confusions must count from {base}.")
        places -= base * (places >= 0)
        return array

    numbers = {"weight": shown.weight, "order": shown.order, "mix": shown.mix}
    arrays = {name: np.array(number) for name, number in numbers.items() if number is not None}
    for side, changes in ("first", shown.first), ("second", shown.second):
        arrays[f"{side}_transitions"] = rows(changes.transitions)
        arrays[f"{side}_rewards"] = rows(changes.rewards)
    if shown.rewards is not None:
        arrays["rewards"] = rows(shown.rewards)
    return Proof(_CONFUSION, arrays)
