"""`phistar.simulate` and `phistar simulate`, as their users meet them."""

import json
import tracemalloc

import numpy as np
import pytest

from phistar import MDP, InputError, simulate
from phistar.app.cli import main
from phistar.app.core.simulation import run_simulation
from phistar.app.core.simulation_inputs import read_setup
from phistar.app.core.simulation_summary import merge
from phistar.app.schema.parsing import validated
from phistar.app.schema.simulate import SimulateRequest, Simulation
from phistar.solvers.errors import LimitError
from phistar.solvers.learners.registry import ALGORITHMS
from phistar.solvers.learners.summary import quantile
from phistar.solvers.mdp.limits import DEFAULT_LIMITS
from tests.learners.support import FORK, fork
from tests.support.random_mdps import random_mdp

ENDLESS = {"bounds": False, "epsilon": 1e-9, "max_episodes": 10**15}


def numbers(result):
    return result.to_dict() | {"seconds": None}


def request(algorithm, **options):
    small = {"states": 2, "actions": 2} if algorithm == "pedel" else {}
    dense = random_mdp(7, deterministic=algorithm == "eprl", **small)
    return validated(SimulateRequest, {"mdp": dense.arguments(), "algorithm": algorithm, **options})


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_seed_fixes_the_runs_however_they_are_spread(algorithm, monkeypatch):
    options = {"runs": 5, "max_episodes": 3000, "checkpoints": [50], "include": ["counts"]}
    options["bounds"] = algorithm in ("covgame", "bpi_ucrl", "pedel")
    asked = request(algorithm, seed=3, **options)
    alone = run_simulation(asked, threads=1)
    assert bool(alone.bounds) == options["bounds"]
    assert Simulation.model_validate(json.loads(alone.to_json())) == alone
    assert run_simulation(request(algorithm, seed=4, **options)).runs != alone.runs
    monkeypatch.setattr("phistar.solvers.learners.run._SLICE", 500)
    assert numbers(run_simulation(asked, threads=3)) == numbers(alone)
    shares = [run_simulation(asked, share=share) for share in (range(2, 5), range(2))]
    assert numbers(merge(shares)) == numbers(alone)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    "options",
    [
        {"epsilon": 1e300, "target": 0},
        {"epsilon": 5e-324, "delta": 5e-324, "target": 1e15, "sigma": 1e300},
        {"bonus_scale": 1e9, "clip": False, "target": "proportional"},
        {"bonus_scale": 1e-9, "sigma": 1e-300, "exact_reachability": True},
    ],
)
@pytest.mark.parametrize(("states", "actions", "horizon"), [(1, 1, 1), (4, 2, 150)])
def test_extreme_inputs_give_strict_json(algorithm, options, states, actions, horizon):
    sizes = {
        "states": states,
        "actions": 1 if algorithm == "pedel" else actions,
        "horizon": horizon,
    }
    mdp = random_mdp(2, deterministic=algorithm == "eprl", **sizes).build()
    result = simulate(mdp, algorithm, runs=1, max_episodes=30, bounds=states == 1, **options)
    json.dumps(result.to_dict(), allow_nan=False)
    assert result.runs[0].episodes <= 30
    assert result.runs[0].error >= 0


def test_a_cut_off_run_is_no_stopping_time():
    whole = simulate(fork(), "bpi_ucrl", runs=20)
    times = sorted(run.episodes for run in whole.runs)
    assert whole.summary.mean == pytest.approx(np.mean(times))
    assert whole.summary.quantiles["0.5"] == times[9]
    cut = simulate(fork(), "bpi_ucrl", runs=20, max_episodes=times[11])
    stopped = [time for time in times if time <= times[11]]
    assert (cut.summary.stopped, cut.summary.cut_off) == (len(stopped), 20 - len(stopped))
    assert cut.summary.mean is None
    assert cut.summary.mean_of_stopped == pytest.approx(np.mean(stopped))
    assert cut.summary.mean_of_stopped < cut.summary.mean_at_least < whole.summary.mean
    assert cut.summary.quantiles["0.5"] == times[9]
    assert cut.summary.quantiles["0.9"] is None
    for run in cut.runs:
        assert run.ended_by == ("stopping_rule" if run.stopped else "max_episodes")
        assert (run.failed is None) == (not run.stopped) == (run.statistic > 0.1)
    assert "max_episodes" in cut.warnings[0]


