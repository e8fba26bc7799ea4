"""Known values: Garivier and Kaufmann's for bandits, brute force, an LP, an earlier search."""

import json
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import gymnasium
import pytest

from tests.support.requests import answer

CASES = {
    case["name"]: case for case in json.loads(Path(__file__).with_name("cases.json").read_text())
}


@cache
def found(name):
    case = CASES[name]
    mdp = case["request"]["mdp"]
    if "gymnasium" in case:
        env = gymnasium.make(**case["gymnasium"]).unwrapped
        mdp = mdp | {"gymnasium": env.P, "initial": env.initial_state_distrib}
    names = [*case["at_least"], *case.get("expected", ())]
    return answer(case["request"] | {"mdp": mdp, "quantities": names, "time_limit": 1e4})[
        "quantities"
    ]


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    case = CASES[name]
    for quantity, least in case["at_least"].items():
        entry = found(name)[quantity]
        assert (entry["status"], entry["lower"], entry["upper"]) == ("proved", entry["value"], None)
        assert least <= entry["value"] <= case.get("at_most", {}).get(quantity, float("inf"))
    for quantity, value in case.get("expected", {}).items():
        assert found(name)[quantity]["status"] == "optimal"
        assert found(name)[quantity]["value"] == pytest.approx(value, rel=3e-5)


def test_the_search_is_twice_as_strong_as_the_earlier_one():
    gains = [
        found(name)[quantity]["value"] / least
        for name, case in CASES.items()
        for quantity, least in case["at_least"].items()
        if len(case["at_least"]) == 3
    ]
    assert len(gains) == 9 and geometric_mean(gains) >= 2
