"""Stopping the server, politely or not, and starting it again on the same store."""

import json
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from phistar.app.server.jobs.store import SCHEMA_VERSION, Store
from phistar.solvers.errors import InputError
from tests.service.work import (
    ENDLESS,
    bandit,
    is_coverage,
    is_gone,
    problem,
    solving,
    the_busy_worker,
)
from tests.support.server import PHISTAR, environment, running_server, wait_for


def kill_and_find_no_child(server):
    children = server.descendants()
    assert children
    server.process.kill()
    wait_for(lambda: all(map(is_gone, children)), seconds=3)


def test_kill_9_with_20_jobs_queued(tmp_path):
    with running_server(data_dir=tmp_path, job_workers=1) as server:
        running = server.submit({"simulate": ENDLESS})
        queued = {arms: server.submit({"analyze": bandit(arms)}) for arms in range(1, 21)}
        solving(server, running)
        assert {server.job(job)["state"] for job in queued.values()} == {"queued"}
        kill_and_find_no_child(server)
    with running_server(data_dir=tmp_path, job_workers=2, max_attempts=2) as server:
        for arms, job in queued.items():
            assert is_coverage(server.finished(job)["result"], arms)
        assert solving(server, running)["attempts"] == 2
        kill_and_find_no_child(server)
    with running_server(data_dir=tmp_path, max_attempts=2) as server:
        assert "2 attempts" in server.finished(running)["error"]["detail"]
        assert is_coverage(server.job(queued[20])["result"], 20)


def test_kill_9_while_the_solvers_load():
    with running_server(ready=False) as server:
        kill_and_find_no_child(server)


def test_sigterm_finishes_short_requests_and_costs_a_sweep_no_point_nor_attempt(tmp_path):
    sweep = {"request": ENDLESS, "grid": {"time_limit": [0.2, 0.3, 600]}}
    with (
        running_server(data_dir=tmp_path, job_workers=1) as server,
        ThreadPoolExecutor() as threads,
    ):
        job = server.submit({"sweep": sweep})
        wait_for(lambda: (server.job(job)["progress"] or {}).get("done") == 2)
        short = threads.submit(server.http.post, "/v1/simulate", json=ENDLESS | {"time_limit": 2})
        long = threads.submit(server.http.post, "/v1/simulate", json=ENDLESS)
        waiting = threads.submit(server.job, job, params={"wait": 60})
        wait_for(lambda: "requests_in_hand 2" in server.http.get("/metrics").text)
        children = server.descendants()
        server.process.terminate()
        assert server.process.wait(10) == 0
        assert short.result().status_code == 200
        problem(long.result(), 503)
        assert waiting.result()["state"] == "running"
        wait_for(lambda: all(map(is_gone, children)), seconds=3)
        assert "Traceback" not in server.log
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as db:
        stored = [data for (data,) in db.execute("SELECT data FROM pieces ORDER BY number")]
    with running_server(data_dir=tmp_path) as server:
        assert solving(server, job)["attempts"] == 1
        points = server.http.post(f"/v1/jobs/{job}/cancel").json()["result"]["points"]
    # How far a run gets in its time never repeats, so these were not run again.
    assert [point["result"] for point in points[:2]] == [json.loads(p)["result"] for p in stored]


def test_a_job_outlives_sigterm_to_its_worker_and_the_death_of_the_template(server):
    job = server.submit({"simulate": ENDLESS})
    for stop in (lambda worker: worker.terminate(), lambda worker: worker.parent().kill()):
        solving(server, job)
        worker = the_busy_worker(server)
        stop(worker)
        wait_for(lambda worker=worker: is_gone(worker))
        wait_for(lambda: server.job(job, params={"wait": 0.6})["progress"]["quiet_seconds"] < 0.5)
    assert server.http.post(f"/v1/jobs/{job}/cancel").json()["state"] == "cancelled"
    assert is_coverage(server.http.post("/v1/analyze", json=bandit(2)).json(), 2)


def test_a_store_of_the_first_version_opens_and_its_jobs_run(tmp_path):
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as db:
        db.executescript(Path(__file__).with_name("store_v1.sql").read_text())
    with running_server(data_dir=tmp_path) as server:
        stored, solved = server.finished("a-sweep-half-done")["result"]["points"]
    assert stored["error"]["detail"] == "Stored by version 1."
    assert is_coverage(solved["result"], 6)


def test_a_newer_store_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "jobs.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    before = path.read_bytes()
    with pytest.raises(InputError, match="Upgrade phistar"):
        Store(path)
    assert path.read_bytes() == before


def test_a_store_has_one_user_at_a_time(tmp_path):
    first = Store(tmp_path / "jobs.sqlite")
    with pytest.raises(InputError, match="Another phistar"):
        Store(tmp_path / "jobs.sqlite")
    first.close()
    Store(tmp_path / "jobs.sqlite").close()


def test_a_taken_port_and_a_bad_setting_are_one_line_each(server, tmp_path):
    port = server.url.rpartition(":")[2]
    for settings, word in [({"port": port}, "--port"), ({"max_jobs": "many"}, "PHISTAR_MAX_JOBS")]:
        env = environment(data_dir=tmp_path, **settings)
        ended = subprocess.run(
            [PHISTAR, "serve"], env=env, capture_output=True, text=True, timeout=60
        )
        (line,) = ended.stderr.splitlines()
        assert ended.returncode == 2
        assert word in line
