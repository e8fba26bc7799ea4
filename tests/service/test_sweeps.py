"""Sweeps as jobs, from the command line and in the library."""

import csv
import io
import json
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress

import numpy as np
import pytest

import phistar
from phistar.app.library.sweeps import sweep
from phistar.app.render.results import Sweep
from phistar.solvers.measures.evaluation.workspace import Task
from tests.service.work import (
    ENDLESS,
    bandit,
    is_coverage,
    problem,
    solving,
    the_busy_worker,
    without_timing,
)
from tests.support.server import PHISTAR, environment, wait_for

CHAIN = {"mdp": {"catalog": "double_chain"}, "quantities": ["coverage", "moca", "minimax_bpi"]}
GRID = {"epsilon": [0.5, 0.05], "mdp.horizon": [3, 5], "mdp.parameters.length": [5, 7]}


def run(server, request, grid):
    job = server.finished(server.submit({"sweep": {"request": request, "grid": grid}}))
    assert job["state"] == "succeeded", job
    return job


def test_each_point_is_what_a_request_would_give(server):
    points = run(server, CHAIN, GRID)["result"]["points"]
    assert [tuple(point["values"].values()) for point in points] == [
        (epsilon, horizon, length)
        for epsilon in (0.5, 0.05)
        for horizon in (3, 5)
        for length in (5, 7)
    ]
    for point in points:
        epsilon, horizon, length = point["values"].values()
        mdp = CHAIN["mdp"] | {"horizon": horizon, "parameters": {"length": length}}
        alone = server.http.post("/v1/analyze", json=CHAIN | {"mdp": mdp, "epsilon": epsilon})
        assert point["result"]["quantities"] == alone.json()["quantities"]


def test_a_bad_point_fails_alone_and_stays_text_in_tables(server):
    job = run(server, bandit(3), {"target": [2, "=50%_{x}", 5]})
    first, bad, last = job["result"]["points"]
    assert is_coverage(first["result"], 6)
    assert is_coverage(last["result"], 15)
    assert (bad["result"], bad["error"]["status"]) == (None, 422)
    tables = {
        form: server.http.get(f"/v1/jobs/{job['id']}/result", params={"format": form}).text
        for form in ("csv", "latex")
    }
    rows = list(csv.DictReader(io.StringIO(tables["csv"])))
    assert [row["target"] for row in rows] == ["2", "'=50%_{x}", "5"]
    assert float(rows[2]["coverage"]) == last["result"]["quantities"]["coverage"]["value"]
    assert rows[1]["error"] == bad["error"]["detail"]
    assert r"=50\%\_\{x\}" in tables["latex"]
    assert "$5$ & $15$" in tables["latex"]


def test_a_point_that_kills_its_worker_fails_alone(server):
    grid = {"max_episodes": [5, 10**12, 7]}
    job = server.submit({"sweep": {"request": ENDLESS, "grid": grid}})
    wait_for(lambda: solving(server, job)["progress"]["done"] == 2)
    the_busy_worker(server).kill()
    first, crashed, last = server.finished(job)["result"]["points"]
    assert [point["result"]["runs"][0]["episodes"] for point in (first, last)] == [5, 7]
    assert crashed["error"]["type"].endswith("crashed")


@pytest.mark.parametrize(
    ("grid", "word"),
    [
        ({"epsilonn": [0.1]}, "epsilon"),
        ({"epsilon": []}, "epsilon"),
        ({}, "grid"),
        ({"horizon": [3]}, "mdp.horizon"),
        ({"quantities.first": [1]}, "no fields"),
        ({"epsilon": [0.1] * 101, "delta": [0.1] * 100}, "10,000"),
    ],
)
def test_a_sweep_with_no_sound_point_is_refused(server, grid, word):
    response = server.http.post("/v1/jobs", json={"sweep": {"request": CHAIN, "grid": grid}})
    assert word in problem(response, 422)["detail"]


