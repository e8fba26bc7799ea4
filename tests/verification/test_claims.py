"""Forgeries that take more than one change, answers to other requests, and the interfaces."""

import copy
import json

import numpy as np
import pytest

import phistar
from phistar.app.cli import main
from phistar.app.core.verification import run_verification
from phistar.app.schema.parsing import parse
from phistar.app.schema.verify import VerifyRequest
from phistar.solvers.errors import LimitError
from phistar.solvers.mdp.limits import Limits
from tests.support.requests import TWO_STATES, answer, as_json
from tests.verification.support import CERTIFICATE, MDP, check, failures, scale

NAMES = ["coverage", "concentrability", "moca", "pedel", "pce"]
REQUEST = {"mdp": MDP, "quantities": NAMES, "include": ["certificates"]}


@pytest.fixture(scope="module")
def honest():
    return answer(REQUEST)


@pytest.fixture
def result(honest):
    return copy.deepcopy(honest)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("factor", [1.03, 1 - 1e-8])
def test_ends_that_its_certificate_does_not_prove_fail(result, name, factor):
    scale(result["quantities"][name], factor)
    assert list(failures(check(REQUEST, result))) == [name]


def test_a_false_bracket_is_not_excused_as_unfinished(result):
    coverage = result["quantities"]["coverage"]
    for field in (*CERTIFICATE, "bottlenecks", "tied_bottlenecks"):
        coverage.pop(field, None)
    del result["exploration_policy"]
    true = coverage["upper"]
    coverage |= {"status": "bounded", "value": None, "lower": 0.8 * true, "upper": 1.1 * true}
    assert check(REQUEST, result | {"unfinished": ["coverage"]}).passed
    coverage["upper"] = 0.9 * true
    assert "lies in" in failures(check(REQUEST, result | {"unfinished": ["coverage"]}))["coverage"]


def test_a_penalty_does_not_hide_false_gaps():
    mdp = {"transitions": [[[1]] * 3], "rewards": [[0, 0.05, -1e10]], "horizon": 100}
    request = {"mdp": mdp, "quantities": ["optimal_value"], "include": ["gaps"]}
    result = answer(request)
    assert check(request, result).passed
    result["gaps"][0][0][0] = 0.04
    assert list(failures(check(request, result))) == ["gaps"]


@pytest.mark.parametrize("name", NAMES)
def test_the_version_that_an_answer_claims_excuses_no_number(result, name):
    del result["mdp"]["fingerprint"]
    result["version"] = "0.1.0"
    assert check(REQUEST, result).passed
    scale(result["quantities"][name], 1.03)
    assert list(failures(check(REQUEST, result))) == [name]


def test_free_text_is_not_read_and_the_report_says_so_in_its_own_words(result):
    forged = "The true coverage is 3."
    result["warnings"].append(forged)
    result["comparison"] |= {"summary": forged, "caveat": forged}
    for claim in result["quantities"].values():
        claim |= {"note": forged, "reason": forged, "assumes": forged, "explanation": [forged]}
    verification = check(REQUEST, result)
    assert verification.passed
    assert forged not in verification.to_json().decode()
    assert all(part in verification.summary for part in ("ε = 0.1", "δ = 0.05", "is not checked"))
    assert verification.checks[0].detail == "[4.488372, 4.488373]"


def test_an_answer_cannot_choose_a_tolerance_at_which_anything_is_optimal():
    mdp = phistar.MDP.from_fields(**MDP)
    result = phistar.analyze(mdp, quantities="coverability").to_dict()
    scale(result["quantities"]["coverability"], 900, ("value", "upper"))
    assert not phistar.verify(mdp, result)
    result["settings"]["tolerance"] = 0.999
    assert "tolerance of 0.999" in failures(phistar.verify(mdp, result))["settings"]
    assert "width of 0.999" in phistar.verify(mdp, result, tolerance=0.999).summary


@pytest.mark.parametrize(
    ("name", "epsilon", "passes"),
    [("bpi_lower_bound", 0.05, True), ("bpi_lower_bound", 0.2, False), ("moca", 0.05, False)],
)
def test_only_a_lower_bound_carries_over_and_only_to_a_smaller_epsilon(name, epsilon, passes):
    request = REQUEST | {"quantities": [name], "epsilon": epsilon}
    result, moved = answer(request), answer(request | {"epsilon": 0.1})["quantities"][name]
    result["quantities"][name] = moved | {"proved_for": {"epsilon": 0.1, "delta": 0.05}}
    assert check(request, result).passed == passes


