"""Stopping the server, politely or not, and starting it again on the same store."""

import json
import sqlite3
import subprocess
from contextlib import ExitStack, closing

from tests.service.work import (
    ENDLESS,
    bandit,
    in_hand,
    is_coverage,
    is_gone,
    solving,
    the_busy_worker,
    unread,
)
from tests.support.server import PATIENCE, PHISTAR, environment, running_server, wait_for


def kill_and_find_no_child(server):
    children = server.descendants()
    assert children
    server.process.kill()
    wait_for(lambda: all(map(is_gone, children)))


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
    def stored():
        with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as db:
            return [data for (data,) in db.execute("SELECT data FROM pieces ORDER BY number")]

    sweep = {"request": ENDLESS, "grid": {"max_episodes": [2, 3, 10**12]}}
    body = json.dumps(bandit(2)).encode()
    with running_server(data_dir=tmp_path, job_workers=1) as server, ExitStack() as calls:
        job = server.submit({"sweep": sweep})
        wait_for(lambda: len(stored()) == 2)
        waiting = calls.enter_context(unread(server, "GET", f"/v1/jobs/{job}?wait=60"))
        short = calls.enter_context(unread(server, "POST", "/v1/analyze", body[:-1], len(body)))
        long = calls.enter_context(unread(server, "POST", "/v1/simulate", ENDLESS))
        in_hand(server, 1)
        server.http.post("/v1/analyze", content=body)  # so that a worker stands ready
        children = server.descendants()
        server.process.terminate()
        assert json.load(waiting.getresponse())["state"] == "running"
        short.send(body[-1:])
        assert [call.getresponse().status for call in (short, long)] == [200, 503]
        assert server.process.wait(PATIENCE) == 0
        wait_for(lambda: all(map(is_gone, children)))
        assert "Traceback" not in server.log
    before = [json.loads(piece)["result"] for piece in stored()]
    with running_server(data_dir=tmp_path) as server:
        assert solving(server, job)["attempts"] == 1
        points = server.http.post(f"/v1/jobs/{job}/cancel").json()["result"]["points"]
    # Their seconds would differ if they had been run again.
    assert [point["result"] for point in points[:2]] == before


def test_a_job_outlives_sigterm_to_its_worker_and_the_death_of_the_template():
    with running_server() as server:
        job = server.submit({"simulate": ENDLESS})
        for stop in (lambda worker: worker.terminate(), lambda worker: worker.parent().kill()):
            worker = the_busy_worker(server)
            stop(worker)
            wait_for(lambda worker=worker: is_gone(worker))
        assert is_coverage(server.http.post("/v1/analyze", json=bandit(2)).json(), 2)
        wait_for(lambda: server.job(job, params={"wait": 0.6})["progress"]["quiet_seconds"] < 0.5)
        assert server.http.post(f"/v1/jobs/{job}/cancel").json()["state"] == "cancelled"


def test_a_taken_port_and_a_bad_setting_are_one_line_each(server, tmp_path):
    port = server.url.rpartition(":")[2]
    for settings, word in [({"port": port}, "--port"), ({"max_jobs": "many"}, "PHISTAR_MAX_JOBS")]:
        env = environment(data_dir=tmp_path, **settings)
        ended = subprocess.run(
            [PHISTAR, "serve"], env=env, capture_output=True, text=True, timeout=PATIENCE
        )
        (line,) = ended.stderr.splitlines()
        assert ended.returncode == 2
        assert word in line