def test_what_does_not_depend_on_the_swept_field_is_computed_once(monkeypatch):
    begun = []
    begin = Task.__init__
    monkeypatch.setattr(Task, "__init__", lambda *a, **k: (begun.append(1), begin(*a, **k))[1])

    def solves(epsilons):
        begun.clear()
        grid = {"epsilon": epsilons, "mdp.horizon": [4, 6]}
        sweep({"catalog": "river_swim"}, grid, quantities=["coverage", "concentrability"])
        return len(begun)

    assert solves([0.1, 0.2, 0.3, 0.4]) == solves([0.1]) > 0


def test_the_library_takes_an_mdp_and_arrays():
    mdp = phistar.MDP.from_arrays(np.full((2, 3, 2), 0.5), horizon=2)
    grid = {"mdp.horizon": range(1, 3), "target": np.array([1.0, 4.0])}
    found = sweep(mdp, grid, quantities="coverage")
    assert [row["coverage"] for row in found.rows()] == pytest.approx([3, 12, 6, 24], rel=2e-6)
    assert Sweep.model_validate(found.to_dict()) == found


def test_tables_for_reading_keep_open_brackets_true():
    found = sweep(bandit(3)["mdp"], {"target": [1, 2]}, quantities="coverage").to_dict()
    still_open = {"status": "bounded", "value": None, "lower": 2.99999999, "upper": 3.00000001}
    found["points"][0]["result"]["quantities"]["coverage"] |= still_open
    table = Sweep.model_validate(found)
    assert "$1$ & $[2.999999, 3.000001]$" in table.to_latex()
    assert "2.999999" in str(table)


def test_a_faulty_row_that_only_a_longer_horizon_reaches_is_refused():
    transitions = [[[0, 1, 0, 0]], [[0, 0, 1, 0]], [[0, 0, 0.3, 0.3]], [[0, 0, 0, 1]]]
    mdp = phistar.MDP.from_arrays(transitions, horizon=2)
    short, long = sweep(mdp, {"mdp.horizon": [2, 5]}, quantities="coverage").points
    assert short.result["coverage"].value == pytest.approx(1)
    assert "0.6" in long.error.detail


def test_named_mdps_are_compared_in_a_call_a_request_and_through_the_client(server):
    own = {"next_state": [[0, 1], [1, 1]], "horizon": 2}
    mdps = {"own": own, "arms": bandit(3)["mdp"]}
    made = mdps | {"own": phistar.MDP.from_fields(**own)}
    grid, options = {"target": [1, 2]}, {"quantities": "coverage"}
    with phistar.Client(server.url) as client:
        found = [
            sweep(made, grid, **options),
            client.sweep(made, grid, **options),
            Sweep.model_validate(run(server, options, {"mdp": mdps} | grid)["result"]),
        ]
    for rows in (one.rows() for one in found):
        assert [row["mdp"] for row in rows] == ["own", "own", "arms", "arms"]
        assert [row["coverage"] for row in rows] == pytest.approx([4, 8, 3, 6], rel=2e-6)
    listed = sweep({}, {"mdp": [made["own"], own]}, **options)
    assert listed.grid == {"mdp": ["MDP 1", "MDP 2"]}


@pytest.mark.parametrize("grid", [{"epsilon": [0.1]}, {"mdp.horizon": [2]}])
@pytest.mark.parametrize("named", [False, True])
def test_the_library_keeps_an_mdps_warnings_and_map(grid, named):
    lake = phistar.MDP.from_catalog("frozen_lake", horizon=3)
    lake = phistar.MDP.from_table(lake.table.with_warning("As it was read."))
    found = sweep({"lake": lake} if named else lake, grid, quantities="coverage", include="visits")
    assert found.points[0].result.warnings == ["As it was read."]
    assert found.points[0].result.map == lake.table.map


