"""Requests and answers as version 0.1.0 saved them."""

import json
from pathlib import Path

import pytest

from tests.verification.support import check, failures, scale


def saved(name):
    document = json.loads((Path(__file__).parent / "first_release" / f"{name}.json").read_bytes())
    return document["request"], document["result"]


@pytest.mark.parametrize("name", ["certificates", "plain", "cut_off"])
def test_they_still_verify(name):
    assert failures(check(*saved(name))) == {}


def test_what_has_no_proof_is_solved_again_and_the_rest_is_not():
    verification = check(*saved("certificates"))
    assert {"moca", "pedel", "pce"} <= set(verification.subjects("solved again"))
    assert {"coverage", "concentrability"} <= set(verification.subjects("proved"))


def test_a_number_that_has_been_redefined_fails_and_the_message_says_so():
    failed = failures(check(*saved("large_rewards")))
    assert list(failed) == ["reward_free", "rf_ucrl"]
    assert all("redefined" in detail for detail in failed.values())


@pytest.mark.parametrize("name", ["certificates", "plain"])
@pytest.mark.parametrize("quantity", ["coverage", "moca", "pedel", "principle"])
def test_their_numbers_cannot_be_changed(name, quantity):
    request, result = saved(name)
    scale(result["quantities"][quantity], 1.03)
    assert list(failures(check(request, result))) == [quantity]


@pytest.mark.parametrize("name", ["certificates", "plain"])
@pytest.mark.parametrize("change", [{"share": 0}, {"stage": 0, "state": 1}, {"state": 7}])
def test_their_bottlenecks_cannot_be_changed(name, change):
    request, result = saved(name)
    result["quantities"]["coverage"]["bottlenecks"][0] |= change
    assert "bottlenecks" in failures(check(request, result))["coverage"]
