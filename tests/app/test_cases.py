"""The cases with known answers, from the bytes of a request to the JSON of its answer."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from phistar import InputError
from tests.support.requests import answer

CASES = [
    pytest.param(case, id=f"{file.stem}: {case['name']}")
    for file in sorted((Path(__file__).parents[1] / "cases").glob("*.json"))
    for case in json.loads(file.read_text())
]


def request_of(case):
    if "body" in case:
        return case["body"].encode()
    request = case["request"]
    if "gymnasium" not in case:
        return request
    env = gymnasium.make(**case["gymnasium"]).unwrapped
    mdp = request["mdp"] | {"gymnasium": env.P, "initial": env.initial_state_distrib}
    return request | {"mdp": mdp}


@pytest.mark.parametrize("case", CASES)
def test_case(case):
    request = request_of(case)
    if "refused" in case:
        with pytest.raises(InputError) as refusal:
            answer(request)
        assert [word for word in case["refused"] if word not in str(refusal.value)] == []
        return
    if "or_refused" in case:
        try:
            answer(request)
        except InputError as error:
            assert all(word in str(error) for word in case["or_refused"])
            return
    if np.max(request["mdp"]["horizon"]) > 10:
        request = request | {"quantities": list(case["expected"]), "time_limit": 600}
    found = answer(request)["quantities"]
    for name, expected in case["expected"].items():
        if isinstance(expected, str):
            assert found[name]["status"] == expected, name
        else:
            assert found[name]["status"] == "optimal", name
            tolerance = 2e-5 if name == "pedel" else 2e-6
            assert found[name]["value"] == pytest.approx(expected, rel=tolerance), name
