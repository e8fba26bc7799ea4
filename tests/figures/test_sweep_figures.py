import pytest

from phistar import MDP, plot, simulate, sweep
from phistar.app.render.figures.style import MEASURED, look_of
from tests.figures.support import assert_fits, legend, marks, notes

pytestmark = pytest.mark.filterwarnings("error")

RIVALS = ["moca", "pedel", "principle"]
FORK = {
    "horizon": 2,
    "layout": "state_first",
    "transitions": [[[0.8, 0.2], [0.3, 0.7]], [[0.9, 0.1], [0.1, 0.9]]],
    "rewards": [[0, 0.2], [1, 0.5]],
}


def test_the_rivals_are_drawn_against_epsilon():
    grid = {"epsilon": [0.1, 0.01, 1], "mdp.horizon": [3, 4]}
    found = sweep({"catalog": "tree"}, grid, quantities=RIVALS)
    figure = plot(found)
    assert [axes.get_title() for axes in figure.axes] == ["H = 3", "H = 4"]
    for name in RIVALS:
        values = [(p.values["epsilon"], p.result[name].value) for p in found.points[1::2]]
        assert marks(figure.axes[1], look_of(name))[:3] == sorted(values)
    assert (figure.axes[1].get_xscale(), figure.axes[1].get_yscale()) == ("log", "log")
    assert_fits(figure)


def test_a_legend_of_three_brackets_fits():
    answer = sweep({"catalog": "bandit"}, {"epsilon": [0.1, 0.2]}, quantities=RIVALS).to_dict()
    for quantity in answer["points"][0]["result"]["quantities"].values():
        quantity |= {"status": "bounded", "value": None, "upper": 2 * quantity["upper"]}
    figure = plot(answer)
    assert legend(figure)[:3] == ["MOCA, bracket", "PEDEL, bracket", "PRINCIPLE, bracket"]
    assert_fits(figure)


@pytest.mark.parametrize(
    ("mdp", "grid", "names"),
    [
        ({}, {"mdp.catalog": ["tree", "$no such$", "bandit"]}, ["tree", "bandit"]),
        ({"catalog": "tree"}, {"mdp.parameters.seed": [1, 2]}, ["1", "2"]),
        ({"北": {"catalog": "bandit"}, "$x": FORK}, {}, ["U+5317", r"\$x"]),
    ],
)
def test_no_line_joins_unrelated_mdps_and_nothing_named_is_left_out(mdp, grid, names):
    asked = ["coverage", "concentrability", "moca"]
    figure = plot(sweep(mdp, grid, quantities=asked))
    for axes, name in zip(figure.axes, asked, strict=True):
        assert [tick.get_text() for tick in axes.get_yticklabels()] == names
        assert len(marks(axes, look_of(name))) == 2
        assert all(line.get_linestyle() == "None" for line in axes.lines)
    assert ("1 of 3 points failed" in notes(figure)) == ("mdp.catalog" in grid)
    assert_fits(figure)


def test_many_panels_take_the_width_of_a_page():
    mdps = {
        f"{arms} arms": {"catalog": "bandit", "parameters": {"arms": arms}} for arms in range(2, 8)
    }
    figure = plot(sweep(mdps, {"epsilon": [0.1, 0.2]}, quantities="reward_free"))
    assert [axes.get_title() for axes in figure.axes] == list(mdps)
    assert_fits(figure, width=6.75)


@pytest.mark.parametrize("letters", ["Warehouse Robot Maze", "W" * 20])
@pytest.mark.parametrize("grid", [{}, {"epsilon": [0.1, 0.2]}, {"target": "named"}])
def test_no_text_leaves_the_canvas_with_names_of_20_characters(letters, grid):
    names = [f"{letters[:19]}{n}" for n in range(4)]
    grid = {"target": dict.fromkeys(names[:3], 1)} if "target" in grid else grid
    asked = ["coverage", "concentrability", "moca", "pce"][: 2 if grid else 4]
    for quantities in asked, ["concentrability"]:
        figure = plot(sweep({n: {"catalog": "bandit"} for n in names}, grid, quantities=quantities))
        assert_fits(figure, figure.get_figwidth())


def test_a_default_sweep_says_what_it_leaves_to_the_table():
    figure = plot(sweep({"catalog": "bandit"}, {"epsilon": [0.1, 0.2]}))
    assert {"MOCA", "PEDEL", "PRINCIPLE"} <= set(legend(figure))
    assert "Not drawn, but in the table" in notes(figure)
    assert_fits(figure)


def test_negative_values_get_a_linear_axis():
    mdp = {"catalog": "bandit", "parameters": {"means": [-2]}}
    (axes,) = plot(sweep(mdp, {"mdp.horizon": [1, 2]}, quantities=["optimal_value"])).axes
    assert axes.get_yscale() == "linear"
    assert axes.lines[0].get_ydata() == pytest.approx([-2, -4])


def test_measured_episodes_lie_between_their_bounds_and_look_unlike_them():
    found = sweep(FORK, {"epsilon": [0.4, 0.2]}, algorithm="bpi_ucrl", runs=3)
    figure = plot(found)
    lines = {line.get_label(): line for line in figure.axes[0].lines}
    (measured,) = [line for label, line in lines.items() if label.startswith("measured")]
    (lower,) = [line for label, line in lines.items() if "lower bound" in label]
    upper = lines["BPI-UCRL, upper bound"]
    assert (lower.get_ydata() < measured.get_ydata()).all()
    assert (measured.get_ydata() < upper.get_ydata()).all()
    assert [line.get_linestyle() == "-" for line in (lower, measured, upper)] == [
        False,
        True,
        False,
    ]
    assert len(marks(figure.axes[0], MEASURED)) == 2
    assert_fits(figure)


def test_a_budget_is_no_stopping_time_and_checkpoints_give_errors():
    options = {"runs": 3, "max_episodes": 100, "checkpoints": [10, 100]}
    result = simulate(MDP.from_fields(**FORK), "random", **options)
    (axes,) = plot(result).axes
    assert axes.get_ylabel() == "error"
    assert [x for x, _ in marks(axes, MEASURED | {"color": "#555555"})] == [10, 100]

    found = sweep(FORK, {"algorithm": ["random", "generative"]}, **options)
    row = found.rows()[0]
    assert row["mean_episodes"] is None
    assert row["value_error@100"] == result.summary.checkpoints[1].value_error
    figure = plot(found)
    assert legend(figure) == ["random", "generative"]
    assert_fits(figure)
