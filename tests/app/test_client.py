"""The client against a real server, and against a relay that loses or refuses answers."""

import json
import re
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import gymnasium
import httpx
import numpy as np
import pytest

import phistar
from phistar import MDP, Client, InputError
from phistar.app.cli import main
from phistar.app.errors import ServerError
from phistar.app.library.verification import verify
from phistar.solvers.errors import LimitError
from tests.support.random_mdps import random_mdp
from tests.support.requests import EXAMPLES, TWO_STATES
from tests.support.server import running_server, wait_for

KEY = "a-key-for-these-tests"


@pytest.fixture(scope="module")
def server():
    with running_server(api_keys=KEY) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.url, KEY) as connected:
        yield connected


def timeless(result):
    return result.to_dict() | {"seconds": 0}


@pytest.mark.parametrize("seed", range(10))
def test_the_server_gives_the_librarys_answer_to_the_last_bit(client, seed):
    dense = random_mdp(seed, smallest=1e-20)
    rng = np.random.default_rng(seed)
    if seed % 2:
        dense.terminal[-1] = True
        dense.initial = 0.7 * dense.initial + 0.3 * dense.terminal
    mdp = MDP.from_arrays(**dense.arguments(), states=list("abcd"))
    options = {
        "target": rng.random(dense.shape[1:], np.float32),
        "epsilon": np.float32(0.1),
        "include": ("certificates",),
        "time_limit": 100 if seed % 3 else 60,  # as a job, or as one call
    }
    remote = client.analyze(mdp, **options)
    assert timeless(remote) == timeless(phistar.analyze(mdp, **options))
    assert remote.exploration_policy.shape == dense.shape


def test_environments_arrays_and_dicts(client):
    def coverage(mdp, **options):
        return client.analyze(mdp, quantities=["coverage"], **options)["coverage"].value

    assert coverage(gymnasium.make("FrozenLake-v1"), horizon=20) == pytest.approx(418)
    assert coverage(gymnasium.make("Taxi-v4"), horizon=2) > 0  # large enough to be compressed
    assert coverage(np.array(TWO_STATES["transitions"]), horizon=3) == pytest.approx(5)
    assert coverage(EXAMPLES / "two_states.json") == pytest.approx(4.8)
    assert coverage(TWO_STATES, target=2) == pytest.approx(10)
    assert client.validate({"catalog": "river_swim"}, horizon=7).mdp.horizon == 7


def test_simulate_and_sweep(client):
    mdp = MDP.from_fields(**TWO_STATES)
    remote = client.simulate(mdp, "covgame", runs=3, seed=5)
    assert remote.runs == phistar.simulate(mdp, algorithm="covgame", runs=3, seed=5).runs
    grid = {"mdp.horizon": range(2, 4), "target": np.array([1.0, 3.0])}
    sweep = client.sweep(mdp, grid, quantities=["coverage"])
    assert [point.result["coverage"].value for point in sweep.points] == pytest.approx(
        [4, 12, 5, 15]
    )


@pytest.mark.parametrize("fields", [{}, {"horizon": 5, "initial": 2, "discount": 0.9}])
def test_a_catalogue_entry_travels_by_its_name(client, fields):
    mdp = MDP.from_catalog("river_swim", {"states": 4}, **fields)
    local = phistar.analyze(mdp, quantities="coverage", include="certificates")
    assert client.verify(mdp, local).passed
    assert client.analyze(mdp, quantities="coverage").mdp == local.mdp


def test_verify(client):
    mdp = MDP.from_fields(**TWO_STATES)
    options = {"epsilon": 0.05, "target": np.array([[1.0, 2], [3, 4]]), "quantities": ["coverage"]}
    result = client.analyze(mdp, include=["certificates"], **options)
    assert client.verify(mdp, result) == verify(mdp, result)
    assert "coverage" in client.verify(TWO_STATES, result.to_json(), **options).subjects("proved")
    assert not client.verify(mdp, result, **options | {"epsilon": 0.1})
    forged = result.to_dict()
    forged["quantities"]["coverage"] |= dict.fromkeys(["value", "lower", "upper"], 1)
    assert "coverage" in client.verify(mdp, forged).subjects("FAILED")
    with pytest.raises(InputError, match="mdp"):
        client.verify(mdp, {})


