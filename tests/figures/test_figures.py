import copy
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser

from phistar import MDP, InputError, analyze, simulate
from phistar.app.cli import main
from phistar.app.render.figures import plot
from phistar.app.render.figures.style import look_of
from phistar.app.render.figures.words import label_of
from phistar.solvers.measures.registry import QUANTITIES
from tests.figures.support import assert_fits, marks, notes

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


def test_the_chain_is_drawn_at_its_values_on_a_log_axis(lake):
    figure = plot(lake)
    (axes,) = figure.axes
    values = [lake["quantities"][name]["value"] for name in CHAIN]
    assert axes.get_xscale() == "log"
    assert [marks(axes, look_of(name)) for name in CHAIN] == [
        [(x, y)] for y, x in enumerate(values)
    ]
    assert_fits(figure)


@pytest.mark.parametrize(
    ("status", "lower", "upper", "caption"),
    [
        ("bounded", 1.239, 45.61, "$[1.23, 45.7]$"),
        ("bounded", 0, None, "$[0, ?]$"),
        ("bounded", 1e-320, 1.7e308, r"$[10^{-320}, 1.7{\times}10^{308}]$"),
        ("infinite", None, None, r"$\infty $"),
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
    assert [text.get_text() for text in plot(answer).axes[0].texts] == ["$0$"] * 4
    assert_fits(plot(answer, figure="visits"))


def test_visits_lie_on_the_map_with_their_bottlenecks():
    answer = covered(MDP.from_catalog("gridworld", {"map": ["S#.", "..G"]}, horizon=5))
    cells = [(0, 0), (2, 0), (0, 1), (1, 1), (2, 1)]
    figure = plot(answer, figure="visits")
    for stage, axes in enumerate(figure.axes[:5]):
        shown = axes.images[0].get_array().filled(0)
        assert axes.get_title() == f"stage {stage}"
        assert [shown[y, x] for x, y in cells] == np.sum(answer["visits"][stage], axis=1).tolist()
        coverage = answer["quantities"]["coverage"]
        bottlenecks = coverage["bottlenecks"] + coverage.get("tied_examples", [])
        assert marks(axes, "o") == [cells[b["state"]] for b in bottlenecks if b["stage"] == stage]
    numbers = {text.get_position(): text.get_text() for text in figure.axes[5].texts}
    assert [numbers[cell] for cell in cells] == ["S\n0", "1", "2", "3", "G\n4"]
    assert_fits(figure)


def test_some_tied_bottlenecks_are_named_and_ringed():
    result = analyze(MDP.from_catalog("tree"), quantities="coverage", include="visits")
    coverage = result["coverage"]
    assert (coverage.bottlenecks, len(coverage.tied_examples)) == ([], 5)
    places = [(place.stage, place.state) for place in coverage.tied_examples]
    assert {stage for stage, _ in places} == {result.mdp.horizon - 1}  # the leaves
    assert len(set(places)) == 5
    assert marks(plot(result, figure="visits").axes[0], "o") == places
    for text in str(result), result.to_html():
        assert all(f"stage {h}, state {s}," in " ".join(text.split()) for h, s in places)


def test_a_lone_visited_state_among_thousands_stays_visible():
    answer = covered(MDP.from_next_state(np.full((5000, 1), 1234), horizon=2))
    shown = plot(answer, figure="visits").axes[0].images[0].get_array()
    assert np.argwhere(shown.filled(0)).tolist() == [[0, 0], [123, 1]]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ([r"$\bad{$", "a\nb", "x" * 99], [r"\$\bad{\$", "a b", "x" * 10 + "…" + "x" * 11]),
        (["北", "南", "東"], ["0", "1", "2"]),
    ],
)
def test_state_names_are_text_or_give_way_to_numbers(names, labels):
    answer = covered(MDP.from_next_state([[1], [2], [0]], horizon=3, states=names))
    figure = plot(answer, figure="visits")
    assert_fits(figure)
    ticks = figure.axes[0].get_yticklabels()
    assert [tick.get_text() for tick in ticks if 0 <= tick.get_position()[1] <= 2] == labels


@pytest.mark.parametrize(
    "names",
    [
        [f"inventory level {n}" for n in range(5)],
        [f"state_with_a_long_name_{n}_and_an_equally_long_ending" for n in range(20)],
    ],
)
def test_state_names_stay_distinct_and_apart(names):
    ring = [[(n + 1) % len(names)] for n in range(len(names))]
    figure = plot(covered(MDP.from_next_state(ring, horizon=4, states=names)), figure="visits")
    assert len({tick.get_text() for tick in figure.axes[0].get_yticklabels()}) == len(names)
    assert_fits(figure)


def test_every_quantity_has_a_look_of_its_own_and_a_symbol_that_can_be_drawn():
    looks = {(look["color"], look["marker"]) for look in map(look_of, QUANTITIES)}
    assert len(looks) == len(QUANTITIES)
    for name in QUANTITIES:
        assert MathTextParser("path").parse(label_of(name)).width


def test_what_was_named_is_drawn_with_a_panel_for_each_unit():
    names = ["moca", "coverage", "optimal_value", "deterministic_lower_bound"]
    figure = plot(analyze(MDP.from_catalog("river_swim", horizon=3), quantities=names))
    assert [
        len(marks(axes, look_of(n))) for axes, n in zip(figure.axes, names[:3], strict=True)
    ] == [1] * 3
    assert "needs deterministic transitions" in notes(figure)
    assert_fits(figure)


def test_cut_off_runs_are_not_drawn_as_stopping_times():
    bandit = MDP.from_catalog("bandit")
    answer = simulate(bandit, algorithm="policy", runs=30, max_episodes=10)
    figure = plot(answer)
    stopped, cut_off = figure.axes[0].lines[-2:]
    assert stopped.get_xdata().tolist() == [run.episodes for run in answer.runs if run.stopped]
    assert cut_off.get_xdata().tolist() == [10] * answer.summary.cut_off
    assert marks(figure.axes[0], look_of("coverage")) == [(pytest.approx(5), 1)]
    assert_fits(figure)


def test_no_rate_stands_beside_stopping_times():
    answer = simulate(MDP.from_catalog("bandit"), algorithm="bpi_ucrl", runs=2)
    labels = [tick.get_text() for tick in plot(answer).axes[0].get_yticklabels()]
    assert "rate" in [bound.kind for bound in answer.bounds.values()]
    assert labels[0] == "BPI-UCRL, measured"
    assert "BPI-UCRL, upper bound" in labels
    assert not any("rate" in label for label in labels)
    assert "Not drawn, but in the table: minimax rate" in notes(plot(answer))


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
        ({"quantities": {}}, {}, "Add some to quantities"),
        ({"visits": None}, {"figure": "visits"}, '"visits" in include'),
        ({"visits": [[[1]]]}, {"figure": "visits"}, "sizes"),
        ({"map": ["S", ".."]}, {"figure": "visits"}, "rectangular"),
        ({"mdp": 3}, {}, "mdp is 3"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_the_reason(lake, change, options, words):
    with pytest.raises(InputError, match=words):
        plot(lake | change, **options)
