import copy
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from phistar import MDP, InputError, analyze, simulate
from phistar.app.cli import main
from phistar.app.library.sweeps import sweep
from phistar.app.render.figures import plot
from phistar.app.render.figures.style import render

pytestmark = pytest.mark.filterwarnings("error")

CHAIN = ["coverage_max_stage", "coverage", "coverage_stagewise", "coverage_reachability"]


def covered(mdp, **options):
    return analyze(mdp, quantities=CHAIN, include=["visits"], **options).to_dict()


@pytest.fixture(scope="module")
def lake():
    return covered(MDP.from_catalog("frozen_lake", horizon=8))


def changed(answer, **coverage):
    answer = copy.deepcopy(answer)
    answer["quantities"]["coverage"] |= coverage
    return answer


def marks(axes, marker):
    lines = [line for line in axes.lines if line.get_marker() == marker]
    return [tuple(point) for line in lines for point in line.get_xydata().tolist()]


def assert_fits(figure):
    """Everything is inside one column."""
    figure.set_dpi(300)
    render(figure, "png")
    box, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert width == 3.25
    assert min(box.x0, box.y0, width - box.x1, height - box.y1) > -0.01


def test_the_chain_is_drawn_at_its_values_on_a_log_axis(lake):
    figure = plot(lake)
    (axes,) = figure.axes
    values = [lake["quantities"][name]["value"] for name in CHAIN]
    assert axes.get_xscale() == "log"
    assert sorted(marks(axes, "o") + marks(axes, "D")) == [(x, y) for y, x in enumerate(values)]
    assert_fits(figure)


@pytest.mark.parametrize(
    ("status", "lower", "upper", "caption"),
    [
        ("bounded", 1.239, 45.61, "1.23 to 45.7"),
        ("bounded", 0, None, "0 to ?"),
        ("bounded", 1e-320, 1.7e308, r"$10^{-320}$ to $1.7{\times}10^{308}$"),
        ("infinite", None, None, r"$\infty$"),
    ],
)
def test_an_open_bracket_is_captioned_with_its_ends_rounded_outwards(
    lake, status, lower, upper, caption
):
    figure = plot(changed(lake, status=status, value=None, lower=lower, upper=upper))
    assert figure.axes[0].texts[1].get_text() == caption
    assert_fits(figure)


def test_a_zero_target_is_drawn():
    answer = covered(MDP.from_catalog("river_swim"), target=0)
    assert [text.get_text() for text in plot(answer).axes[0].texts] == ["0"] * 4
    assert_fits(plot(answer, figure="visits"))


def test_visits_lie_on_the_map_with_their_bottlenecks():
    answer = covered(MDP.from_catalog("gridworld", {"map": ["S#.", "..G"]}, horizon=5))
    cells = [(0, 0), (2, 0), (0, 1), (1, 1), (2, 1)]
    figure = plot(answer, figure="visits")
    for stage, axes in enumerate(figure.axes[:5]):
        shown = axes.images[0].get_array().filled(0)
        assert axes.get_title() == f"stage {stage}"
        assert [shown[y, x] for x, y in cells] == np.sum(answer["visits"][stage], axis=1).tolist()
        bottlenecks = answer["quantities"]["coverage"]["bottlenecks"]
        assert marks(axes, "o") == [cells[b["state"]] for b in bottlenecks if b["stage"] == stage]
    assert_fits(figure)


def test_a_lone_visited_state_among_thousands_stays_visible():
    answer = covered(MDP.from_next_state(np.full((5000, 1), 1234), horizon=2))
    shown = plot(answer, figure="visits").axes[0].images[0].get_array()
    assert np.argwhere(shown.filled(0)).tolist() == [[0, 0], [123, 1]]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ([r"$\bad{$", "a\nb", "x" * 99], [r"\$\bad{\$", "a b", "x" * 13 + "…"]),
        (["北", "南", "東"], ["0", "1", "2"]),
    ],
)
def test_state_names_are_text_or_give_way_to_numbers(names, labels):
    answer = covered(MDP.from_next_state([[1], [2], [0]], horizon=3, states=names))
    figure = plot(answer, figure="visits")
    assert_fits(figure)
    ticks = figure.axes[0].get_yticklabels()
    assert [tick.get_text() for tick in ticks if 0 <= tick.get_position()[1] <= 2] == labels


