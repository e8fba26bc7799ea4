"""A job's life on a server that stays up."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.work import (
    ENDLESS,
    bandit,
    is_gone,
    problem,
    solving,
    the_busy_worker,
    without_timing,
)
from tests.support.server import running_server, wait_for


def test_from_submission_to_removal(server):
    response = server.http.post("/v1/jobs", json={"analyze": bandit(7)})
    assert response.status_code == 202
    job, location = response.json()["id"], response.headers["location"]
    assert location == f"/v1/jobs/{job}"
    done = server.finished(job)
    assert (done["state"], done["attempts"], done["error"]) == ("succeeded", 1, None)
    assert done["created_at"] <= done["started_at"] <= done["finished_at"] < done["expires_at"]
    direct = server.http.post("/v1/analyze", json=bandit(7)).json()
    assert without_timing(done["result"]) == without_timing(direct)
    assert server.http.get(f"{location}/result").json() == done["result"]
    problem(server.http.get(f"{location}/result?format=csv"), 422)
    assert server.http.post(f"{location}/cancel").json() == done
    assert server.http.delete(location).status_code == 204
    problem(server.http.get(location), 404)


@pytest.mark.parametrize(
    ("job", "word"),
    [
        ({}, "exactly one"),
        (bandit(2), "Wrap"),
        ({"analyze": bandit(2), "simulate": ENDLESS}, "exactly one"),
        ({"analyze": {"mdp": {"horizon": 2, "transitions": [[[0.5]]]}}}, "0.5"),
        ({"simulate": ENDLESS | {"algorithm": "rf_ucr"}}, "rf_ucrl"),
    ],
)
def test_a_bad_job_is_refused_at_once(server, job, word):
    assert word in problem(server.http.post("/v1/jobs", json=job), 422)["detail"]


def test_retries_with_one_key_make_one_job(server):
    key = {"idempotency-key": "experiment-1"}
    with ThreadPoolExecutor(8) as threads:
        ids = set(
            threads.map(lambda _: server.submit({"analyze": bandit(3)}, headers=key), range(8))
        )
    (job,) = ids
    assert server.finished(job)["attempts"] == 1
    assert server.submit({"analyze": bandit(3)}, headers=key) == job
    assert server.submit({"analyze": bandit(3)}) != job
    other_body = server.http.post("/v1/jobs", json={"analyze": bandit(4)}, headers=key)
    assert "Idempotency-Key" in problem(other_body, 422)["detail"]


def test_progress_has_the_brackets_and_cancel_keeps_them(server):
    mdp = {"catalog": "frozen_lake", "horizon": 60}
    request = {"mdp": mdp, "quantities": ["pedel"], "exhaustive": True, "time_limit": 600}
    job = server.submit({"analyze": request})
    progress = solving(server, job)["progress"]
    problem(server.http.get(f"/v1/jobs/{job}/result"), 409)
    kept = server.http.post(f"/v1/jobs/{job}/cancel").json()["result"]
    assert (progress["done"], progress["total"]) == (0, 1)
    assert progress["quantities"]["pedel"]["lower"] <= kept["quantities"]["pedel"]["lower"]
    assert kept["quantities"]["pedel"]["status"] == "bounded"
    assert "cancelled" in kept["warnings"][-1]


def test_a_stalled_job_can_be_told_from_a_running_one_and_deleted(server):
    job = server.submit({"simulate": ENDLESS})
    solving(server, job)
    worker = the_busy_worker(server)
    wait_for(lambda: server.job(job)["progress"]["quiet_seconds"] < 0.5)
    worker.suspend()
    wait_for(lambda: server.job(job)["progress"]["quiet_seconds"] > 1)
    assert server.http.delete(f"/v1/jobs/{job}").status_code == 204
    assert is_gone(worker)


def test_cancelling_a_queued_job_runs_nothing(server):
    jobs = [server.submit({"simulate": ENDLESS}) for _ in range(3)]
    last, *_ = (server.http.post(f"/v1/jobs/{job}/cancel").json() for job in reversed(jobs))
    assert (last["state"], last["attempts"], last["result"]) == ("cancelled", 0, None)


def test_a_crash_fails_the_job_and_keeps_its_progress(server):
    job = server.submit({"simulate": ENDLESS})
    solving(server, job)
    the_busy_worker(server).kill()
    failed = server.finished(job)
    assert (failed["state"], failed["error"]["title"]) == ("failed", "The worker crashed")
    assert failed["result"]["algorithm"] == "rf_ucrl"


def test_results_expire(tmp_path):
    with running_server(result_ttl_seconds=1, data_dir=tmp_path) as server:
        job = server.submit({"analyze": bandit(3)})
        wait_for(lambda: server.http.get(f"/v1/jobs/{job}").status_code == 404)
        wait_for(lambda: 'phistar_jobs{state="succeeded"} 0' in server.http.get("/metrics").text)
        assert "(analyze) succeeded" in server.log
