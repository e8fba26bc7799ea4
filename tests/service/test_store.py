"""The job store's file: from older versions, from newer ones, and on a full disk."""

import json
import os
import resource
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

import phistar
from phistar.app.schema.problem import Problem
from phistar.app.server.jobs.store import SCHEMA_VERSION, Store, Submission
from phistar.solvers.errors import InputError
from tests.service.work import ENDLESS, bandit, is_coverage, problem, solving, unread
from tests.support.server import PHISTAR, environment, running_server, wait_for


def first_version(folder):
    """Writes its store there, and returns the results and the sweep's request and first point."""
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / "jobs.sqlite")) as db:
        db.executescript(Path(__file__).with_name("store_v1.sql").read_text("utf-8"))
        query = (
            "SELECT job, data FROM documents WHERE name != 'plan' UNION SELECT 0, data FROM pieces"
        )
        return {job: json.loads(data) for job, data in db.execute(query)}


def test_a_store_of_the_first_version_opens_whole(tmp_path):
    stored = first_version(tmp_path)
    with running_server(data_dir=tmp_path) as server, phistar.Client(server.url) as client:
        for job in ("analysis", "simulation", "sweep"):
            assert server.job(job)["result"] == stored[job]
            assert str(client.wait(job))
            for route in ("table?format=latex", "figure?format=svg"):
                assert server.http.post(f"/v1/{route}", json=stored[job]).status_code == 200
        mdp = stored["half-done"]["sweep"]["request"]["mdp"]
        assert client.verify(mdp, stored["analysis"])
        assert "coverage" in server.http.get("/v1/jobs/sweep/result?format=csv").text
        assert is_coverage(server.finished("queued")["result"], 3)
        points = server.finished("half-done")["result"]["points"]
    assert [point["result"]["version"] for point in points] == [phistar.__version__] * 2


@pytest.mark.parametrize("wrap", ['{"result": %s, "error": null}', "%s"])
def test_a_resumed_job_keeps_only_the_pieces_of_this_version(tmp_path, wrap):
    versions = ["0.1.0", phistar.__version__, "99.0.0"]
    pieces = {n: (wrap % json.dumps({"version": v})).encode() for n, v in enumerate(versions)}
    with closing(Store(tmp_path / "jobs.sqlite")) as store:
        job = store.add(Submission("", None, ""), "sweep", b"", b"", 1)
        store.add_pieces(job, pieces | {3: b'{"result": null, "error": {}}'})
        assert list(store.work(job)[2]) == [0, 1, 2, 3]  # as cancelling it would find them
        store.start(job)
        assert bytes(store.pieces(job, {})) == b"1 %s\n" % pieces[1]


def test_a_reader_of_the_store_is_waited_for_and_loses_no_job(tmp_path):
    with running_server(data_dir=tmp_path) as server:
        running = server.submit({"simulate": ENDLESS})
        solving(server, running)
        with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM jobs").fetchall()
            refused = server.http.post("/v1/jobs", json={"analyze": bandit(4)})
            assert "backup" in problem(refused, 503)["detail"]
            assert refused.headers["retry-after"]
            with unread(server, "POST", f"/v1/jobs/{running}/cancel"):
                wait_for(lambda: "backup" in server.log)
        assert server.finished(running)["result"]["algorithm"] == "rf_ucrl"
        assert is_coverage(server.finished(server.submit({"analyze": bandit(4)}))["result"], 4)


def test_the_command_resumes_a_sweep_of_the_first_version(tmp_path):
    stored = first_version(tmp_path / "sweep-de33269e3984340d")
    ended = subprocess.run(
        [PHISTAR, "sweep", "-", "--json"],
        input=json.dumps(stored["half-done"]).encode(),
        env=environment(data_dir=tmp_path),
        stdout=subprocess.PIPE,
    )
    points = json.loads(ended.stdout)["points"]
    assert [point["result"]["version"] for point in points] == [phistar.__version__] * 2
    assert not list(tmp_path.iterdir())


