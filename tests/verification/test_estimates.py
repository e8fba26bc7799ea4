"""An estimated bound stands by its seeded trials, and is never called proved."""

import copy

import pytest

from tests.support.requests import answer
from tests.verification.support import MDP, check, failures, scale

NAME = "bpi_upper_bound"
REQUEST = {"mdp": MDP, "quantities": [NAME], "include": ["certificates"], "epsilon": 0.05}


@pytest.fixture(scope="module")
def honest():
    return answer(REQUEST)


def test_its_trials_are_repeated_or_else_it_is_planned_again(honest):
    verification = check(REQUEST, honest)
    assert verification.subjects("trials repeated") == [NAME]
    assert "an estimate" in verification.checks[0].detail
    bare = copy.deepcopy(honest)
    del bare["quantities"][NAME]["proofs"]
    assert check(REQUEST, bare).subjects("solved again") == [NAME]


@pytest.mark.parametrize("with_plan", [True, False])
@pytest.mark.parametrize(
    "forge",
    [
        lambda claim: scale(claim, 0.97),
        lambda claim: claim.update(status="proved"),
        lambda claim: claim.update(lower=0.0),
        lambda claim: claim.update(trials=claim["trials"] + 1),
        lambda claim: claim.update(passes=claim["passes"] + 1),
    ],
)
def test_it_cannot_claim_more_than_its_trials_show(honest, forge, with_plan):
    result = copy.deepcopy(honest)
    if not with_plan:
        del result["quantities"][NAME]["proofs"]
    forge(result["quantities"][NAME])
    assert list(failures(check(REQUEST, result))) == [NAME]


def test_a_longer_plan_from_another_machine_may_have_had_other_trials(honest):
    result = copy.deepcopy(honest)
    claim = result["quantities"][NAME]
    del claim["proofs"]
    scale(claim, 2)
    claim.update(trials=claim["trials"] + 59, passes=claim["passes"] + 58)
    assert check(REQUEST, result).subjects("solved again") == [NAME]
