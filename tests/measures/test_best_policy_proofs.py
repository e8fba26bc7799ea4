"""PEDEL's and PRINCIPLE's proofs: honest ones give the bracket again, and none a false one."""

import json
import math
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted
from phistar.solvers.measures.evaluation.workspace import Workspace
from phistar.solvers.measures.methods.pedel import enumeration
from phistar.solvers.measures.recheck import recheck
from phistar.solvers.measures.registry import QUANTITIES
from tests.measures.reference import Reference
from tests.measures.support import assert_holds, catalogued, tiny_mdp
from tests.support.random_mdps import random_mdp

CONIC = 3e-5


@pytest.fixture
def unlisted(monkeypatch):
    monkeypatch.setattr(enumeration, "_MOST_ENTRIES", 0)


def context(mdp, proofs=None, **inputs):
    return Context(mdp, Inputs(certify=True, **inputs), Workspace(mdp), math.inf, proofs)


def estimates(name, mdp, every, **inputs):
    """What a run that was cut off would show, at some of its steps, and then its result."""
    steps = count()
    for phase in QUANTITIES[name].function(context(mdp, **inputs)):
        while waiting := [task for task in phase.tasks if not task.done]:
            for task in waiting:
                if next(steps) % every == 0:
                    yield phase.read()
                task.run(-math.inf, math.inf)
    yield phase.read()


def solved(name, mdp, **inputs):
    return list(estimates(name, mdp, 10**9, **inputs))[-1]


def as_saved(proofs):
    return [
        Proof(kind, {name: np.array(json.loads(json.dumps(a.tolist()))) for name, a in own.items()})
        for kind, own in ((proof.kind, proof.arrays) for proof in proofs)
    ]


def checked(name, mdp, proofs, **inputs):
    return recheck(QUANTITIES[name], context(mdp, proofs, **inputs))


def assert_proved(name, mdp, found, **inputs):
    again = checked(name, mdp, as_saved(found.proofs()), **inputs)
    for claimed, proved in (found.bracket, again.bracket), (found.lower_order, again.lower_order):
        if claimed:
            assert claimed.lower <= proved.lower * (1 + 1e-11)
            assert proved.upper <= claimed.upper * (1 + 1e-11)


def kinds(found):
    return {proof.kind for proof in found.proofs()}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", ["pedel", "principle"])
def test_every_step_of_a_run_is_proved(name, seed):
    mdp = random_mdp(seed, states=6, horizon=5, deterministic=seed % 3 == 0).build()
    epsilon = (0.02, 0.15, 0.6)[seed // 4]
    for found in estimates(name, mdp, 3 if name == "principle" else 41, epsilon=epsilon):
        assert_proved(name, mdp, found, epsilon=epsilon)


@pytest.mark.parametrize("seed", [41, 43, 46])
def test_every_step_of_branching_is_proved(seed, unlisted):
    mdp, inputs = tiny_mdp(seed).build(), {"epsilon": 0.047, "exhaustive": True, "tolerance": 1e-3}
    for found in estimates("pedel", mdp, 67, **inputs):
        assert_proved("pedel", mdp, found, **inputs)
    assert found.bracket.upper <= 1.001 * found.bracket.lower
    assert "tree" in kinds(found)


def altered(proofs, rng):
    """One array of one proof is rescaled, shuffled, zeroed, lowered or cut."""
    place = rng.integers(len(proofs))
    arrays = dict(proofs[place].arrays)
    name = rng.choice(list(arrays))
    old = arrays[name]
    arrays[name] = [
        old * rng.lognormal(0, 0.3, old.shape),
        old * 10.0 ** rng.choice([-320, -200, 200]),
        rng.permutation(old.ravel()).reshape(old.shape),
        old * (rng.random(old.shape) < 0.6),
        np.maximum(old.astype(np.float64) - 1, 0),
        old[:-1] if old.ndim else old + 1,
    ][rng.integers(6)]
    return [*proofs[:place], Proof(proofs[place].kind, arrays), *proofs[place + 1 :]]


@pytest.mark.parametrize("seed", [41, 46])
@pytest.mark.parametrize("method", ["listed", "design", "tree", "targets"])
def test_no_altered_proof_gives_a_false_bracket(method, seed, request):
    if method in ("design", "tree"):
        request.getfixturevalue("unlisted")
    dense, rng = tiny_mdp(seed), np.random.default_rng(seed)
    mdp, name = dense.build(), "principle" if method == "targets" else "pedel"
    inputs = {"epsilon": 0.047, "exhaustive": method == "tree", "tolerance": 1e-3}
    truth, found = getattr(Reference(dense, 0.047), name), solved(name, mdp, **inputs)
    assert method in kinds(found)
    accepted = 0
    for _ in range(40):
        try:
            with np.errstate(all="ignore"):
                again = checked(name, mdp, altered(found.proofs(), rng), **inputs)
        except Refuted:
            continue
        accepted += 1
        assert_holds(again.bracket, truth, CONIC)
    assert accepted >= 10


def test_a_tree_that_leaves_out_an_action_proves_only_its_parents_bound(unlisted):
    mdp, inputs = tiny_mdp(41).build(), {"epsilon": 0.047, "exhaustive": True, "tolerance": 1e-3}
    found = solved("pedel", mdp, **inputs)

    def first_child_only(proof):
        kept = {name: proof.arrays[name][:1] for name in ("parents", "triples")}
        return replace(proof, arrays={**proof.arrays, **kept, "prices": proof.arrays["prices"][:2]})

    proofs = [first_child_only(p) if p.kind == "tree" else p for p in found.proofs()]
    assert checked("pedel", mdp, proofs, **inputs).bracket.upper > 1.01 * found.bracket.upper


def test_stages_share_proofs_so_that_their_size_grows_with_the_triples():
    mdp = catalogued("frozen_lake", 80)
    found = solved("pedel", mdp, epsilon=0.1)
    assert_proved("pedel", mdp, found, epsilon=0.1)
    numbers = sum(array.size for proof in found.proofs() for array in proof.arrays.values())
    assert numbers < 30 * mdp.live_triples  # of 80 stages
    assert found.bracket.upper < 1.5 * found.bracket.lower