def test_a_store_needs_no_shared_memory_which_nfs_lacks(tmp_path):
    first_version(tmp_path)
    with closing(Store(tmp_path / "jobs.sqlite")) as store:
        store.delete("queued")
        assert not [*tmp_path.glob("*-wal"), *tmp_path.glob("*-shm")]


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


def test_a_disk_that_takes_no_write_is_a_clear_error_and_loses_nothing():
    with running_server() as server:
        earlier = server.submit({"analyze": bandit(3)})
        server.finished(earlier)
        running = server.submit({"simulate": ENDLESS})
        solving(server, running)
        process = psutil.Process(server.process.pid)
        usual = process.rlimit(resource.RLIMIT_FSIZE)
        process.rlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
        refused = server.http.post("/v1/jobs", json={"analyze": bandit(4)})
        assert "disk is full" in problem(refused, 507)["detail"]
        assert is_coverage(server.job(earlier)["result"], 3)
        assert is_coverage(server.http.post("/v1/analyze", json=bandit(5)).json(), 5)
        with unread(server, "POST", f"/v1/jobs/{running}/cancel"):
            wait_for(lambda: server.job(running)["progress"]["phase"] == "waiting_for_disk_space")
        process.rlimit(resource.RLIMIT_FSIZE, usual)
        assert server.finished(running)["result"]["algorithm"] == "rf_ucrl"
        assert is_coverage(server.finished(server.submit({"analyze": bandit(6)}))["result"], 6)


@pytest.fixture
def small_disk(tmp_path):
    mounting = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", tmp_path])
    if mounting.returncode:
        pytest.skip("Mounting a small file system needs root.")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(disk):
    with suppress(OSError), (disk / "someone else's").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(2**20))
    assert os.statvfs(disk).f_bavail == 0


def add_finished(store, size, lifetime=1e6):
    job = store.add(Submission("", None, ""), "analyze", b"", b"", 10)
    store.finish(job, "succeeded", b"1" * size, None, lifetime)
    return job


def test_a_store_that_has_filled_its_disk_opens_and_its_jobs_expire(small_disk):
    path = small_disk / "jobs.sqlite"
    with closing(Store(path)) as store:
        kept = add_finished(store, 10)
        with pytest.raises(Problem, match="disk is full"):
            while True:
                add_finished(store, 7_000_000)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA journal_mode = PERSIST")
        db.execute("UPDATE jobs SET expires_at = 1 WHERE id != ?", (kept,))
    fill(small_disk)
    with closing(Store(path)) as store:
        store.expire()
        while store.shrink():
            fill(small_disk)
        assert store.counts() == {"succeeded": 1}
        assert store.result(kept) == b"1" * 10
    assert path.stat().st_size < 100_000


def test_on_a_full_disk_jobs_are_served_and_deleted_whatever_their_state(small_disk):
    with closing(Store(small_disk / "jobs.sqlite")) as store:
        first, last = add_finished(store, 15_000_000), add_finished(store, 15_000_000)
    with running_server(data_dir=small_disk) as server:
        running = server.submit({"simulate": ENDLESS})
        solving(server, running)
        fill(small_disk)
        large = json.dumps({"analyze": bandit(3)}) + " " * 5_000_000
        problem(server.http.post("/v1/jobs", content=large), 507)
        assert server.http.get(f"/v1/jobs/{last}/result").content == b"1" * 15_000_000
        for job in (running, first):
            fill(small_disk)
            assert server.http.delete(f"/v1/jobs/{job}").status_code == 204
        assert os.statvfs(small_disk).f_bavail * os.statvfs(small_disk).f_frsize > 14_000_000
        assert is_coverage(server.finished(server.submit(None, content=large))["result"], 3)
        assert server.http.get(f"/v1/jobs/{last}/result").content == b"1" * 15_000_000