def test_the_rivals_are_drawn_against_epsilon():
    grid = {"epsilon": [0.1, 0.01, 1], "mdp.horizon": [3, 4]}
    rivals = ["moca", "pedel", "principle"]
    answer = sweep({"catalog": "tree"}, grid, quantities=["coverage", *rivals]).to_dict()
    figure = plot(answer)
    assert [axes.get_title() for axes in figure.axes] == ["horizon = 3", "horizon = 4"]
    points = sorted(answer["points"][1::2], key=lambda point: point["values"]["epsilon"])
    for name, line in zip(rivals, figure.axes[1].lines, strict=True):
        assert line.get_label() == name.upper()
        assert line.get_xdata().tolist() == [0.01, 0.1, 1]
        assert line.get_ydata().tolist() == [
            p["result"]["quantities"][name]["value"] for p in points
        ]
    assert len({line.get_marker() for line in figure.axes[1].lines}) == 3
    assert (figure.axes[1].get_xscale(), figure.axes[1].get_yscale()) == ("log", "log")
    assert_fits(figure)


def test_a_sweep_over_words_shows_one_unit_and_skips_bad_points():
    grid = {"mdp.catalog": ["tree", "$no such$", "bandit"]}
    figure = plot(sweep({}, grid, quantities=["coverage", "concentrability", "coverage_max_stage"]))
    (axes,) = figure.axes
    assert [line.get_label() for line in axes.lines] == ["coverage", "coverage_max_stage"]
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["tree", "bandit"]
    assert_fits(figure)


def test_negative_values_get_a_linear_axis():
    mdp = {"catalog": "bandit", "parameters": {"means": [-2]}}
    (axes,) = plot(sweep(mdp, {"mdp.horizon": [1, 2]}, quantities=["optimal_value"])).axes
    assert axes.get_yscale() == "linear"
    assert axes.lines[0].get_ydata() == pytest.approx([-2, -4])


def test_cut_off_runs_are_not_drawn_as_stopping_times():
    bandit = MDP.from_catalog("bandit")
    answer = simulate(bandit, algorithm="policy", runs=30, max_episodes=10)
    figure = plot(answer)
    stopped, cut_off = figure.axes[0].lines[-2:]
    assert stopped.get_xdata().tolist() == [run.episodes for run in answer.runs if run.stopped]
    assert cut_off.get_xdata().tolist() == [10] * answer.summary.cut_off
    assert marks(figure.axes[0], "D") == [(pytest.approx(5), 1)]
    assert_fits(figure)


def test_no_rate_stands_beside_stopping_times():
    answer = simulate(MDP.from_catalog("bandit"), algorithm="bpi_ucrl", runs=2)
    labels = [tick.get_text() for tick in plot(answer).axes[0].get_yticklabels()]
    assert "rate" in [bound.kind for bound in answer.bounds.values()]
    assert labels == ["BPI-UCRL", "upper bound"]


def test_files_are_repeatable_and_have_no_type_3_fonts(lake, tmp_path):
    before = dict(matplotlib.rcParams)
    for name in ["a.pdf", "b.PDF", "a.svg", "b.svg", "a.png"]:
        plot(lake, tmp_path / name)
    files = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert (files["a.pdf"], files["a.svg"]) == (files["b.PDF"], files["b.svg"])
    assert b"/FontFile2" in files["a.pdf"]
    assert b"/Type3" not in files["a.pdf"]
    assert ElementTree.fromstring(files["a.svg"]).tag.endswith("svg")
    assert files["a.png"].startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams) == before


def test_the_command_line_plots_without_pyplot(tmp_path):
    (tmp_path / "request.json").write_text(
        '{"mdp": {"catalog": "bandit"}, "quantities": "coverage"}'
    )
    script = (
        "import sys; from phistar.app.cli import main; "
        "main(['analyze', 'request.json', '--plot', 'out.pdf', '--figure', 'visits']); "
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "out.pdf").read_bytes().startswith(b"%PDF")
    assert main(["analyze", str(tmp_path / "request.json"), "--plot", "out.jpg"]) == 2


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({}, {"path": "no/such/out.pdf"}, "no folder"),
        ({}, {"figure": "pie"}, "bounds and visits"),
        ({"quantities": {}}, {}, "Add them to quantities"),
        ({"visits": None}, {"figure": "visits"}, '"visits" in include'),
        ({"visits": [[[1]]]}, {"figure": "visits"}, "sizes"),
        ({"map": ["S", ".."]}, {"figure": "visits"}, "rectangular"),
        ({"mdp": 3}, {}, "mdp is 3"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_the_reason(lake, change, options, words):
    with pytest.raises(InputError, match=words):
        plot(lake | change, **options)
