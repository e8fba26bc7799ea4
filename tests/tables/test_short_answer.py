"""The answer that is printed by default."""

import re

import pytest

import phistar
from phistar import MDP
from phistar.app.render.results import read_answer
from phistar.app.render.short_answer import headlines

QUESTIONS = ["Best value", "good policy", "φ*", "Concentrability", "C(M,ε)"]
QUESTIONS += ["Gap-visitation", "MOCA ", "PEDEL", "PRINCIPLE", "Warning"]


@pytest.fixture(scope="module")
def river():
    return phistar.analyze(MDP.from_catalog("river_swim", {"states": 4}, horizon=6, discount=0.9))


def with_bounds(result, lower, upper):
    answer = result.to_dict()
    blank = {"lower": None, "upper": None, "unit": "episodes", "assumes": "known rewards"}
    answer["quantities"] |= {
        "bpi_lower_bound": blank
        | {"status": "proved", "kind": "lower_bound", "value": lower, "lower": lower},
        "bpi_upper_bound": blank
        | {"status": "estimated" if upper else "bounded", "kind": "upper_bound"}
        | {"value": upper, "upper": upper},
    }
    return read_answer(answer)


def test_it_answers_the_questions_in_order_within_20_lines(river, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    text = str(river)
    assert len(text.splitlines()) <= 20
    assert "optimal" not in text
    assert "Why" not in text
    assert re.search(r"φ\* .*\n  Bottleneck: stage", text)
    assert re.search("discount.*φ\\*.*grow with H", text)
    for form in text, river.to_html().replace("MOCA<", "MOCA ").partition("<details>")[0]:
        places = [form.index(words) for words in QUESTIONS]
        assert places == sorted(places)
    assert all(name in river.to_html() for name in river.quantities)  # folded below
    assert all(name in river.to_text(full=True) for name in river.quantities)


def test_it_fits_20_lines_of_80_columns_with_both_upper_bounds(river, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = str(river).splitlines()
    assert len(lines) <= 20
    assert max(map(len, lines)) <= 80
    noisy = next(line for line in headlines(river.quantities, 4) if "noisy" in line.name)
    assert float(noisy.value.split(" to ")[1]) >= river["noisy_bpi_upper_bound"].value
    assert noisy.detail.startswith("Assumes known transitions; Gaussian rewards")


def test_its_numbers_are_short_and_hold_the_true_ones(river):
    for line in headlines(river.quantities, 4):
        quantity, shown = river[line.name], re.findall(r"\d[\d.]*(?:e[+-]\d+)?", line.value)
        assert all(len(n.partition("e")[0].replace(".", "").strip("0")) <= 5 for n in shown)
        if quantity.status == "optimal":
            assert float(line.value) == pytest.approx(quantity.value, rel=5e-4)
        elif shown:
            assert float(shown[0]) <= quantity.lower
            assert float(shown[-1]) >= (quantity.upper or 0)
        assert line.words.startswith("the smallest") == (line.name == river.comparison.smallest)


@pytest.mark.parametrize(
    ("lower", "upper", "shown"),
    [
        (21.69, 12301.0, "21.6 to 12400 (proved mean, to estimated 90% quantile)"),
        (21.69, None, "≥ 21.6 (proved mean; no upper bound, see --full)"),
        (0.0, 12301.0, "≤ 12400 (in 90% of runs, estimated)"),
        (0.0, None, "? (no bound was found)"),
    ],
)
def test_the_two_bounds_say_what_they_are_and_what_they_assume(river, lower, upper, shown):
    text = " ".join(str(with_bounds(river, lower, upper)).split())
    assert f"good policy {shown} Assumes known rewards." in text


def test_it_names_a_target_and_what_does_not_apply():
    text = str(phistar.analyze(MDP.from_next_state([[0, 0]], horizon=2), target=3))
    assert re.search(r"meet the target, φ\* +6 ", text)
    assert "It needs rewards" in " ".join(text.split())
    assert "discount" not in text
