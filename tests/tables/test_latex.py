"""Tables as pdfLaTeX sets them, in an article with no package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import phistar
from phistar.app.render.latex import to_latex
from phistar.app.render.quantities import name_cell
from phistar.app.render.table import Cell, Report, Section
from phistar.solvers.measures.registry import QUANTITIES

EXAMPLE = Path(__file__).parents[2] / "examples" / "paper_table.py"
ARTICLE = r"""\documentclass{article}\begin{document}
\sbox0{\input{table}}\typeout{SIZE \the\wd0,\the\dimexpr\ht0+\dp0,\the\textwidth,\the\textheight}
\begin{table}\centering\input{table}\caption{It}\end{table}\end{document}"""


@pytest.fixture
def assert_fits(tmp_path):
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no pdflatex on PATH.")

    def check(table, on_one_page=True):
        (tmp_path / "table.tex").write_text(table, "utf-8")
        (tmp_path / "article.tex").write_text(ARTICLE)
        command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "article"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
        log = done.stdout.decode(errors="replace")
        assert done.returncode == 0, log
        assert "Overfull" not in log
        sizes = re.search("SIZE (.*)", log)[1].replace("pt", "").split(",")
        width, height, text_width, text_height = map(float, sizes)
        assert width <= text_width
        assert height <= text_height or not on_one_page

    return check


def test_a_default_analysis_and_a_simulation_fit(assert_fits):
    river = phistar.MDP.from_catalog("river_swim", {"states": 4}, horizon=6)
    result = phistar.analyze(river)
    assert_fits(result.to_latex())
    assert_fits(result.to_latex(digits=17, full=True), on_one_page=False)
    assert_fits(phistar.simulate(river, "policy", runs=3).to_latex())


def test_default_sweeps_and_learners_fit(assert_fits):
    mdps = {f"Warehouse Robot {n}": {"catalog": n, "horizon": 3} for n in ("bandit", "river_swim")}
    assert_fits(phistar.sweep(mdps).to_latex())
    learners = ["bpi_ucrl", "bpi_ucbvi", "rf_ucrl"]
    assert_fits(phistar.sweep(mdps, algorithm=learners, runs=2, max_episodes=9999).to_latex())


def test_a_sweep_of_everything_fits_under_any_names(assert_fits):
    names = ["W" * 80, "a_b " * 20, r"\end{tabular} & $ % [1] «ą北» Ω ° ½ ẞ ñ", "Ñu"]
    mdps = {name: {"catalog": "bandit"} for name in names} | {"bad": {"catalog": "no $uch"}}
    found = phistar.sweep(mdps, {"epsilon": [1e-9], "mdp.horizon": [1], "target": ["uniform"]})
    assert_fits(found.to_latex(full=True), on_one_page=False)
    assert r"$\varphi^\star(c)$ &" in found.to_latex()


def test_every_symbol_and_declared_word_can_be_set(assert_fits):
    words = tuple(f"{q.formula} {q.meaning} {q.source}" for q in QUANTITIES.values())
    head = [name_cell(name, quantity.unit) for name, quantity in QUANTITIES.items()]
    table = Report(head, [Section("", [[Cell("1", is_number=True)] * len(head)])], caveats=words)
    assert_fits(to_latex(table), on_one_page=False)
    assert "U+" not in to_latex(table)


def test_the_example_makes_a_table_and_a_figure_of_six_environments(assert_fits, tmp_path):
    subprocess.run([sys.executable, EXAMPLE, tmp_path, "--horizon", "3"], check=True)
    assert_fits((tmp_path / "environments.tex").read_text())
    assert len((tmp_path / "environments.csv").read_text("utf-8").splitlines()) == 7
    assert (tmp_path / "environments.pdf").read_bytes().startswith(b"%PDF")
