"""The rule for rounding, and the writers of a table."""

import csv
import io
import random
import subprocess
import sys
from decimal import Decimal
from xml.etree import ElementTree

import pytest

from phistar.app.render.export import to_csv, to_html, to_text
from phistar.app.render.latex import to_latex
from phistar.app.render.table import Cell, Report, Section
from phistar.solvers.numerics.digits import DOWN, NEAREST, UP, show_closed


@pytest.mark.parametrize(
    ("lower", "upper", "rounding", "digits", "shown"),
    [
        (4.7499999, 4.7500001, DOWN, 7, "4.75"),
        (4.749997, 4.7500001, DOWN, 7, "4.75"),
        (6.76666668, 6.7666667, DOWN, 7, "6.766666"),
        (6.76666668, 6.7666667, DOWN, 3, "6.76"),
        (6.76666668, 6.7666667, NEAREST, 3, "6.77"),
        (1.231, 1.2310001, UP, 3, "1.24"),
        (417.9998, 418.0001, NEAREST, 7, "418"),
        (417.9998, 418.0001, NEAREST, 12, "[417.9998, 418.0001]"),
        (4.75499, 4.75501, NEAREST, 3, "4.755"),
        (95, 104, NEAREST, 7, "[95, 104]"),
        (7651.9, 7651.9, DOWN, 2, "7651"),
        (1234567.2, 1234567.9, NEAREST, 7, "1.23457e+06"),
        (-0.0, 0.0, NEAREST, 7, "0"),
    ],
)
def test_a_closed_bracket_is_one_number_where_that_is_true(lower, upper, rounding, digits, shown):
    assert show_closed(lower, upper, rounding, digits) == shown


def test_no_bound_is_rounded_past_its_bracket_and_no_number_past_its_last_digit():
    draw = random.Random(0)
    for _ in range(2000):
        lower = round(draw.uniform(1, 10), draw.randint(1, 9)) * 10.0 ** draw.randint(-9, 9)
        upper, digits = lower * (1 + 10 ** draw.uniform(-12, -3)), draw.randint(1, 9)
        assert float(show_closed(lower, upper, DOWN, digits)) <= upper
        assert float(show_closed(lower, upper, UP, digits)) >= lower
        if not (text := show_closed(lower, upper, NEAREST, digits)).startswith("["):
            half_unit = 0.5001 * 10.0 ** Decimal(text).as_tuple().exponent
            assert max(abs(float(text) - lower), abs(float(text) - upper)) <= half_unit


def test_csv_keeps_numbers_and_text_and_joins_uneven_rows():
    rows = [{"name": 'a, "b"\nc', "value": -1 / 3}, {"name": "φ", "error": "late", "value": None}]
    first, second = csv.DictReader(io.StringIO(to_csv(Report.of(rows)), newline=""))
    assert (first["name"], float(first["value"]), first["error"]) == ('a, "b"\nc', -1 / 3, "")
    assert second == {"name": "φ", "value": "", "error": "late"}


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1"])
def test_csv_text_is_no_spreadsheet_formula(text):
    assert list(csv.reader(io.StringIO(to_csv(Report.of([{text: text}]))))) == [[f"'{text}"]] * 2


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (2.5e12, r"$2.5{\times}10^{12}$"),
        (1e-9, r"$10^{-9}$"),
        (12345.12345, r"$12{,}345.12$"),
        (r"\input{/x}", r"\textbackslash{}input\{/x\}"),
        ("5% & $1 #2", r"5\% \& \$1 \#2"),
        ("^^5c~", r"\textasciicircum{}\textasciicircum{}5c\textasciitilde{}"),
        ("[1, 2]", "{[}1, 2{]}"),
        ("a\n\nb", "a  b"),
        ("ε ≤ Δ, λ²", r"$\varepsilon$ $\leq$ $\Delta$, $\lambda$\textsuperscript{2}"),
        ("Δ_min = 0", r"$\Delta_{\mathrm{min}}$~=~0"),
        (r"$\x$_a", r"\$\textbackslash{}x\$\_a"),
        ("Ménard 北", r"M\'{e}nard {[}U+5317{]}"),
    ],
)
def test_latex_sets_numbers_and_keeps_text_as_text(value, written):
    assert f"\n{written} \\\\\n" in to_latex(Report.of([{"x": value}]))


def test_html_text_stays_text():
    text = '<img src=x onerror="alert(1)">&amp;'
    table = Report([Cell(text)], [Section(text, [[Cell(text, notes=(text,))]])], text, [text])
    page = ElementTree.fromstring(to_html(table))
    assert {node.tag for node in page.iter()} <= {
        *("div", "p", "table", "thead", "tbody", "tr", "th", "td", "sup")
    }
    assert "".join(page.itertext()).count(text) == 6


def test_a_table_too_wide_for_the_terminal_repeats_its_labels(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    text = to_text(Report.of([{"name": "row"} | {f"column_{n}": n + 0.5 for n in range(9)}]))
    assert max(map(len, text.splitlines())) <= 40
    assert text.count("row") == 3
    assert all(f"{n}.5" in text for n in range(9))


def test_an_answer_prints_where_the_output_has_no_greek():
    script = (
        "import sys, phistar; sys.stdout.reconfigure(encoding='cp1252'); "
        "mdp = phistar.MDP.from_next_state([[0]], horizon=1, states=['北é']); "
        "print(phistar.analyze(mdp, quantities=['coverage', 'minimax_bpi']))"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert b"epsilon = 0.1" in printed