def test_the_example_in_the_reference_passes():
    (example,) = VerifyRequest.model_json_schema()["examples"]
    verification = run_verification(parse(VerifyRequest, as_json(example)))
    assert verification.passed
    assert verification.subjects("proved") == ["coverage"]


def test_an_exploration_policy_must_achieve_a_coverage():
    request = {"mdp": MDP, "quantities": ["coverage", "coverability"]}
    result = answer(request) | {"exploration_policy": np.full((4, 2, 2), 0.5)}
    assert "does not achieve" in failures(check(request, result))["coverage"]
    del result["quantities"]["coverage"]
    assert "exploration_policy" in failures(
        check(request | {"quantities": ["coverability"]}, result)
    )


@pytest.mark.parametrize("field", ["policy", "prices", "bottlenecks"])
def test_a_quantity_that_is_no_flow_has_none_of_its_fields(result, field):
    invented = [{"stage": 0, "state": 0, "action": 0, "share": 0}]
    coverage = result["quantities"]["coverage"] | {"bottlenecks": invented}
    result["quantities"]["pce"][field] = coverage[field]
    assert list(failures(check(REQUEST, result))) == ["pce"]


def test_a_field_that_is_not_known_is_refused(result):
    result["quantities"]["coverage"]["confidence"] = 0.99
    with pytest.raises(phistar.InputError, match="confidence"):
        check(REQUEST, result)


@pytest.mark.parametrize(
    "change",
    [
        {"epsilon": 0.2},
        {"target": 2},
        {"target": np.ones((4, 2, 2))},
        {"collected": np.ones((4, 2, 2))},
        {"known_support": True},
        {"quantities": ["coverability"]},
        {"mdp": MDP | {"horizon": 5}},
        {"mdp": MDP | {"initial": 1}},
        {"mdp": MDP | {"discount": 0.99}},
        {"mdp": MDP | {"rewards": [[0.1, 0], [1, 0.4 + 1e-9]]}},
        {"mdp": MDP | {"transitions": [[[0.9, 0.1], [0.31, 0.69]], [[0.5, 0.5], [0, 1]]]}},
    ],
)
def test_an_answer_to_another_request_fails(honest, change):
    assert not check(REQUEST | change, honest).passed


def test_an_infinite_answer_is_checked_by_its_witness():
    request = {"mdp": TWO_STATES, "target": np.ones((3, 2, 2)), "quantities": ["coverage"]}
    result = answer(request)
    assert check(request, result).passed
    result["quantities"]["coverage"]["witness"]["stage"] = 1
    assert not check(request, result).passed


def test_the_library_needs_only_the_mdp_as_an_answer_records_the_rest():
    mdp = phistar.MDP.from_catalog("river_swim", {"states": 3}, horizon=4)
    target, policy = [[1, 2], [0, 3], [1, 1]], np.full((3, 2), 0.5)
    options = {"target": target, "collected": np.ones((4, 3, 2)), "behavior_policy": policy}
    result = phistar.analyze(mdp, quantities=["coverage", "behavior_coverage"], **options)
    assert (result.mdp.catalog, result.mdp.parameters["states"]) == ("river_swim", 3)
    assert result.to_dict()["settings"]["target"] == target
    for form in result, result.to_dict(), result.to_json():
        assert phistar.verify(mdp, form)
    assert phistar.verify(mdp, result, target=target)
    assert not phistar.verify(mdp, result, target=1)
    other = phistar.MDP.from_catalog("river_swim", {"states": 3}, horizon=4, initial=1)
    assert "another MDP" in str(phistar.verify(other, result))


def test_one_mdp_in_two_forms_has_one_fingerprint():
    forms = {"next_state": [[0, 1], [1, 1]], "horizon": 3}, TWO_STATES
    found = (answer({"mdp": form, "quantities": ["coverage"]}) for form in forms)
    assert len({result["mdp"]["fingerprint"] for result in found}) == 1


