import csv
import io
from xml.etree import ElementTree

import pytest

from phistar.app.render.export import to_csv, to_html, to_latex


def latex_cell(value, column="x"):
    return to_latex([{column: value}]).splitlines()[4].removesuffix(r" \\")


def test_csv_keeps_numbers_and_text_and_joins_uneven_rows():
    rows = [{"name": 'a, "b"\nc', "value": -1 / 3}, {"name": "φ", "error": "late", "value": None}]
    first, second = csv.DictReader(io.StringIO(to_csv(rows), newline=""))
    assert (first["name"], float(first["value"]), first["error"]) == ('a, "b"\nc', -1 / 3, "")
    assert second == {"name": "φ", "value": "", "error": "late"}


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1"])
def test_csv_text_is_no_spreadsheet_formula(text):
    assert list(csv.reader(io.StringIO(to_csv([{text: text}])))) == [[f"'{text}"]] * 2


def test_a_latex_table_is_whole():
    assert to_latex([{"a_b": "x", "n": 2}, {"n": 2.5e12}]) == (
        "\\begin{tabular}{lr}\n\\hline\na\\_b & n \\\\\n\\hline\n"
        "x & $2$ \\\\\n & $2.5 \\times 10^{12}$ \\\\\n\\hline\n\\end{tabular}\n"
    )


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        (r"\input{/x}", r"\textbackslash{}input\{/x\}"),
        ("5% & $1 #2", r"5\% \& \$1 \#2"),
        ("^^5c~", r"\textasciicircum{}\textasciicircum{}5c\textasciitilde{}"),
        ("[1, 2]", "{[}1, 2{]}"),
        ("a\n\nb", "a  b"),
        ("ε ≤ Δ, λ", r"$\epsilon$ $\le$ $\Delta$, $\lambda$"),
    ],
)
def test_latex_text_stays_text(text, escaped):
    assert latex_cell(text) == escaped


def test_brackets_are_rounded_outwards():
    assert latex_cell(1.99999999, "lower") == "$1.999999$"
    assert latex_cell(2.00000001, "coverage_upper") == "$2.000001$"
    assert latex_cell(1.99999999) == "$2$"


def test_html_text_stays_text():
    text = '<img src=x onerror="alert(1)">&amp;'
    table = ElementTree.fromstring(to_html([{text: text, "n": 0.5}]))
    assert [cell.text for row in table.iter("tr") for cell in row] == [text, "n", text, "0.5"]
