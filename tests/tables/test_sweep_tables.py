"""A sweep's short table, its learners side by side, and its monotone lower bounds."""

import json
import random
import re
import statistics

import numpy as np
import pandas as pd
import pytest

import phistar
from phistar import MDP, InputError
from phistar.app.cli import main
from phistar.app.core import sweeps
from phistar.app.core.analysis import run_analysis
from phistar.app.core.grid import Grid
from phistar.app.core.monotone import raised_points
from phistar.app.render.results import read_answer
from phistar.app.schema.sweep import SweepRequest
from phistar.app.server.jobs.pieces import join_pieces

FORK = {
    "horizon": 2,
    "layout": "state_first",
    "transitions": [[[0.8, 0.2], [0.3, 0.7]], [[0.9, 0.1], [0.1, 0.9]]],
    "rewards": [[0, 0.2], [1, 0.5]],
}
FORKS = {"fork": FORK, "longer": FORK | {"horizon": 3}}
BOUND = "bpi_lower_bound"
GARNET = {"catalog": "garnet", "parameters": {"states": 4}, "horizon": 4}


class Hasty:
    """It plays action 0 for a random while."""

    def __init__(self, briefing):
        self.left = int(briefing.random.integers(20, 40))
        self.plan = np.zeros((briefing.horizon, briefing.states), int)

    def policy(self):
        return self.plan

    recommend = policy

    def record(self, steps):
        self.left -= 1
        self.done = not self.left


@pytest.fixture(scope="module")
def learners():
    return phistar.sweep(FORKS, algorithm=["bpi_ucrl", Hasty], epsilon=0.2, runs=3)


def test_the_default_table_is_short_and_marks_the_smallest_complexity():
    found = phistar.sweep(
        {n: {"catalog": n, "horizon": 3} for n in ("bandit", "river_swim", "tree")}
    )
    table = found.table()
    heads = [cell.text for cell in table.head]
    order = ["optimal_value", BOUND, "coverage", "concentrability", "reward_free", "moca", "pedel"]
    assert [name for name in heads if name in order] == order
    assert len(heads) <= 15
    assert found.to_latex().count(r"\begin{tabular}") == 2  # one block, within the frame
    for point, row, flat in zip(found.points, table.rows, found.rows(), strict=True):
        marked = [n for n, c in zip(heads, row, strict=True) if "smallest of" in "".join(c.notes)]
        assert marked == point.result.comparison.candidates
        assert flat["smallest"] == point.result.comparison.smallest
    assert "minimax_bpi" in found.to_text(full=True)


def test_learners_share_a_row_with_the_bounds_that_bind_them(learners):
    table = learners.table()
    heads = [cell.text for cell in table.head]
    assert [row[0].text for row in table.rows] == [*FORKS]
    assert heads[-2:] == ["bpi_ucrl", "Hasty"]
    assert BOUND in heads
    for point, flat in zip(learners.points, learners.rows(), strict=True):
        episodes = [run.episodes for run in point.result.runs]
        mean, error = statistics.mean(episodes), statistics.stdev(episodes) / 3**0.5
        bound = max(b.value or 0 for b in point.result.bounds.values() if b.kind == "lower_bound")
        row = table.rows[[*FORKS].index(point.values["mdp"])]
        text = row[heads.index(point.values["algorithm"])].text
        shown = [*map(float, re.fullmatch(r"(.*) ± (.*) \((.*)×\)", text).groups())]
        assert shown == pytest.approx([mean, error, mean / bound], rel=0.05)
        assert abs(shown[0] - mean) < error
        assert (flat["standard_error"], flat["ratio"]) == pytest.approx((error, mean / bound))
    assert "only if it is (ε,δ)-PAC" in " ".join(str(learners).split())
    assert learners.to_latex().count(r"\begin{tabular}") == 2
    assert "\nlonger &" in learners.to_latex()
    assert len(learners.table(full=True).rows) == 4
    assert str(read_answer(learners.to_dict())) == str(learners)


def test_both_bounds_are_shown_and_learners_that_know_more_have_their_own(learners):
    answer = learners.to_dict()
    upper = {"status": "estimated", "kind": "upper_bound", "unit": "episodes", "lower": None}
    for point in answer["points"]:
        bounds = point["result"]["bounds"]
        bounds["bpi_upper_bound"] = upper | {"value": 900.0, "upper": 900.0}
        if point["values"]["algorithm"] == "Hasty":
            point["result"]["bounds"] = {BOUND: bounds[BOUND] | {"value": 0.5, "assumes": "more"}}
    table = read_answer(answer).table()
    assert [cell.text for cell in table.head[-5:-2]] == [BOUND, BOUND, "bpi_upper_bound"]
    assert [cell.text for cell in table.rows[0][-4:-2]] == ["0.5", "900"]
    assert "Assumes more." in table.head[-4].notes
    assert any(note.endswith(": more.") for note in table.head[-1].notes)