def test_a_seed_past_64_bits_fails_alone(tmp_path):
    options = {"algorithm": "policy", "runs": 1}
    good, bad = sweep(bandit(3)["mdp"], {"seed": [1, 2**64 + 1]}, **options).points
    assert (good.result.seed, "seed" in bad.error.detail) == (1, True)
    process = command(tmp_path, {"mdp": bandit(3)["mdp"]} | options, f"--grid=seed={2**64 + 1}")
    assert "seed" in process.communicate(timeout=120)[1]
    assert process.returncode == 2


def test_a_number_that_javascript_writes_as_a_huge_integer_is_swept(server, tmp_path):
    grid = {"target": [1, 10**20]}
    assert is_coverage(run(server, bandit(2), grid)["result"]["points"][1]["result"], 2e20)
    table, _ = command(tmp_path, {"request": bandit(2), "grid": grid}).communicate(timeout=120)
    assert "2e+20" in table


def test_a_sweep_of_simulations():
    options = {"algorithm": "covgame", "known_transitions": True, "runs": 3, "seed": 4}
    found = sweep({"catalog": "bandit"}, {"target": [10, 40]}, **options)
    for point, row in zip(found.points, found.rows(), strict=True):
        alone = phistar.simulate(phistar.MDP.from_catalog("bandit"), **options, **point.values)
        assert without_timing(point.result.to_dict()) == without_timing(alone.to_dict())
        assert row["mean_episodes"] == alone.summary.mean


def command(tmp_path, document, *options, **settings):
    (tmp_path / "request.json").write_text(json.dumps(document))
    return subprocess.Popen(
        [PHISTAR, "sweep", "request.json", *options],
        cwd=tmp_path,
        env=environment(data_dir=tmp_path / "state", job_workers=1, **settings),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs inherit an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_the_command_writes_the_format_that_the_file_is_named_for(tmp_path):
    process = command(
        tmp_path, bandit(3), "--grid", "target=1, .5e1", "--grid", "target=-1", "-o", "out.csv"
    )
    _, complaints = process.communicate(timeout=120)
    assert (process.returncode, complaints) == (1, "phistar: 1 of 3 points failed.\n")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))
    assert [float(row["coverage"]) for row in rows[:2]] == pytest.approx([3, 15])
    assert not list((tmp_path / "state").iterdir())


def test_the_command_compares_files_and_catalogue_entries(server, tmp_path):
    np.savez(tmp_path / "model.npz", transitions=np.full((2, 3, 2), 0.5))
    options = "--mdp mine=model.npz --mdp bandit --horizon 2 --quantities coverage --format csv"
    process = command(tmp_path, bandit(3), *options.split(), "--server", server.url)
    rows = list(csv.DictReader(process.communicate(timeout=120)[0].splitlines()))
    assert [row["mdp"] for row in rows] == ["request", "mine", "bandit"]
    assert [float(row["coverage"]) for row in rows] == pytest.approx([3, 6, 5], rel=2e-6)


def test_the_command_prints_a_table_from_a_server(server, tmp_path):
    document = {"sweep": {"request": bandit(3), "grid": {"target": [1, 7]}}}
    table, _ = command(tmp_path, document, "--server", server.url).communicate(timeout=120)
    assert table.split("\n\n")[1].split() == ["target", "coverage", "1", "3", "7", "21"]


def test_the_command_resumes_after_ctrl_c(tmp_path):
    def stored():
        for path in tmp_path.glob("state/*/jobs.sqlite"):
            with closing(sqlite3.connect(path)) as db, suppress(sqlite3.OperationalError):
                return db.execute("SELECT data FROM pieces").fetchone()
        return None

    document = {"request": ENDLESS, "grid": {"time_limit": [0.2, 6000]}}
    process = command(tmp_path, document, "--json")
    (first,) = wait_for(stored, seconds=120)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=20) == ("", "")
    assert process.returncode == 130
    process = command(tmp_path, document, "--json", max_time_limit=1)
    points = json.loads(process.communicate(timeout=120)[0])["points"]
    assert process.returncode == 3  # these simulations ran out of time
    assert points[0]["result"] == json.loads(first)["result"]
    assert points[1]["result"]["seconds"] >= 1