def test_quantiles_allow_for_early_cut_offs():
    # One of five stops at 1, and one leaves at 2: each of the rest then weighs 4/15.
    episodes, stopped = np.array([1, 2, 3, 4, 5]), np.array([1, 0, 1, 1, 0], bool)
    found = [quantile(episodes, stopped, level) for level in (0.2, 0.45, 0.5, 0.73, 0.74)]
    assert found == [1, 3, 4, 4, None]


def test_the_time_limit_cuts_runs_off_and_progress_shows_them_going():
    simulate(fork(), "rf_ucrl", runs=1, max_episodes=1)  # compiles
    seen = []
    result = simulate(
        fork(), "rf_ucrl", runs=4, threads=2, time_limit=1, progress=seen.append, **ENDLESS
    )
    assert [run.ended_by for run in result.runs] == ["time_limit"] * 4
    assert [run.episodes > 0 for run in result.runs] == [True, True, False, False]
    assert [run.error is not None for run in result.runs] == [True, True, False, False]
    assert (result.summary.cut_off, result.summary.never_began) == (2, 2)
    assert "2 of 4 runs never began" in result.warnings[-1]
    assert result.summary.mean is result.summary.failure_rate is None
    assert seen[-1].runs[0].ended_by == "running"
    assert 0 < seen[-1].runs[0].episodes <= result.runs[0].episodes


def test_an_interrupt_ends_the_runs():
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(fork(), "rf_ucrl", time_limit=1e6, progress=interrupt, **ENDLESS)


def test_memory_and_the_trace_stay_small_as_episodes_grow():
    def peak(episodes):
        tracemalloc.start()
        result = simulate(fork(), "rf_ucrl", runs=1, **ENDLESS | {"max_episodes": episodes})
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most, result.runs[0].trace

    (few, _), (many, trace) = peak(1000), peak(3_000_000)
    assert many < few + 50_000
    assert len(trace.episodes) == len(trace.statistic) < 70
    assert trace.episodes == sorted(set(trace.episodes))
    assert (trace.episodes[0], trace.episodes[-1]) == (0, 3_000_000)
    assert trace.statistic[trace.episodes.index(1000)] == peak(1000)[1].statistic[-1]


@pytest.mark.parametrize("algorithm", ["bpi_ucrl", "bpi_ucbvi", "eprl"])
def test_the_units_of_the_rewards_do_not_matter(algorithm):
    dynamics = {"transitions": np.eye(2)[[[0, 1], [1, 0]]]} if algorithm == "eprl" else {}
    rewards = np.array([[0, 0.25], [1, 0.5]])
    unit, scaled = (
        simulate(
            fork(rewards=factor * rewards + shift, **dynamics),
            algorithm,
            epsilon=0.25 * factor,
            sigma=0.5 * factor,
            runs=2,
        )
        for factor, shift in ((1, 0), (8, -20))
    )
    for one, other in zip(unit.runs, scaled.runs, strict=True):
        assert one.stopped
        assert one.episodes == other.episodes
        assert other.statistic == pytest.approx(8 * one.statistic)


@pytest.mark.parametrize("algorithm", ["bpi_ucrl", "bpi_ucbvi", "eprl"])
@pytest.mark.parametrize("reward", [-1, 3])
def test_ending_early_is_weighed_against_going_on(algorithm, reward):
    stay_or_leave = MDP.from_next_state([[0, -1]], rewards=[[reward, reward]], horizon=3)
    result = simulate(stay_or_leave, algorithm, epsilon=0.9, runs=3, max_episodes=10**7)
    assert [(run.stopped, run.error) for run in result.runs] == [(True, 0)] * 3


def test_departures_are_named_and_the_guarantee_withdrawn():
    options = {"bonus_scale": 0.5, "clip": False, "pooled_counts": True, "exact_reachability": True}
    few = {"runs": 1, "max_episodes": 10}
    result = simulate(fork(), "pce", **options, **few)
    assert [departure.option for departure in result.departures] == list(options)
    assert not result.guaranteed
    result = simulate(fork(), "bpi_ucrl", **options, **few)
    assert [departure.option for departure in result.departures] == ["bonus_scale", "pooled_counts"]
    assert "does not use clip or exact_reachability" in result.warnings[0]
    assert result.bounds["bpi_ucrl"].status == "not_applicable"
    assert "exact_reachability" in simulate(fork(), "pce", **few).warnings[0]
    assert not simulate(fork(), "ucbvi", **few).guaranteed


