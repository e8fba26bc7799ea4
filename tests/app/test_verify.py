import copy

import numpy as np
import pytest

from phistar.app.core.verification import run_verification
from phistar.app.schema.parsing import parse
from phistar.app.schema.verify import VerifyRequest
from phistar.solvers.flow import solve
from tests.support.random_mdps import random_mdp
from tests.support.requests import TWO_STATES, answer, as_json

MDP = {
    "horizon": 4,
    "transitions": [[[0.9, 0.1], [0.3, 0.7]], [[0.5, 0.5], [0, 1]]],
    "rewards": [[0.1, 0], [1, 0.4]],
}
REQUEST = {"mdp": MDP, "include": ["certificates"]}


def check(request, result):
    return run_verification(parse(VerifyRequest, as_json({"request": request, "result": result})))


@pytest.fixture(scope="module")
def honest():
    return answer(REQUEST)


@pytest.mark.parametrize("seed", range(16))
def test_honest_answers_pass_also_when_time_ran_out(seed):
    dense = random_mdp(seed, smallest=1e-12 if seed % 2 else None, deterministic=seed % 4 == 0)
    request = {"mdp": dense.arguments(), "include": ["certificates"], "tolerance": 1e-7}
    for time_limit in 60, 1e-9:
        verification = check(request, answer(request | {"time_limit": time_limit}))
        assert verification.passed, verification
        assert "coverage" in verification.subjects("proved")


def test_no_engine_runs_and_the_unchecked_are_named(honest, monkeypatch):
    def first_bracket_only(*arguments, **options):
        yield next(real(*arguments, **options))
        pytest.fail("A solver ran.")

    real = solve.narrow_flow
    monkeypatch.setattr(
        "phistar.solvers.measures.evaluation.question.narrow_flow", first_bracket_only
    )
    verification = check(REQUEST, honest)
    assert verification.passed
    assert {"coverage", "concentrability", "principle"} <= set(verification.subjects("proved"))
    assert {"optimal_value", "rf_ucrl"} <= set(verification.subjects("recomputed"))
    assert {"moca", "pedel"} <= set(verification.subjects("not checked"))


def scaled(factor, *fields):
    return lambda entry: entry.update({field: entry[field] * factor for field in fields})


def cell(field, index, value):
    def tamper(entry):
        entry[field] = np.array(entry[field])
        entry[field][index] = value

    return tamper


EVERY_NUMBER = "value", "lower", "upper"
ON_NUMBERS = {
    "value": scaled(1 + 1e-12, "value"),
    "lower up": scaled(1 + 1e-5, "lower"),
    "lower down": scaled(1 - 1e-8, "lower"),
    "upper": scaled(1 + 1e-8, "upper", "value"),
    "all down": scaled(1 - 1e-8, *EVERY_NUMBER),
    "all up": scaled(2, *EVERY_NUMBER),
    "bounded": lambda entry: entry.update(status="bounded", value=None),
    "infinite": lambda entry: entry.update(dict.fromkeys(EVERY_NUMBER), status="infinite"),
    "excused": lambda entry: entry.update(dict.fromkeys(EVERY_NUMBER), status="not_applicable"),
    "kind": lambda entry: entry.update(kind="worst_case_lower_bound"),
}
ON_PROOFS = {
    "policy": cell("policy", (0, 0), [0.5, 0.5]),
    "policy doubled": lambda entry: entry.update(policy=2 * np.array(entry["policy"])),
    "policy where unreachable": cell("policy", (0, 1), [1, 1]),
    "policy shape": lambda entry: entry["policy"].pop(),
    "prices": cell("prices", (0, 0), 1),
    "negative price": cell("prices", (0, 0, 0), -1e-30),
    "price where unreachable": cell("prices", (0, 1, 0), 1),
    "no prices": lambda entry: entry.pop("prices"),
    "bottleneck": lambda entry: entry["bottlenecks"][0].update(share=0.99),
    "bottleneck outside": lambda entry: entry["bottlenecks"][0].update(state=7),
}
TAMPERINGS = [
    *((name, how) for name in ("coverage", "principle") for how in ON_NUMBERS | ON_PROOFS),
    *((name, how) for name in ("optimal_value", "minimax_bpi") for how in ON_NUMBERS),
    *(("moca", how) for how in ("value", "bounded", "infinite", "excused")),
]


@pytest.mark.parametrize(("name", "how"), TAMPERINGS)
def test_tampering_fails(honest, name, how):
    result = copy.deepcopy(honest)
    (ON_NUMBERS | ON_PROOFS)[how](result["quantities"][name])
    verification = check(REQUEST, result)
    assert not verification.passed
    assert name in verification.subjects("FAILED")


@pytest.mark.parametrize(
    "tamper",
    [
        cell("exploration_policy", (0, 0), [0.5, 0.5]),
        lambda result: result["comparison"].update(smallest="moca"),
        lambda result: result["quantities"].pop("coverage"),
        lambda result: result["settings"].update(tolerance=0.5),
        lambda result: result["mdp"].update(horizon=5),
        lambda result: result["quantities"].update(more=result["quantities"]["moca"]),
        lambda result: (
            result.update(unfinished=["coverage"]),
            result["quantities"]["coverage"].pop("prices"),
            scaled(1.001, *EVERY_NUMBER)(result["quantities"]["coverage"]),
        ),
    ],
)
def test_tampering_elsewhere_fails(honest, tamper):
    result = copy.deepcopy(honest)
    tamper(result)
    assert not check(REQUEST, result).passed


@pytest.mark.parametrize(
    "change",
    [
        {"epsilon": 0.2},
        {"target": 2},
        {"target": np.ones((4, 2, 2))},
        {"behavior_policy": [[0.4, 0.6], [0.5, 0.5]]},
        {"mdp": MDP | {"horizon": 5}},
        {"mdp": MDP | {"initial": 1}},
        {"mdp": MDP | {"rewards": [[0.1, 0], [0.9, 0.4]]}},
        {"mdp": MDP | {"transitions": [[[0.9, 0.1], [0.31, 0.69]], [[0.5, 0.5], [0, 1]]]}},
    ],
)
def test_an_answer_to_another_request_fails(honest, change):
    assert not check(REQUEST | change, honest).passed


def test_an_answer_with_nothing_to_check_does_not_pass():
    request = REQUEST | {"quantities": ["moca", "deterministic_lower_bound"]}
    verification = check(request, answer(request))
    assert (verification.passed, verification.subjects("FAILED")) == (False, [])


def test_an_infinite_answer_is_checked_by_its_witness():
    request = {"mdp": TWO_STATES, "target": np.ones((3, 2, 2)), "quantities": ["coverage"]}
    result = answer(request)
    assert check(request, result).passed
    result["quantities"]["coverage"]["witness"]["stage"] = 1
    assert not check(request, result).passed
