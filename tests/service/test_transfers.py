"""Large answers, and callers who are slow to send or to read."""

import http.client
import json
import pickle
import re
import select
import socket
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from phistar.app.server.jobs.store import Store, Submission
from phistar.app.server.workers.spool import Spool
from tests.service.work import ENDLESS, bandit, is_coverage, unread
from tests.support.server import PATIENCE, running_server, wait_for

# Two arrays of 2,000,000 long numbers make an answer of about 75 MB.
VAST = {
    "mdp": {"horizon": 2000, "transitions": [[[1]] * 1000], "rewards": [[1 / 7] * 999 + [1]]},
    "quantities": ["optimal_value"],
    "target": 1 / 3,
    "include": ["targets", "gaps"],
    "time_limit": PATIENCE,
}


def peak_mb(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def test_large_answers_pass_through_a_server_that_stays_small():
    with running_server(request_workers=1) as server, ExitStack() as idlers:
        server.finished(server.submit({"analyze": bandit(2)}))
        before = peak_mb(server)
        job = server.submit({"analyze": VAST})
        direct = idlers.enter_context(unread(server, "POST", "/v1/analyze", VAST))
        wait_for(lambda: 'phistar_jobs{state="succeeded"} 2' in server.http.get("/metrics").text)
        for _ in range(4):
            idlers.enter_context(unread(server, "GET", f"/v1/jobs/{job}")).getresponse()
        answer = direct.getresponse()
        assert is_coverage(server.http.post("/v1/analyze", json=bandit(2)).json(), 2)
        stored = server.http.get(f"/v1/jobs/{job}/result").content
        assert len(stored) > 70e6
        assert answer.read().partition(b'"seconds"')[0] == stored.partition(b'"seconds"')[0]
        assert stored in server.http.get(f"/v1/jobs/{job}").content

        small = VAST | {"mdp": VAST["mdp"] | {"horizon": 50}}
        job = server.submit({"sweep": {"request": small, "grid": {"sigma": list(range(1, 41))}}})
        wait_for(lambda: 'phistar_jobs{state="succeeded"} 3' in server.http.get("/metrics").text)
        assert len(server.http.get(f"/v1/jobs/{job}/result").content) > 70e6
        assert len(server.http.get(f"/v1/jobs/{job}/result?format=csv").text.splitlines()) == 41
        assert peak_mb(server) < before + 40


def test_a_spool_keeps_in_memory_what_it_cannot_write(tmp_path):
    parts = [b"a" * 700_000, b"b", b"c" * 10]
    for folder in (tmp_path, tmp_path / "gone"):
        spool = Spool(folder, parts)
        assert (len(spool), bytes(spool)) == (700_011, b"".join(parts))
        assert bytes(pickle.loads(pickle.dumps(spool))) == b"".join(parts)
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    folder = tmp_path_factory.mktemp("impatient")
    with closing(Store(folder / "jobs.sqlite")) as store:
        job = store.add(Submission("", None, ""), "analyze", b"", b"", 1)
        store.finish(job, "succeeded", b" " * 50_000_000, None, 1e6)
    with running_server(ready=False, data_dir=folder, transfer_seconds=2) as server:
        server.large = f"/v1/jobs/{job}/result"
        yield server


@pytest.mark.parametrize(
    "beginning",
    [
        b"GET /healthz HTTP/1.1\r\nX-Unfinished: a",
        b"POST /v1/nothing HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n",  # refused, but going on
    ],
)
def test_an_unfinished_request_is_dropped(impatient, beginning):
    port = int(impatient.url.rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(beginning)
        with pytest.raises(ConnectionError):
            wait_for(lambda: not connection.send(b" "))


def test_endless_headers_are_not_kept(server):
    with suppress(httpx.TransportError):  # the refusal may not wait for the rest
        assert server.http.get("/healthz", headers={"x-long": "a" * 2_000_000}).status_code == 400


def test_a_post_that_offers_http_2_keeps_its_body(server):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAQA"}
    for content in (json.dumps(bandit(3)), iter([json.dumps(bandit(3)).encode(), b" " * 200_000])):
        assert is_coverage(
            server.http.post("/v1/analyze", content=content, headers=offer).json(), 3
        )
    assert "upgrade" not in server.log


def test_a_solve_may_take_longer_than_a_transfer(impatient):
    answer = impatient.http.post("/v1/simulate", json=ENDLESS | {"time_limit": 3})
    assert answer.json()["seconds"] > 2


def test_a_dripping_upload_is_refused(impatient):
    with unread(impatient, "POST", "/v1/analyze", b"{", length=10**6) as upload:
        wait_for(lambda: upload.sock.send(b" ") and select.select([upload.sock], [], [], 0.1)[0])
        assert upload.getresponse().status == 408


def test_an_answer_that_nobody_reads_is_dropped(impatient):
    def is_connected(port):
        connections = psutil.Process(impatient.process.pid).net_connections()
        return any(c.raddr and c.raddr.port == port for c in connections)

    with unread(impatient, "GET", impatient.large) as idler:
        answer, port = idler.getresponse(), idler.sock.getsockname()[1]
        wait_for(lambda: not is_connected(port))
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            answer.read()


def test_stalled_uploads_give_way_to_a_large_request(server):
    nearly_all = b" " * 19_990_000
    with ExitStack() as stack:
        stalled = [
            stack.enter_context(unread(server, "POST", "/v1/analyze", nearly_all, 20_000_000))
            for _ in range(4)
        ]
        body = json.dumps(bandit(3)).encode() + nearly_all

        def one_gave_way():
            assert is_coverage(server.http.post("/v1/analyze", content=body).json(), 3)
            return select.select([upload.sock for upload in stalled], [], [], 0.1)[0]

        (refused,) = wait_for(one_gave_way)
        assert refused.recv(100).startswith(b"HTTP/1.1 429")
