"""What an answer holds besides its numbers, checked by dense arithmetic."""

import json

import jsonschema_rs
import numpy as np
import pandas as pd
import pytest

import phistar
from phistar import MDP, InputError
from phistar.app.core.analysis import validate
from phistar.app.render.results import Analysis
from phistar.app.schema.analyze import EXAMPLES, INCLUDABLE, AnalyzeRequest
from phistar.app.schema.parsing import parse
from phistar.solvers.errors import LimitError
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.numerics.digits import show_bracket
from tests.support.random_mdps import random_mdp
from tests.support.requests import TWO_STATES, answer, as_json

NAMED = TWO_STATES | {"states": ["<b>$dry$", "\x1b[2Jwet"], "actions": ["[red]stay", "go"]}


def coverage_of(fields=TWO_STATES, **options):
    return phistar.analyze(MDP.from_fields(**fields), quantities=["coverage"], **options)


@pytest.mark.parametrize("seed", range(12))
def test_included_arrays_match_dense_arithmetic(seed):
    dense = random_mdp(seed)
    live = dense.live()
    target = np.random.default_rng(seed).random(dense.shape[1:])
    result = phistar.analyze(
        dense.build(), quantities=["coverage"], target=target, include=INCLUDABLE
    )
    coverage, policy = result["coverage"], result.exploration_policy

    assert policy.sum(axis=2) == pytest.approx(1)
    assert not policy[~dense.available].any()
    assert np.array_equal(result.targets, target * live)
    assert result.visits == pytest.approx(coverage.upper * dense.occupancy(policy))
    assert (result.visits >= result.targets).all()
    paid = coverage.prices * result.targets
    assert paid.sum() / dense.optimal_value(coverage.prices) == pytest.approx(coverage.lower)
    shares = [place.share for place in coverage.bottlenecks]
    assert shares == pytest.approx(np.sort(paid.ravel() / paid.sum())[::-1][: len(shares)])
    worst = coverage.bottlenecks[0]
    assert paid[worst.stage, worst.state, worst.action] == pytest.approx(paid.max())
    assert result.reachability == pytest.approx(dense.reachability())
    best = dense.optimal_value(dense.rewards)
    assert (dense.occupancy(result.optimal_policy) * dense.rewards).sum() == pytest.approx(best)
    regret = best - (dense.occupancy(policy) * dense.rewards).sum()
    assert (dense.occupancy(policy) * result.gaps).sum() == pytest.approx(regret)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("uniform", 5),
        ("proportional", 5),
        (np.float32(2.5), 12.5),
        ([[0, 0], [1, 1]], 2),
        ([[[0, 0], [0, 0]], [[0, 0], [0, 0]], [[0, 3], [0, 0]]], 3),
    ],
)
def test_targets(target, expected):
    assert coverage_of(target=target)["coverage"].value == pytest.approx(expected)


def test_an_unreachable_target_names_its_witness():
    target = np.zeros((3, 2, 2))
    target[0, 1, 1] = 1e-300
    result = coverage_of(NAMED, target=target, include=["targets", "visits"])
    witness = result["coverage"].witness
    assert (witness.stage, witness.state_name, witness.action_name) == (0, "\x1b[2Jwet", "go")
    assert np.array_equal(result.targets, target)
    assert result.exploration_policy is None
    assert result.warnings == ["visits is left out: no policy is known to meet the target."]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "unifrom"}, "Did you mean 'uniform'"),
        ({"target": True}, "target is true"),
        ({"target": -1}, "target is -1"),
        ({"target": [1, 1]}, r"\[s\]\[a\] = \[2\]\[2\]"),
        ({"target": [[1, 1], [1, -2]]}, r"target\[1\]\[1\] is -2"),
        ({"behavior_policy": [[1, 0], [0.5, 0.4]]}, r"sums to 0.9, not 1, in state 1 \("),
        ({"behavior_policy": [[0.5, 0.5], [0.5, 0.5]]}, r"action 1 \('go'\) in state 1 .* not av"),
        ({"behavior_policy": [0, 0]}, "has shape"),
    ],
)
def test_bad_options_are_refused_alike_everywhere(options, words):
    masked = "not av" in words
    fields = NAMED | {"available": [[1, 1], [1, not masked]]}
    with pytest.raises(InputError, match=words):
        coverage_of(fields, **options)
    with pytest.raises(InputError, match=words):
        validate(parse(AnalyzeRequest, as_json({"mdp": fields, **options})))


def test_a_field_of_the_mdp_is_no_option():
    with pytest.raises(InputError, match="horizon must be given when the MDP is made"):
        coverage_of(horizon=5)