def test_a_class_in_a_sweep_plays_as_in_simulate(learners):
    alone = phistar.simulate(MDP.from_fields(**FORK), Hasty, epsilon=0.2, runs=3)
    assert learners.points[1].result.runs == alone.runs
    named = phistar.sweep(FORKS, {"algorithm": {"mine": Hasty}}, runs=1, bounds=False)
    assert "mine" in [cell.text for cell in named.table().head]
    with pytest.raises(InputError, match="Name them"):
        phistar.sweep(FORKS, algorithm=[Hasty, Hasty])


def test_cut_off_runs_and_failed_points_give_no_mean():
    mdps = {"fork": FORK, "bad": {"catalog": "absent"}}
    found = phistar.sweep(mdps, algorithm=["bpi_ucrl", "random"], runs=2, max_episodes=5)
    fork, bad = ([cell.text for cell in row[-2:]] for row in found.table().rows)
    assert (fork[0][:7], fork[1], bad) == ("≥ 5 (≥ ", "n/a", ["", ""])
    assert "absent" in str(found)


def test_a_grid_does_not_drop_the_labels_of_its_values():
    policy = pd.DataFrame({"right": [0.9, 0.9], "left": [0.1, 0.1]})
    with pytest.raises(InputError, match="label"):
        phistar.sweep(FORK, {"behavior_policy": [policy]}, quantities="behavior_coverage")


def test_any_bounds_become_monotone_and_come_from_a_looser_point():
    axes = {"delta": [0.1, 0.01, 0.2], "sigma": [1, 2], "epsilon": {"a": 0.2, "b": 0.1, "c": 0.3}}
    found = phistar.sweep(FORK, axes, quantities=BOUND).to_dict()
    draw, own = random.Random(0), {}
    for point in found["points"]:
        settings, value = point["result"]["settings"], draw.uniform(1, 9)
        own[settings["sigma"], settings["epsilon"], settings["delta"]] = value
        point["result"]["quantities"][BOUND] |= {"value": value, "lower": value, "proved_for": None}
    points = read_answer(found).points
    raised = dict(raised_points(Grid(SweepRequest(grid=axes)), points.__getitem__))
    for number, (sigma, epsilon, delta) in enumerate(own):
        bound = raised.get(number, points[number]).result[BOUND]
        looser = [v for (s, e, d), v in own.items() if s == sigma and e >= epsilon and d >= delta]
        assert bound.value == max(looser)
        source = bound.proved_for or points[number].result.settings
        assert own[sigma, source.epsilon, source.delta] == bound.value


@pytest.mark.parametrize("include", [[], ["certificates"]])
def test_a_point_that_took_another_bound_still_verifies(include, monkeypatch):
    def unlucky_at_the_tightest(*args, **options):
        found = run_analysis(*args, **options)
        if (found.settings.epsilon, found.settings.delta) != (0.1, 0.05):
            return found
        weak = found[BOUND].model_copy(update={"value": 0.0, "lower": 0.0})
        return found.model_copy(update={"quantities": {BOUND: weak}})

    monkeypatch.setattr(sweeps, "run_analysis", unlucky_at_the_tightest)
    grid = {"epsilon": [0.1, 0.11], "delta": [0.05, 0.06]}
    found = phistar.sweep(GARNET, grid, quantities=BOUND, include=include)
    first, *others = (point.result for point in found.points)
    assert first[BOUND].value == max(other[BOUND].value for other in others) > 0
    assert bool(first[BOUND].confusions or first[BOUND].prices is not None) == bool(include)
    assert phistar.verify(MDP.from_fields(**GARNET), first.to_dict()).passed


def test_a_job_joins_its_points_to_a_monotone_sweep():
    grid = {"epsilon": [0.1, 0.2]}
    points = phistar.sweep(FORK, grid, quantities=BOUND).to_dict()["points"]
    tight, loose = (point["result"]["quantities"][BOUND] for point in points)
    tight |= {"value": 0.0, "lower": 0.0}
    lines = "\n".join(f"{number} {json.dumps(point)}" for number, point in enumerate(points))
    body = json.dumps({"sweep": {"request": {"mdp": FORK}, "grid": grid}}).encode()
    joined = read_answer(json.loads(join_pieces(body, lines.encode())))
    assert [row[BOUND] for row in joined.rows()] == [loose["value"]] * 2 != [0, 0]


def test_the_command_compares_learners(tmp_path, monkeypatch):
    monkeypatch.setenv("PHISTAR_DATA_DIR", str(tmp_path))
    words = "sweep --mdp bandit --mdp tree --horizon 2 --algorithm covgame,policy --runs 2 -o"
    assert main([*words.split(), str(tmp_path / "table.txt")]) == 0
    text = (tmp_path / "table.txt").read_text("utf-8")
    assert re.search(r"^tree .*( ± .*×\).*){2}$", text, re.MULTILINE)
