"""Jobs on a real Dask scheduler with two workers, all on 127.0.0.1."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

from tests.service.work import (
    ENDLESS,
    GREEDY,
    bandit,
    computing,
    is_gone,
    solving,
    without_timing,
)
from tests.support.server import running_server, wait_for

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(*arguments):
    env = os.environ | {"DASK_DISTRIBUTED__WORKER__DAEMON": "False"}
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    process = psutil.Popen(command, env=env, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        for member in [*process.children(), process] if process.poll() is None else []:
            member.kill()
        process.wait()


class Cluster:
    def __init__(self, stack, folder):
        self._stack = stack
        self._folder = folder
        self.start_scheduler(port=0)

    def start_scheduler(self, port):
        file = self._folder / f"scheduler-{port}.json"
        command = dask("scheduler", "--port", port, "--scheduler-file", file)
        self.scheduler = self._stack.enter_context(command)
        self.address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
        self.workers = []

    def add_worker(self):
        options = ["--nthreads", 1, "--local-directory", self._folder]
        self.workers.append(self._stack.enter_context(dask("worker", self.address, *options)))

    def solvers(self):
        """Below each nanny are Dask's worker, the template, and the solvers."""
        for nanny in self.workers:
            for process in nanny.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if process.nice() > os.nice(0):
                        yield process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("dask"))


@pytest.fixture(scope="module")
def remote(cluster):
    settings = {"dask_scheduler": cluster.address, "memory_limit_mb": 100}
    with running_server(ready=False, **settings) as server:
        early = server.submit({"analyze": bandit(2)})
        assert server.http.get("/readyz").status_code == 503
        cluster.add_worker()
        cluster.add_worker()
        server.wait_until_ready()
        assert server.finished(early)["state"] == "succeeded"
        both = [server.submit({"simulate": ENDLESS}) for _ in range(2)]
        for job in both:
            solving(server, job)
        for job in both:
            server.http.delete(f"/v1/jobs/{job}")
        yield server


@pytest.mark.parametrize(
    ("kind", "options"),
    [("analyze", {}), ("simulate", {"algorithm": "bpi_ucrl", "epsilon": 1, "runs": 11, "seed": 5})],
)
def test_the_same_result_as_on_one_machine(server, remote, kind, options):
    request = {"mdp": {"catalog": "double_chain", "horizon": 4}, **options}
    spread = remote.finished(remote.submit({kind: request}))["result"]
    assert without_timing(spread) == without_timing(
        server.http.post(f"/v1/{kind}", json=request).json()
    )


def test_the_same_limits(remote):
    failed = remote.finished(remote.submit({"analyze": GREEDY}))
    assert failed["error"]["type"].endswith("memory-limit")
    # Eight shares on two workers draw on one time limit.
    job = remote.finished(remote.submit({"simulate": ENDLESS | {"runs": 8, "time_limit": 1}}))
    assert job["state"] == "succeeded"
    # A worker's second share, whichever that is, may get what a late report hid of the time.
    assert sum(run["episodes"] > 0 for run in job["result"]["runs"]) <= 4


def test_runs_spread_and_cancel_stops_them_all(cluster, remote):
    job = remote.submit({"simulate": ENDLESS | {"runs": 2}})
    # Both shares have reported: only that of run 0 has the bounds.
    wait_for(lambda: solving(remote, job)["progress"]["quantities"])
    wait_for(lambda: not solving(remote, job)["progress"]["quantities"])
    solvers = computing(cluster.solvers, count=2, seconds=0.05)
    cancelled = remote.http.post(f"/v1/jobs/{job}/cancel")
    wait_for(lambda: all(map(is_gone, solvers)))
    assert [run["run"] for run in cancelled.json()["result"]["runs"]] == [0, 1]


def test_solvers_stop_when_their_server_is_killed(cluster, remote):
    with running_server(dask_scheduler=cluster.address) as server:
        solving(server, server.submit({"simulate": ENDLESS}))
        (solver,) = computing(cluster.solvers)
        server.process.kill()
        wait_for(lambda: is_gone(solver))


def test_a_worker_killed_in_mid_sweep_costs_no_point(server, cluster, remote):
    request = ENDLESS | {"max_episodes": 150_000}
    sweep = {"sweep": {"request": request, "grid": {"seed": list(range(8))}}}
    job = remote.submit(sweep)
    solver = computing(cluster.solvers, seconds=0.03)[0]
    solver.suspend()  # so that the sweep cannot end first
    wait_for(lambda: solving(remote, job)["progress"]["done"] >= 1)
    (nanny,) = set(cluster.workers) & set(solver.parents())
    cluster.workers.remove(nanny)
    for process in (nanny, *nanny.children()):
        process.kill()
    assert remote.job(job)["state"] == "running"
    here, there = server.finished(server.submit(sweep)), remote.finished(job)
    assert is_gone(solver)
    for mine, theirs in zip(here["result"]["points"], there["result"]["points"], strict=True):
        assert without_timing(mine["result"]) == without_timing(theirs["result"])


def test_a_job_waits_for_a_lost_scheduler_to_return(cluster, remote):
    job = remote.submit({"sweep": {"request": ENDLESS, "grid": {"max_episodes": [1, 10**12]}}})
    wait_for(lambda: solving(remote, job)["progress"]["done"] == 1)
    cluster.scheduler.kill()
    wait_for(lambda: remote.http.get("/readyz").status_code == 503)
    assert remote.http.post("/v1/analyze", json=bandit(2)).status_code == 200
    cluster.start_scheduler(port=cluster.address.rpartition(":")[2])
    cluster.add_worker()
    computing(cluster.solvers)
    points = remote.http.post(f"/v1/jobs/{job}/cancel").json()["result"]["points"]
    assert [point["error"] for point in points] == [None, None]
