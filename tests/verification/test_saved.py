"""Requests and answers as earlier versions saved them. Never write these files again."""

import json
from pathlib import Path

import pytest

from phistar.solvers.measures.registry import QUANTITIES
from tests.verification.support import check, failures, scale

SAVED = Path(__file__).parent / "saved"
FALSE = "0.1.0/large_rewards", "0.2.0/false_bound"
ALL = sorted(f"{path.parent.name}/{path.stem}" for path in SAVED.glob("*/*.json"))


def saved(name):
    document = json.loads((SAVED / f"{name}.json").read_bytes())
    return document["request"], document["result"]


@pytest.mark.parametrize("name", [name for name in ALL if name not in FALSE])
def test_they_still_verify(name):
    request, result = saved(name)
    for subject, detail in failures(check(request, result)).items():
        # No search is sure to match a bound that another found and left no proof of.
        assert "certificates" not in request.get("include", ()), detail
        assert QUANTITIES[subject].searched and "not refuted" in detail, detail


def test_what_has_no_proof_is_solved_again_and_the_rest_is_not():
    verification = check(*saved("0.1.0/certificates"))
    assert {"moca", "pedel", "pce"} <= set(verification.subjects("solved again"))
    assert {"coverage", "concentrability"} <= set(verification.subjects("proved"))
    assert {"pedel", "principle"} <= set(check(*saved("0.2.0/best_policy")).subjects("proved"))
    assert len(check(*saved("0.2.0/lower_bounds")).subjects("proved")) == 3


def test_a_proof_in_a_form_that_is_not_read_counts_as_none():
    request, result = saved("0.2.0/stage_rows")
    claim = result["quantities"]["coverage_stagewise"]
    for proof in claim["proofs"]:
        proof["arrays"]["weights"] = proof["arrays"].pop("rows")
    assert check(request, result).subjects("solved again") == ["coverage_stagewise"]
    scale(claim, 1.03)
    assert not check(request, result).passed


def test_a_number_that_has_been_redefined_fails():
    assert list(failures(check(*saved("0.1.0/large_rewards")))) == ["reward_free", "rf_ucrl"]


def test_a_bound_that_rounding_made_too_large_fails():
    assert list(failures(check(*saved("0.2.0/false_bound")))) == ["bpi_lower_bound"]


@pytest.mark.parametrize("name", ["0.1.0/certificates", "0.1.0/plain", "0.2.0/defaults"])
@pytest.mark.parametrize("quantity", ["coverage", "moca", "pedel", "principle"])
def test_their_numbers_cannot_be_changed(name, quantity):
    request, result = saved(name)
    scale(result["quantities"][quantity], 1.03)
    assert list(failures(check(request, result))) == [quantity]


@pytest.mark.parametrize("name", ["0.1.0/certificates", "0.1.0/plain"])
@pytest.mark.parametrize("change", [{"share": 0}, {"stage": 0, "state": 1}, {"state": 7}])
def test_their_bottlenecks_cannot_be_changed(name, change):
    request, result = saved(name)
    result["quantities"]["coverage"]["bottlenecks"][0] |= change
    assert "bottlenecks" in failures(check(request, result))["coverage"]


def test_shares_that_only_other_prices_could_give_are_reported_as_not_confirmed():
    request, result = saved("0.1.0/plain")
    result["quantities"]["coverage"]["bottlenecks"][0]["share"] *= 0.9
    verification = check(request, result)
    assert verification.passed
    assert "not confirmed" in verification.checks[0].detail
