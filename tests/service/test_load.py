"""2,000 mixed requests from 32 clients: right answers or 429, and flat memory."""

import gzip
import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.service.work import ENDLESS, bandit, is_coverage, problem, solving, the_busy_worker
from tests.support.server import PATIENCE, running_server, wait_for

CLIENTS = 32
LAKE = {"mdp": {"catalog": "frozen_lake", "horizon": 20}, "quantities": ["coverage"]}


class Busy(Exception):
    pass


def refuse_faults(response):
    assert response.status_code < 500
    if response.status_code == 429:
        assert response.headers["retry-after"]
        raise Busy


def analyze(http, arms):
    assert is_coverage(http.post("/v1/analyze", json=bandit(arms)).json(), arms)


def analyze_packed(http, arms):
    body = gzip.compress(json.dumps(LAKE | {"target": arms}).encode())
    answer = http.post("/v1/analyze", content=body, headers={"content-encoding": "gzip"}).json()
    assert answer["quantities"]["coverage"]["value"] == pytest.approx(418 * arms, rel=2e-6)


def validate(http, arms):
    assert http.post("/v1/validate", json=bandit(arms)).json()["mdp"]["actions"] == arms


def refuse(http, arms):
    response = http.post("/v1/analyze", json=bandit(2, epsilon=-arms))
    assert f"-{arms}" in problem(response, 422)["detail"]


def simulate(http, arms):
    request = ENDLESS | {"max_episodes": arms, "bounds": False}
    answer = http.post("/v1/simulate", json=request).json()
    assert answer["runs"][0]["episodes"] == arms


def job(http, arms):
    location = http.post("/v1/jobs", json={"analyze": bandit(arms)}).headers["location"]
    result = wait_for(lambda: http.get(location, params={"wait": 60}).json()["result"])
    assert is_coverage(result, arms)


def abandon_job(http, arms):
    location = http.post("/v1/jobs", json={"simulate": ENDLESS}).headers["location"]
    assert http.delete(location).status_code == 204


ERRANDS = [analyze] * 8 + [analyze_packed, validate, refuse, simulate, job] * 2 + [abandon_job]


def run_errands(server, count, seed):
    def client(number):
        draw, outcomes = random.Random(seed * CLIENTS + number), Counter()
        hooks = {"response": [refuse_faults]}
        with httpx.Client(
            base_url=server.url, timeout=PATIENCE, event_hooks=hooks, verify=False, trust_env=False
        ) as http:
            for _ in range(number, count, CLIENTS):
                try:
                    draw.choice(ERRANDS)(http, draw.randint(1, 60))
                    outcomes["right"] += 1
                except Busy:
                    outcomes["busy"] += 1
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as threads:
        return sum(threads.map(client, range(CLIENTS)), Counter())


def footprint(server):
    """Megabytes of the server, and of its largest child; and how many files it has open."""
    main, sizes = psutil.Process(server.process.pid), []
    for child in server.descendants():
        with suppress(psutil.NoSuchProcess):
            sizes.append(child.memory_info().rss / 1e6)
    return main.memory_info().rss / 1e6, max(sizes), main.num_fds()


def test_load():
    line = {"max_waiting_requests": 27, "max_wait_seconds": PATIENCE}
    with running_server(request_workers=4, job_workers=2, **line) as server:
        run_errands(server, 400, seed=0)
        before = footprint(server)
        outcomes = run_errands(server, 2000, seed=1)
        after = footprint(server)
        assert "Traceback" not in server.log
    assert outcomes.total() == 2000
    assert outcomes["right"] > 1000
    assert after == pytest.approx(before, abs=15)


def test_large_bodies_that_failed_are_not_kept():
    # Large enough that the allocator gives each back to the system as soon as it is freed.
    body = json.dumps({"simulate": ENDLESS}).encode() + b" " * 40_000_000
    with running_server() as server:
        before, *_ = footprint(server)
        for _ in range(6):
            job = server.submit(None, content=body)
            solving(server, job)
            the_busy_worker(server).kill()
            assert server.finished(job)["state"] == "failed"
        wait_for(lambda: footprint(server)[0] < before + 100)