def test_a_behaviour_policy_needs_no_rows_for_states_that_are_not_live():
    policy = np.full((3, 2, 2), 0.5, np.float32)
    policy[0, 1] = 0
    found = answer(
        {"mdp": TWO_STATES, "behavior_policy": policy, "quantities": "behavior_coverage"}
    )["quantities"]
    assert found["behavior_coverage"]["value"] == pytest.approx(8)


def test_stages_after_every_episode_has_ended():
    mdp = {"horizon": 6, "next_state": [[1, -1], [-1, -1]], "rewards": [[0, 0.5], [1, 0.25]]}
    result = answer({"mdp": mdp, "include": INCLUDABLE})
    assert result["quantities"]["coverage"]["value"] == pytest.approx(3)
    assert result["exploration_policy"][5] == [[0.5, 0.5], [0.5, 0.5]]
    assert not np.any(result["reachability"][2:])
    assert "bounded" not in {quantity["status"] for quantity in result["quantities"].values()}


def test_arrays_past_the_limit_are_refused_if_asked_for_and_otherwise_left_out():
    fields = {"horizon": 50, "sparse_transitions": [[0, 0, 999_999, 1], [999_999, 0, 0, 1]]}
    result = coverage_of(fields)
    assert (result["coverage"].value, result.exploration_policy) == (pytest.approx(1), None)
    assert "50,000,000 cells" in result.warnings[0]
    with pytest.raises(LimitError, match="include"):
        coverage_of(fields, include=["policies"])
    assert coverage_of(limits=Limits(dense_cells=12)).exploration_policy.shape == (3, 2, 2)


def test_numbers_beyond_floating_point_are_null_with_a_reason():
    coverage = answer({"mdp": TWO_STATES, "target": 1e308})["quantities"]["coverage"]
    assert (coverage["status"], coverage["value"], coverage["upper"]) == ("bounded", None, None)
    assert coverage["lower"] > 1e307
    assert "floating point" in coverage["reason"]


def test_partial_answers_hold_no_arrays():
    partial = []
    mdp = MDP.from_catalog("frozen_lake", horizon=60)
    final = phistar.analyze(mdp, include=INCLUDABLE, time_limit=0.2, progress=partial.append)
    assert partial[0].unfinished
    assert len(partial[0].to_json()) < 20_000 < len(final.to_json())


@pytest.mark.parametrize("example", EXAMPLES)
def test_examples_and_their_answers_fit_the_schemas(example):
    jsonschema_rs.validate(AnalyzeRequest.model_json_schema(), example)
    found = answer(example | {"include": INCLUDABLE})
    jsonschema_rs.validate(Analysis.model_json_schema(mode="serialization"), found)
    assert Analysis.model_validate(found).to_dict() == found


def test_results_drop_into_pandas():
    result = phistar.analyze(MDP.from_fields(**TWO_STATES))
    by_rows = pd.DataFrame(result.rows()).set_index("quantity")
    assert by_rows.value.dtype == float
    assert by_rows.value["coverage"] == pytest.approx(5)
    assert pd.DataFrame(result.to_dict()["quantities"]).T.status["moca"] == "not_applicable"
    assert pd.json_normalize(result.to_dict())["mdp.live_triples"][0] == 10
    assert result.to_dict() == json.loads(result.to_json())


def test_tables_keep_units_apart_and_names_as_text():
    result = phistar.analyze(MDP.from_fields(**NAMED, rewards=[[0, 0.1], [1, 0]]))
    text, page = result.to_text(full=True), result._repr_html_()
    heading = None
    for line in text.split("\n\n")[1].splitlines()[1:]:
        heading = line if line.endswith(":") else heading
        if (name := line.split()[0]) in result.quantities and line != heading:
            assert heading.lower() == f"{result[name].unit}:".lower()
    assert result.comparison.summary in " ".join(text.split())
    assert "\x1b" not in text
    assert "'[red]stay'" in text
    assert "<table" in page
    assert "<b>" not in page
    assert "&lt;b&gt;" in page


@pytest.mark.parametrize(
    ("lower", "upper", "shown"),
    [
        (4.99999999, 5.00000001, "[4.999999, 5.000001]"),
        (-1.00000001, -0.99999999, "[-1.000001, -0.9999999]"),
        (0.0, None, "[0, ?]"),
        (9999999.5, 9999999.5, "[9999999, 1e+07]"),
        (5e-324, 1.7976931348623157e308, "[5e-324, 1.797694e+308]"),
    ],
)
def test_printed_brackets_are_rounded_outwards(lower, upper, shown):
    assert show_bracket(lower, upper) == shown
