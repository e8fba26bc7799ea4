"""What the service adds to a solve: round trips, jobs and cancelling, on a real server."""

import http.client
import json
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from phistar.app.schema.analyze import EXAMPLES
from tests.service.work import ENDLESS, solving
from tests.support.server import running_server

SMALL = {"mdp": EXAMPLES[0]["mdp"], "quantities": ["coverage"]}
LAKE = {"mdp": {"catalog": "frozen_lake", "horizon": 20}, "quantities": ["coverage"]}


def timed(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def round_trips(server, request, count=500):
    """Over one connection, with the standard library's client."""
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    body = json.dumps(request).encode()

    def post():
        connection.request("POST", "/v1/analyze", body)
        response = connection.getresponse()
        response.read()
        assert response.status == 200

    return [timed(post) for _ in range(count)]


def crowd(server, clients=32):
    with ThreadPoolExecutor(clients) as threads:
        each = threads.map(lambda _: round_trips(server, SMALL, 60), range(clients))
        return [seconds for times in each for seconds in times]


def beside_jobs(server):
    jobs = [server.submit({"simulate": ENDLESS}) for _ in range(4 * os.cpu_count())]
    solving(server, jobs[0])
    times = round_trips(server, SMALL)
    for job in reversed(jobs):
        server.http.delete(f"/v1/jobs/{job}")
    return times


def in_a_new_worker(server):
    for worker in server.workers():
        worker.kill()
    return round_trips(server, LAKE, 1)[0]


def whole_job(server):
    assert server.finished(server.submit({"analyze": SMALL}))["state"] == "succeeded"


def cancelling(server):
    job = server.submit({"simulate": ENDLESS})
    solving(server, job)
    return timed(server.http.post, f"/v1/jobs/{job}/cancel")


def main():
    with running_server() as server:
        round_trips(server, SMALL, 20)
        rows = {
            "`coverage`, 2 states, H = 3": round_trips(server, SMALL),
            "the same, with a long job on every core": beside_jobs(server),
            "the same, from 32 clients at once": crowd(server),
            "`coverage`, FrozenLake 4x4, H = 20": round_trips(server, LAKE),
            "the same, as a new worker's first request": [
                in_a_new_worker(server) for _ in range(20)
            ],
            "the first as a job, from submission to result": [
                timed(whole_job, server) for _ in range(100)
            ],
            "cancel, until the worker is dead and the job stored": [
                cancelling(server) for _ in range(20)
            ],
        }
    print("| call | calls | median (ms) | 95th percentile (ms) |\n|---|--:|--:|--:|")
    for name, times in rows.items():
        median, tail = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"| {name} | {len(times)} | {1000 * median:.1f} | {1000 * tail:.1f} |")


if __name__ == "__main__":
    main()
