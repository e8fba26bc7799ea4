"""What tables of answers say."""

import csv
import json
import re
from pathlib import Path

import pytest

import phistar
from phistar import MDP, InputError
from phistar.app.render.results import read_answer
from phistar.solvers.measures.registry import QUANTITIES

RIVER = {"catalog": "river_swim", "parameters": {"states": 12}, "horizon": 20}
RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())


def forms(result, **options):
    texts = result.to_text(**options), result.to_html(**options), result.to_latex(**options)
    return [" ".join(text.split()) for text in texts]


def names_in(table):
    return [row[0].text for row in table.rows if row[0].text in QUANTITIES]


@pytest.fixture(scope="module")
def everything():
    return phistar.analyze(MDP.from_catalog("bandit", {"arms": 7}), delta=0.03333333)


def test_a_bound_has_the_same_digits_in_every_form(everything):
    assert all("6.766666" in text for text in forms(everything, full=True))
    assert all(re.search(r"6\.76\b", text) for text in forms(everything, digits=3, full=True))
    chosen = everything.to_dict()
    chosen["quantities"] = {
        "coverage_episodes_lower": chosen["quantities"]["coverage_episodes_lower"]
    }
    assert phistar.plot(chosen).axes[0].texts[0].get_text() == "$6.76$"


@pytest.mark.parametrize("digits", [0, 18, 2.5, "3"])
def test_impossible_digits_are_refused(everything, digits):
    with pytest.raises(InputError, match="digits"):
        everything.to_text(digits)


def test_the_full_table_has_every_quantity_and_no_heading_twice(everything):
    table = everything.table(full=True)
    assert sorted(names_in(table)) == sorted(everything.quantities)
    titles = [section.title for section in table.sections]
    assert len(set(titles)) == len(titles)
    assert names_in(table)[0] == "optimal_value"


@pytest.mark.parametrize(
    ("name", "status", "value", "shown"),
    [
        ("bpi_lower_bound", "proved", 3367.286, "3360"),
        ("bpi_lower_bound", "proved", 21.69187, "21.6"),
        ("bpi_upper_bound", "estimated", 12301.0, "12400"),
    ],
)
def test_a_searched_bound_has_three_digits_rounded_outwards(everything, name, status, value, shown):
    kind = name.removeprefix("bpi_")
    bound = {"status": status, "value": value, "lower": None, "upper": None, "unit": "episodes"}
    bound |= {"kind": kind, kind[:5]: value, "assumes": "a learner told nothing"}
    result = read_answer(everything.to_dict() | {"quantities": {name: bound}})
    assert result.table(digits=12).rows[0][1].text == shown
    assert result.rows()[0]["value"] == value
    figure = phistar.plot(result).get_supxlabel()
    assert all("a learner told nothing" in t for t in [*forms(result), result.to_csv(), figure])


def test_a_formula_that_was_named_is_shown_and_says_what_sizes_it_used():
    lake = MDP.from_catalog("frozen_lake", horizon=3)
    assert all(
        re.search("S.=.17", text) for text in forms(phistar.analyze(lake, quantities="minimax_bpi"))
    )


def test_caveats_travel_into_every_form_of_a_sweep():
    found = phistar.sweep(
        {"river": RIVER, "arms": {"catalog": "bandit"}},
        quantities=["moca", "principle", "min_policy_gap"],
    )
    figure = " ".join(phistar.plot(found).get_supxlabel().split())
    for text in [*forms(found), found.to_csv(), figure]:
        assert "changes the winner" in text
        assert "leaves a state unvisited" in text
    assert "2.3e+10" in found.to_text(digits=2)
    assert r"2.3{\times}10^{10}" in found.to_latex(digits=2)
    river, arms = found.rows()
    assert river["principle.lower_order"] == pytest.approx(2.3e10, rel=0.01)
    assert arms["warnings"] is None


def test_a_proved_bound_is_one_number_with_its_explanation(everything):
    answer = everything.to_dict()
    proved = {"status": "proved", "value": 76.59, "lower": 76.59, "upper": None}
    answer["quantities"]["deterministic_lower_bound"] |= proved | {"explanation": ["Arm 2 wins."]}
    text, page, paper = forms(read_answer(answer), digits=3, full=True)
    assert re.search(r"deterministic_lower_bound 76\.5 (\(\w\) )?proved", text)
    assert "Arm 2 wins." in text
    assert "Arm 2 wins." in page
    assert "a better bound may exist" in paper


def test_the_policy_has_a_row_for_each_reachable_state_and_action_played():
    fields = {"states": ["a", "b", "c", "=far"], "actions": ["stay", "go"], "horizon": 2}
    mdp = MDP.from_next_state([[0, 1], [1, 2], [2, 2], [3, 3]], [0, 1, 0, 0], **fields)
    result = phistar.analyze(mdp, quantities="coverage", include=["optimal_policy"])
    rows = result.policy_rows()
    places = [(0, "a"), (1, "a"), (1, "b")]
    assert [tuple(row.values())[:3] for row in rows] == [
        (*p, a) for p in places for a in fields["actions"]
    ]
    assert [row["probability"] for row in rows] == pytest.approx([0.5] * 6, abs=1e-4)
    written = csv.DictReader(result.policy_csv().splitlines())
    assert [float(row["probability"]) for row in written] == [row["probability"] for row in rows]
    assert result.policy_rows("optimal_policy")[0] == {
        "stage": 0,
        "state": "a",
        "action": "go",
        "probability": 1,
    }
    with pytest.raises(InputError, match="It has: exploration_policy, optimal_policy"):
        result.policy_rows("moca")


def test_the_policy_is_numbered_as_the_caller_numbers():
    mdp = MDP.from_next_state([[2], [2]], horizon=2, index_base=1)
    rows = phistar.analyze(mdp, quantities="coverage").policy_rows()
    assert [tuple(row.values()) for row in rows] == [(1, 1, 1, 1), (2, 2, 1, 1)]


@pytest.mark.parametrize("kind", RELEASED)
def test_answers_of_the_first_release_still_render(kind):
    result = read_answer(RELEASED[kind])
    assert all("coverage" in text or "episodes to cover" in text for text in forms(result))
    assert len(result.to_csv().splitlines()) == len(result.rows()) + 1
    assert phistar.plot(RELEASED[kind]).axes


def test_mdps_without_names_get_short_labels():
    labels = [row["mdp"] for row in read_answer(RELEASED["sweep"]).rows()]
    assert labels == ["bandit, arms = 2", "MDP 2"]
