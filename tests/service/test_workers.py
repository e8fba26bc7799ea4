"""Limits are hard, and whatever happens to a worker stays with its own request."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from phistar.app.schema.problem import Cause, Problem
from tests.service.work import (
    ENDLESS,
    GREEDY,
    bandit,
    computing,
    is_coverage,
    is_gone,
    problem,
    solving,
    the_busy_worker,
)
from tests.support.server import running_server, wait_for


def in_hand(server, count):
    line = f"phistar_requests_in_hand {count}.0"
    wait_for(lambda: line in server.http.get("/metrics").text)


def test_five_seconds_on_taxi(server):
    import gymnasium

    taxi = gymnasium.make("Taxi-v4").unwrapped
    mdp = {"gymnasium": taxi.P, "initial": taxi.initial_state_distrib.tolist(), "horizon": 200}
    body = json.dumps({"mdp": mdp, "time_limit": 5}, default=int)
    started = time.monotonic()
    response = server.http.post("/v1/analyze", content=body)
    assert time.monotonic() - started < 7
    found = response.json()["quantities"]
    assert found["coverage"]["lower"] <= 22_500 <= found["coverage"]["upper"]
    assert found["concentrability"]["lower"] < 787.2268
    assert found["concentrability"]["upper"] > 787.2266


def test_a_stuck_worker_is_killed_and_its_last_report_answers(server):
    with ThreadPoolExecutor() as threads:
        started = time.monotonic()
        reply = threads.submit(server.http.post, "/v1/simulate", json=ENDLESS | {"time_limit": 3})
        time.sleep(1)
        worker = the_busy_worker(server)
        worker.suspend()  # as good as native code that never looks at the clock
        answer = reply.result().json()
    assert time.monotonic() - started < 5
    assert is_gone(worker)
    assert answer["runs"][0]["episodes"] > 0
    assert "time limit" in answer["warnings"][-1]


def test_a_crash_fails_only_its_own_request(server):
    with ThreadPoolExecutor() as threads:
        doomed = threads.submit(server.http.post, "/v1/simulate", json=ENDLESS)
        worker = the_busy_worker(server)
        other = threads.submit(server.http.post, "/v1/simulate", json=ENDLESS | {"time_limit": 1})
        in_hand(server, 2)
        worker.send_signal(signal.SIGSEGV)
        assert problem(doomed.result(), 503)["type"].endswith("crashed")
        assert other.result().json()["runs"][0]["ended_by"] == "time_limit"
    assert is_coverage(server.http.post("/v1/analyze", json=bandit(4)).json(), 4)


def test_idle_workers_that_die_are_replaced_unnoticed(server):
    workers = [child for child in server.descendants() if child.ppid() != server.process.pid]
    for worker in workers:
        worker.kill()
    wait_for(lambda: all(map(is_gone, workers)))
    assert is_coverage(server.http.post("/v1/analyze", json=bandit(4)).json(), 4)


def test_a_caller_who_leaves_frees_the_worker(server):
    with ThreadPoolExecutor() as threads:
        call = threads.submit(server.http.post, "/v1/simulate", json=ENDLESS, timeout=2)
        worker = the_busy_worker(server)
        with pytest.raises(httpx.ReadTimeout):
            call.result()
    wait_for(lambda: is_gone(worker), seconds=1)
    in_hand(server, 0)


def test_cancel_frees_the_core_within_a_second_and_keeps_the_progress(server):
    job = server.submit({"simulate": ENDLESS})
    solving(server, job)
    worker = the_busy_worker(server)
    started = time.monotonic()
    cancelled = server.http.post(f"/v1/jobs/{job}/cancel").json()
    assert time.monotonic() - started < 1
    assert is_gone(worker)
    assert not computing(server.descendants())
    assert cancelled["state"] == "cancelled"
    assert cancelled["result"]["runs"][0]["episodes"] > 0


@pytest.fixture(scope="module")
def small():
    limits = {"max_jobs": 3, "max_waiting_requests": 1, "max_wait_seconds": 1}
    limits |= {"memory_limit_mb": 100, "max_time_limit": 4, "limits__horizon": 5000}
    with running_server(request_workers=1, job_workers=2, **limits) as server:
        yield server


def test_requests_pass_a_full_queue_of_jobs(small):
    jobs = [small.submit({"simulate": ENDLESS}) for _ in range(3)]
    refused = small.http.post("/v1/jobs", json={"simulate": ENDLESS})
    problem(refused, 429)
    assert int(refused.headers["retry-after"]) > 0
    assert is_coverage(small.http.post("/v1/analyze", json=bandit(4)).json(), 4)
    assert small.job(jobs[-1])["state"] == "queued"
    for job in reversed(jobs):
        assert small.http.delete(f"/v1/jobs/{job}").status_code == 204


def test_the_line_of_requests_is_limited_in_length_and_time(small):
    with ThreadPoolExecutor() as threads:
        long = threads.submit(small.http.post, "/v1/simulate", json=ENDLESS)
        in_hand(small, 1)
        waiting = threads.submit(small.http.post, "/v1/analyze", json=bandit(2))
        in_hand(small, 2)
        problem(small.http.post("/v1/analyze", json=bandit(2)), 429)
        assert not waiting.done()
        assert small.http.get("/healthz").status_code == 200
        problem(waiting.result(), 429)
        assert "cuts time_limit to 4 s" in long.result().json()["warnings"][-1]


def test_a_job_over_its_memory_cap_fails_alone(small):
    neighbour = small.submit({"simulate": ENDLESS})
    greedy = small.submit({"analyze": GREEDY})
    failed = small.finished(greedy)
    assert failed["state"] == "failed"
    assert failed["error"]["type"].endswith("memory-limit")
    assert "100 MB" in failed["error"]["detail"]
    assert small.finished(neighbour)["state"] == "succeeded"
    assert is_coverage(small.finished(small.submit({"analyze": bandit(5)}))["result"], 5)


def test_limits_on_the_mdp_are_settings(small):
    request = {"mdp": {"catalog": "river_swim", "horizon": 5001}}
    assert "5,000" in problem(small.http.post("/v1/analyze", json=request), 413)["detail"]


def test_a_problem_is_short_whatever_it_quotes():
    detail = Problem(Cause.INVALID_INPUT, "\ud800" + "x" * 10**6).to_dict()["detail"]
    assert len(detail.encode()) <= 2000
