"""Each field of many answers is changed in turn. Whatever still passes must still be true."""

import copy
from typing import get_args

import numpy as np
import pytest

from phistar import InputError
from phistar.app.schema.analyze import INCLUDABLE
from phistar.solvers.measures.evaluation.results import Status
from phistar.solvers.measures.registry import QUANTITIES
from tests.support.random_mdps import random_mdp
from tests.support.requests import answer
from tests.verification.support import CERTIFICATE, check, scale

STATUSES = get_args(Status)
NOT_CHECKED = "assumes", "reason", "note", "explanation", "summary", "caveat", "warnings"
NOT_CHECKED += "version", "seconds"


def places(node, rng, path=()):
    """The path to each field, and to one entry of each list."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield from places(value, rng, (*path, key))
    elif isinstance(node, list) and node:
        yield path
        sizable = [i for i, entry in enumerate(node) if np.any(entry)] or [0]
        index = sizable[rng.integers(len(sizable))]
        yield from places(node[index], rng, (*path, index))
    else:
        yield path


def changes(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1, -2]
    if isinstance(value, float):
        return [value * 1.03 + 1e-3, value * 0.97 - 1e-3]
    if isinstance(value, str):
        return [other for other in STATUSES if other != value] if value in STATUSES else ["other"]
    return [[*value, value[0]]] if value else [1.5]


def mutations(result, rng, within=()):
    for path in places(look_up(result, within), rng, within):
        for value in changes(look_up(result, path)):
            changed = copy.deepcopy(result)
            look_up(changed, path[:-1])[path[-1]] = value
            yield path, changed


def look_up(node, path):
    for key in path:
        node = node[key]
    return node


def passes(request, result):
    try:
        return check(request, result).passed
    except InputError:
        return False


def still_true(path, honest, changed):
    before, after = look_up(honest, path), look_up(changed, path)
    if path[-1] in ("lower", "upper") and before is not None:
        return (after < before) == (path[-1] == "lower")
    # Another proof of the same ends is as good, but an exact copy of a true policy is the only one
    # that these changes leave a distribution.
    return bool(set(path) & {"prices", "proofs", "confusions", *NOT_CHECKED})


def request_for(seed, names, include):
    dense = random_mdp(seed, states=3, actions=2, horizon=3, deterministic=seed == 3)
    dense.rewards = np.round(dense.rewards) if seed == 4 else 3 * dense.rewards
    mdp = dense.arguments() | {"states": ["a", "b", "c"]}
    return {"mdp": mdp, "quantities": names, "include": include, "epsilon": 0.05}


@pytest.mark.parametrize("name", QUANTITIES)
def test_no_change_to_a_quantity_makes_a_false_claim_pass(name):
    declared = QUANTITIES[name]
    is_quick = declared.needs_solver and not (declared.searched or declared.estimated)
    for seed in (1, 3, 4) if is_quick else (1,):
        request, rng = request_for(seed, [name], ["certificates"]), np.random.default_rng(seed)
        honest = answer(request)
        assert passes(request, honest)
        for path, changed in mutations(honest, rng, ("quantities", name)):
            assert not passes(request, changed) or still_true(path, honest, changed), (seed, path)


@pytest.mark.parametrize("include", [INCLUDABLE, ["policies", "visits"]])
def test_no_change_to_the_rest_makes_a_false_claim_pass(include):
    request = request_for(1, ["coverage", "moca", "principle"], include)
    request |= {"target": np.ones((3, 2)), "behavior_policy": [[1, 0]] * 3}
    request["mdp"] |= {"available": None}
    honest = answer(request)
    assert passes(request, honest)
    for path, changed in mutations(honest, np.random.default_rng(0)):
        assert not passes(request, changed) or still_true(path, honest, changed), path


@pytest.mark.parametrize("name", [name for name, q in QUANTITIES.items() if q.needs_solver])
def test_a_false_bracket_fails_whatever_is_offered_as_its_proof(name):
    """All its numbers move together, so that they agree with each other."""
    request = request_for(3 if "deterministic" in name else 1, [name], ["certificates"])
    honest, rng = answer(request), np.random.default_rng(0)
    claim = honest["quantities"][name]
    if not (claim["lower"] or claim["upper"]):
        pytest.skip("It has no number to move.")
    for factor in [1e3] * (claim["lower"] is not None) + [1e-3] * (claim["upper"] is not None):
        forged = copy.deepcopy(honest)
        scale(forged["quantities"][name], factor)
        for field in [field for field in CERTIFICATE if field in claim]:
            for path, changed in mutations(forged, rng, ("quantities", name, field)):
                assert not passes(request, changed), path
        for field in CERTIFICATE:
            forged["quantities"][name].pop(field, None)
        assert not passes(request, forged)
        assert not passes(request, forged | {"unfinished": [name]})
