"""Requests whose answer or duration is known, and ways to watch a server's processes."""

import http.client
import json
from contextlib import closing, contextmanager, suppress

import psutil

from tests.support.server import PATIENCE, wait_for


def bandit(arms, **options):
    """Each arm needs an episode of its own, so `coverage` is the number of arms."""
    mdp = {"horizon": 1, "transitions": [[[1]] * arms]}
    return {"mdp": mdp, "quantities": ["coverage"], **options}


def is_coverage(answer, expected):
    coverage = answer["quantities"]["coverage"]
    return coverage["status"] == "optimal" and coverage["lower"] <= expected <= coverage["upper"]


# It cannot reach its accuracy, so it computes until something stops it.
ENDLESS = {
    "mdp": {"catalog": "double_chain"},
    "algorithm": "rf_ucrl",
    "epsilon": 1e-6,
    "runs": 1,
    "max_episodes": 10**12,
    "time_limit": 6000,
}
# Its factorisation needs several hundred megabytes, and its table very few.
GREEDY = {
    "mdp": {"catalog": "garnet", "parameters": {"states": 400}, "horizon": 400},
    "quantities": ["concentrability"],
}


def problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert len(response.content) < 5000
    body = response.json()
    assert body["status"] == status
    return body


def without_timing(answer):
    return {key: value for key, value in answer.items() if key != "seconds"}


def solving(server, job_id):
    """The job, once it has reported an answer so far."""

    def reported():
        job = server.job(job_id)
        assert job["state"] in ("queued", "running"), job
        return job if job["progress"] and job["progress"]["phase"] == "solving" else None

    return wait_for(reported)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def computing(processes, count=1, seconds=0.3):
    """The first `count` of `processes()` to use `seconds` of processor time from now on."""
    first_seen = {}

    def enough():
        busy = []
        for process in processes():
            with suppress(psutil.NoSuchProcess):
                used = sum(process.cpu_times()[:2])
                if used >= first_seen.setdefault(process, used) + seconds:
                    busy.append(process)
        return len(busy) >= count and busy

    return wait_for(enough)


def the_busy_worker(server, seconds=0.3):
    (worker,) = computing(server.workers, seconds=seconds)
    return worker


def in_hand(server, count):
    line = f"phistar_requests_in_hand {count}.0"
    wait_for(lambda: line in server.http.get("/metrics").text)


@contextmanager
def unread(server, method, path, body=b"", length=None):
    """A connection that has sent a request, or with a `length` its beginning, and reads nothing."""
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=PATIENCE)
    with closing(connection):
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request(method, path, body, {"Content-Length": str(length or len(body))})
        yield connection