def test_confusions_count_as_the_caller_does():
    def confusions(base):
        mdp = phistar.MDP.from_fields(**MDP, index_base=base)
        result = phistar.analyze(mdp, quantities="bpi_lower_bound", include="certificates")
        assert phistar.verify(mdp, result.to_json())
        return result.to_dict()["quantities"]["bpi_lower_bound"]["confusions"]

    plain, shifted = (
        [row for each in confusions(base) for row in each["second"]["transitions"]]
        for base in (0, 1)
    )
    assert plain
    assert shifted == [[h + 1, s + 1, a + 1, t + (t >= 0), p] for h, s, a, t, p in plain]


def test_a_made_up_array_does_not_make_it_build_a_huge_one():
    mdp = {"sparse_transitions": [[0, 0, 0, 1]], "states": 7_000_000, "horizon": 10_000}
    request = {"mdp": mdp, "quantities": ["coverability"]}
    assert not check(request, answer(request) | {"targets": [[[1]]]}).passed


def test_proofs_past_the_limit_are_refused():
    mdp = phistar.MDP.from_catalog("garnet", {"states": 30}, horizon=20)
    limits = Limits(dense_cells=mdp.horizon * mdp.states * mdp.actions)
    with pytest.raises(LimitError, match=r"certificates cannot be served.* for moca"):
        phistar.analyze(mdp, quantities="moca", include="certificates", limits=limits)


def test_the_command_exits_with_0_only_if_all_holds(result, tmp_path, capsys):
    def run(*flags):
        (tmp_path / "answer.json").write_bytes(as_json(result))
        code = main(
            ["verify", str(tmp_path / "request.json"), str(tmp_path / "answer.json"), *flags]
        )
        return code, capsys.readouterr().out

    (tmp_path / "request.json").write_bytes(as_json(REQUEST))
    code, report = run()
    assert (code, "Verified: " in report) == (0, True)
    result["quantities"]["coverage"]["unit"] = "episodes"
    code, report = run("--json")
    assert (code, json.loads(report)["summary"]) == (1, "NOT VERIFIED. Failed: coverage.")


@pytest.mark.parametrize(
    ("include", "factor", "passes"),
    [([], 1 + 1e-5, True), ([], 1.01, False), (["certificates"], 1 + 1e-5, False)],
)
def test_shares_without_prices_may_differ_as_two_solves_do(include, factor, passes):
    mdp = {"catalog": "frozen_lake", "horizon": 20}
    request = {"mdp": mdp, "quantities": ["coverage"], "include": include}
    result = answer(request)
    result["quantities"]["coverage"]["bottlenecks"][0]["share"] *= factor
    assert check(request, result).passed == passes


@pytest.mark.parametrize(("factor", "passes"), [(1 + 1e-10, True), (1 + 1e-7, False)])
def test_a_searched_bound_without_a_proof_is_confirmed_to_nine_digits(factor, passes):
    request = {"mdp": {"catalog": "river_swim", "horizon": 6}, "quantities": ["bpi_lower_bound"]}
    request |= {"exhaustive": True, "tolerance": 1e-9}  # as far as verify itself will search
    result = answer(request)
    found = result["quantities"]["bpi_lower_bound"]
    found["value"] = found["lower"] = factor * found["lower"]
    assert found["lower"] > 0
    assert check(request, result).passed == passes


def test_a_target_of_policies_is_recorded_and_binds_the_answer():
    mdp, target = phistar.MDP.from_fields(**MDP), {"policies": {"rule": [[1, 0], [0.5, 0.5]]}}
    result = phistar.analyze(mdp, quantities="coverage", target=target, include="certificates")
    assert result.to_dict()["settings"]["target"] == target
    assert phistar.verify(mdp, result.to_json(), target=target).subjects("proved")[0] == "coverage"
    assert not phistar.verify(mdp, result, target={"policies": {"rule": [[0, 1], [0.5, 0.5]]}})


@pytest.mark.parametrize("option", ["pooled_counts", "known_support"])
def test_a_bound_does_not_pass_for_learners_that_know_more(option):
    mdp = phistar.MDP.from_catalog("river_swim", {"states": 3}, horizon=5)
    options = {"quantities": "bpi_lower_bound", "include": "certificates"}
    assert option in phistar.verify(mdp, phistar.analyze(mdp, **options, **{option: True})).summary
    result = phistar.analyze(mdp, **options).to_dict()
    result["settings"][option] = True
    assert list(failures(phistar.verify(mdp, result))) == ["bpi_lower_bound"]
