"""The example scripts, at a small size."""

import runpy
from pathlib import Path

import pytest

from phistar import MDP, simulate

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("script", "sizes", "label"),
    [
        ("double_chain.py", {"length": 3, "horizon": 3, "runs": 1}, "BPI-UCRL, as in the code"),
        ("best_policy.py", {"epsilons": (0.4, 0.3), "scales": (0.02,)}, "PRINCIPLE"),
        ("both_ends.py", {"epsilons": (0.5, 0.3), "horizon": 2}, "plan and check"),
        ("estimation_error.py", {"runs": 1}, "generative model"),
        ("covgame.py", {"targets": (1, 10)}, "uniform play"),
    ],
)
def test_a_script_draws_its_figure(script, sizes, label, tmp_path, capsys):
    runpy.run_path(str(EXAMPLES / script))["main"](tmp_path / "figure.svg", **sizes)
    assert label in capsys.readouterr().out
    assert label in (tmp_path / "figure.svg").read_text()


def test_stopping_times_read_from_a_trace_are_those_of_separate_runs():
    script = runpy.run_path(str(EXAMPLES / "double_chain.py"))
    mdp = MDP.from_catalog("double_chain", {"length": 3}, horizon=3)
    times = script["stopping_times"](mdp, "rf_ucrl", {}, 2)
    for level, time in zip(script["LEVELS"]["rf_ucrl"], times, strict=True):
        result = simulate(mdp, "rf_ucrl", epsilon=3 * level, delta=0.1, runs=2)
        assert time == pytest.approx(result.summary.mean, rel=0.02)