def test_named_mdps_are_swept(client):
    named = {"two": MDP.from_fields(**TWO_STATES), "one": {"horizon": 1, "transitions": [[[1]]]}}
    rows = client.sweep(named, quantities=["coverage"]).rows()
    assert {row["mdp"]: row["coverage"] for row in rows} == pytest.approx({"two": 5, "one": 1})


def test_jobs(client):
    job = client.submit(TWO_STATES, idempotency_key="once")
    assert client.submit(TWO_STATES, idempotency_key="once").id == job.id
    assert client.wait(job.id)["coverage"].value == pytest.approx(5)
    client.delete(job)
    with pytest.raises(ServerError) as gone:
        client.job(job)
    assert gone.value.status == 404

    endless = client.submit(
        {"catalog": "river_swim"}, algorithm="rf_ucrl", epsilon=1e-6, max_episodes=10**12
    )
    wait_for(lambda: client.job(endless).state == "running")
    assert client.cancel(endless).state == "cancelled"
    with pytest.raises(ServerError, match="cancelled"):
        client.wait(endless)


def test_errors_carry_the_servers_message(server, client):
    with pytest.raises(InputError, match=r"target has shape \[2\]"):
        client.analyze(MDP.from_fields(**TWO_STATES), target=[1, 1])
    with pytest.raises(LimitError, match="horizon"):
        client.analyze(TWO_STATES, horizon=10**9)
    with Client(server.url, "wrong") as stranger, pytest.raises(ServerError, match="Bearer"):
        stranger.analyze(TWO_STATES)


def test_the_command_line_uses_it(server, monkeypatch, capsys):
    words = ["analyze", str(EXAMPLES / "two_states.json"), "--json", "--server", server.url]
    monkeypatch.delenv("PHISTAR_API_KEY", raising=False)
    assert main(words) == 1
    monkeypatch.setenv("PHISTAR_API_KEY", KEY)
    assert main(words) == 0
    found = json.loads(capsys.readouterr().out)["quantities"]
    assert found["coverage"]["value"] == pytest.approx(4.8)


def test_the_manuals_examples_run(server, monkeypatch):
    monkeypatch.setenv("PHISTAR_API_KEY", KEY)
    manual = (EXAMPLES.parent / "docs" / "library.md").read_text(encoding="utf-8")
    names = {}
    for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(code.replace("http://127.0.0.1:8000", server.url), names)
    assert names["result"]["moca"].status == "optimal"


@contextmanager
def relay(server, faults):
    """Passes calls on, but meets each of the first with a fault: a status, or a lost answer."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = faults.pop(0) if faults else None
            if isinstance(fault, int):
                response = httpx.Response(fault, text="<html>")
            else:
                headers = dict(self.headers)
                response = server.http.request(
                    self.command, self.path, content=body, headers=headers
                )
                answers.append(response.json())
            if fault != "lost":
                self.send_response(response.status_code)
                self.end_headers()
                self.wfile.write(response.content)

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{http.server_port}", answers
        finally:
            http.shutdown()


def test_a_retry_makes_no_second_job(server):
    with relay(server, [429, "lost", 503]) as (url, answers), Client(url, KEY) as client:
        assert client.analyze(TWO_STATES, time_limit=100)["coverage"].value == pytest.approx(5)
    assert len(answers) >= 3
    assert len({answer["id"] for answer in answers}) == 1


@pytest.mark.parametrize(("status", "words"), [(429, "429"), (500, "500"), (200, "not phistar's")])
def test_patience_ends(server, status, words):
    with (
        relay(server, [status] * 100) as (url, _),
        Client(url, KEY, patience=0.3) as client,
        pytest.raises(ServerError, match=words),
    ):
        client.analyze(TWO_STATES)


def test_no_server_is_a_clear_error_without_the_password():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}"
        with Client(url, patience=0) as client, pytest.raises(ServerError) as error:
            client.analyze(TWO_STATES)
    assert "No answer from http://127.0.0.1" in str(error.value)
