"""Limits are hard, and whatever happens to a worker stays with its own request."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from phistar.app.schema.problem import Cause, Problem
from tests.service.work import (
    ENDLESS,
    GREEDY,
    bandit,
    in_hand,
    is_coverage,
    is_gone,
    problem,
    solving,
    the_busy_worker,
    unread,
)
from tests.support.server import running_server, wait_for


def test_the_brackets_on_taxi_hold_whenever_the_time_ends(server):
    import gymnasium

    taxi = gymnasium.make("Taxi-v4").unwrapped
    mdp = {"gymnasium": taxi.P, "initial": taxi.initial_state_distrib.tolist(), "horizon": 200}
    job = json.dumps({"analyze": {"mdp": mdp, "time_limit": 5}}, default=int)
    found = server.finished(server.submit(None, content=job))["result"]["quantities"]
    for name, (low, high) in {"coverage": (22_500,) * 2, "concentrability": (787.2, 787.3)}.items():
        assert (found[name]["lower"] or 0) <= high
        assert low <= (found[name]["upper"] or high)


def test_a_job_whose_worker_is_stuck_succeeds_at_its_limit_with_its_last_report(server):
    for seconds in (2, 10, 50):  # until the worker is caught before it ends by itself
        job = server.submit({"simulate": ENDLESS | {"time_limit": seconds}})
        wait_for(lambda job=job: (now := server.job(job))["result"] or is_solving(now))
        stopped = server.workers()
        for worker in stopped:
            worker.suspend()  # as good as native code that never looks at the clock
        done = server.finished(job)
        survivors = [worker for worker in stopped if not is_gone(worker)]
        for worker in survivors:
            worker.resume()
        if survivors != stopped:
            break
    assert done["state"] == "succeeded"
    assert "last progress reported" in done["result"]["warnings"][-1]


def is_solving(job):
    return job["progress"] and job["progress"]["phase"] == "solving"


def test_a_crash_fails_only_its_own_request(server):
    with ThreadPoolExecutor() as threads:
        doomed = threads.submit(server.http.post, "/v1/simulate", json=ENDLESS)
        worker = the_busy_worker(server)
        with unread(server, "POST", "/v1/simulate", ENDLESS):
            in_hand(server, 2)
            worker.send_signal(signal.SIGSEGV)
            assert problem(doomed.result(), 503)["type"].endswith("crashed")
            assert is_coverage(server.http.post("/v1/analyze", json=bandit(4)).json(), 4)
            assert the_busy_worker(server) != worker
    in_hand(server, 0)


def test_idle_workers_that_die_are_replaced_unnoticed(server):
    """This one dies at the worst time: after it was given the request, and before it looked."""
    server.http.post("/v1/analyze", json=bandit(4))
    workers = server.workers()
    for worker in workers:
        worker.suspend()
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(server.http.post, "/v1/analyze", json=bandit(4))
        in_hand(server, 1)
        for worker in workers:
            worker.kill()
        assert is_coverage(reply.result().json(), 4)


def test_a_caller_who_leaves_frees_the_worker(server):
    with unread(server, "POST", "/v1/simulate", ENDLESS):
        worker = the_busy_worker(server)
    wait_for(lambda: is_gone(worker))
    in_hand(server, 0)


def test_cancel_frees_the_core_before_it_answers_and_keeps_the_progress(server):
    job = server.submit({"simulate": ENDLESS})
    solving(server, job)
    worker = the_busy_worker(server, seconds=1)
    cancelled = server.http.post(f"/v1/jobs/{job}/cancel").json()
    assert is_gone(worker)
    assert cancelled["state"] == "cancelled"
    assert cancelled["result"]["runs"][0]["episodes"] > 0


def test_a_request_compiles_what_it_needs_and_that_counts_against_no_limit(tmp_path):
    empty = {"NUMBA_CACHE_DIR": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    with running_server(ready=False, env=empty, memory_limit_mb=50) as server:
        (template,) = (p for p in server.descendants() if "forkserver" in p.cmdline()[-1])
        template.suspend()
        request = {"mdp": {"catalog": "river_swim"}, "quantities": ["coverage"], "time_limit": 2}
        answer = server.http.post("/v1/analyze", json=request).json()
        assert answer["quantities"]["coverage"]["status"] == "optimal"
        assert is_coverage(server.finished(server.submit({"analyze": bandit(4)}))["result"], 4)
        assert list(tmp_path.rglob("*.nbc"))
        problem(server.http.get("/readyz"), 503)


def test_workers_need_not_be_forked_and_still_end_with_the_server():
    with running_server(fork_workers=False) as server:
        assert is_coverage(server.finished(server.submit({"analyze": bandit(4)}))["result"], 4)
        assert not server.workers()
        children = server.descendants()
        server.process.kill()
        wait_for(lambda: all(map(is_gone, children)))


@pytest.mark.parametrize("command", [["serve"], ["sweep", "-"]])
def test_on_windows_the_commands_say_why_they_cannot_run(command):
    windows = "import sys; sys.modules['fcntl'] = sys.modules['uvloop'] = None"
    program = f"{windows}; from phistar.app.cli import main; sys.exit(main({command}))"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    (line,) = ended.stderr.splitlines()
    assert "WSL" in line


@pytest.fixture(scope="module")
def small():
    limits = {"max_jobs": 3, "max_waiting_requests": 1, "max_wait_seconds": 3}
    limits |= {"memory_limit_mb": 100, "limits__horizon": 5000}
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
    with unread(small, "POST", "/v1/simulate", ENDLESS), ThreadPoolExecutor() as threads:
        in_hand(small, 1)
        both = list(threads.map(lambda _: small.http.post("/v1/analyze", json=bandit(2)), range(2)))
        assert small.http.get("/healthz").status_code == 200
    details = [problem(refused, 429)["detail"] for refused in both]
    assert sorted("3 s" in detail for detail in details) == [False, True]
    in_hand(small, 0)


def test_a_job_over_its_memory_cap_fails_alone(small):
    neighbour = small.submit({"simulate": ENDLESS})
    greedy = small.submit({"analyze": GREEDY})
    failed = small.finished(greedy)
    assert failed["state"] == "failed"
    assert failed["error"]["type"].endswith("memory-limit")
    assert "100 MB" in failed["error"]["detail"]
    assert solving(small, neighbour)["attempts"] == 1
    small.http.delete(f"/v1/jobs/{neighbour}")
    assert is_coverage(small.finished(small.submit({"analyze": bandit(5)}))["result"], 5)


def test_limits_on_the_mdp_are_settings(small):
    request = {"mdp": {"catalog": "river_swim", "horizon": 5001}}
    assert "5,000" in problem(small.http.post("/v1/analyze", json=request), 413)["detail"]


def test_a_problem_is_short_whatever_it_quotes():
    detail = Problem(Cause.INVALID_INPUT, "\ud800" + "x" * 10**6).to_dict()["detail"]
    assert len(detail.encode()) <= 2000