def test_a_users_policy_stands_beside_its_own_coverage():
    result = simulate(fork(), "policy", policy=np.array([[0.1, 0.9], [0.5, 0.5]]), target=2000)
    assert result.summary.mean == pytest.approx(result.bounds["behavior_coverage"].value, rel=0.05)
    stuck = simulate(fork(), "policy", policy=[[1, 0], [1, 0]], max_episodes=100)
    assert stuck.summary.stopped == 0
    assert stuck.runs[0].error == 0.5
    assert "never reaches" in stuck.warnings[0]


@pytest.mark.parametrize(
    ("changes", "options", "words"),
    [
        ({}, {"algorithm": "rf-ucrl"}, "rf_ucrl"),
        ({}, {"algorithm": "eprl"}, "deterministic"),
        ({"rewards": None}, {"algorithm": "bpi_ucrl"}, "no rewards"),
        ({}, {"algorithm": "covgame", "target": np.ones((2, 2, 2))}, "stage 0, state 1, a"),
        ({}, {"algorithm": "covgame", "target": 1e20}, "Lower it"),
        ({}, {"algorithm": "policy", "policy": "unifrom"}, "uniform"),
        ({}, {"algorithm": "policy", "policy": [[1, 1], [1, 0]]}, "sums to 2"),
        ({}, {"algorithm": "pce", "runs": 0}, "runs"),
        ({}, {"algorithm": "pce", "checkpoints": [-1]}, "checkpoints"),
        ({}, {"algorithm": "pce", "include": ["count"]}, "counts"),
        ({}, {"algorithm": "rf_rl_explore", "model_episodes": 0}, "model_episodes"),
        ({"horizon": 12}, {"algorithm": "pedel"}, "limit of 10,000"),
        (
            {"horizon": 500},
            {"algorithm": "random", "runs": 2000, "include": "counts"},
            "Lower runs",
        ),
        ({}, {"algorithm": "pce", "max_episode": 5}, "max_episodes"),
        (
            {"available": [[[1, 1], [1, 1]], [[1, 0], [1, 1]]]},
            {"algorithm": "rf_ucrl", "pooled_counts": True},
            "every stage",
        ),
    ],
)
def test_refusals_name_the_cause(changes, options, words):
    with pytest.raises(InputError, match=words):
        read_setup(validated(SimulateRequest, {"mdp": FORK | changes, **options}), DEFAULT_LIMITS)


def test_an_mdp_past_the_limits_is_refused():
    with pytest.raises(LimitError, match="4,000,000, and the limit"):
        simulate(MDP.from_next_state(np.zeros((20_000, 2), int), horizon=100), "policy")
    with pytest.raises(LimitError, match="18,000,000 transitions"):
        simulate(MDP.from_arrays(np.full((300, 2, 300), 1 / 300), horizon=100), "rf_ucrl")


def test_the_command_line(tmp_path, capsys):
    file, figure = tmp_path / "request.json", tmp_path / "times.svg"
    file.write_text(json.dumps({"mdp": FORK, "algorithm": "bpi_ucrl", "runs": 3}))
    assert main(["simulate", str(file), "--json", "--seed", "5", "--max-episodes", "1e5"]) == 0
    expected = simulate(fork(), "bpi_ucrl", runs=3, seed=5, max_episodes=100_000)
    assert json.loads(capsys.readouterr().out) | {"seconds": None} == numbers(expected)
    assert main(["simulate", str(file), "--algorithm", "covgame", "--plot", str(figure)]) == 0
    assert "3 of 3" in capsys.readouterr().out
    assert "<svg" in figure.read_text()
    file.write_text(json.dumps({"mdp": FORK, "algorithm": "pce", "time_limit": 0.1, **ENDLESS}))
    assert main(["simulate", str(file)]) == 3
    assert "time limit" in capsys.readouterr().out
    assert main(["simulate", str(file), "--algorithm", "eprl"]) == 2


def test_a_notebook_gets_tables():
    result = simulate(fork(), "bpi_ucrl", runs=2)
    assert [row["episodes"] for row in result.rows()] == [run.episodes for run in result.runs]
    assert "<table" in result._repr_html_()


def test_a_large_learner_leaves_time_for_its_scoring(monkeypatch):
    monkeypatch.setattr("phistar.solvers.learners.batch._SCORING", 1e3)
    result = simulate(fork(), "rf_ucrl", time_limit=1000, **ENDLESS)
    assert result.summary.never_began == result.summary.runs
    assert result.ran_out_of_time
