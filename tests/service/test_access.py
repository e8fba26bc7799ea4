"""API keys, and a keyless server's defence against web pages."""

import stat

import pytest
from starlette.datastructures import Headers

from phistar.app.schema.problem import Problem
from phistar.app.server.http.access import Access
from phistar.app.server.settings import ServerSettings
from tests.service.work import bandit, is_coverage, problem
from tests.support.server import running_server

KEYS = "first-lab-key", "second-lab-key"
FIRST, SECOND = ({"authorization": f"Bearer {key}"} for key in KEYS)


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("keyed") / "state"


@pytest.fixture(scope="module")
def keyed(data_dir):
    with running_server(api_keys=", ".join(KEYS), data_dir=data_dir) as server:
        yield server


@pytest.mark.parametrize("credentials", [None, "Bearer", "Bearer wrong", f"Basic {KEYS[0]}"])
def test_v1_needs_a_key(keyed, credentials):
    headers = {"authorization": credentials} if credentials else {}
    for method, path in [("POST", "/v1/analyze"), ("GET", "/v1/catalog"), ("POST", "/v1/figure")]:
        response = keyed.http.request(method, path, headers=headers)
        problem(response, 401)
        assert response.headers["www-authenticate"] == "Bearer"


def test_probes_and_pages_need_none(keyed):
    for path in ("/healthz", "/readyz", "/metrics", "/docs", "/openapi.json", "/"):
        assert keyed.http.get(path).status_code == 200


def test_a_key_sees_only_its_own_jobs(keyed):
    same = {"idempotency-key": "shared"}
    job = keyed.submit({"analyze": bandit(3)}, headers=FIRST | same)
    assert keyed.submit({"analyze": bandit(3)}, headers=SECOND | same) != job
    for method, end in [("GET", ""), ("GET", "/result"), ("POST", "/cancel"), ("DELETE", "")]:
        problem(keyed.http.request(method, f"/v1/jobs/{job}{end}", headers=SECOND), 404)
    problem(keyed.http.get("/v1/jobs", headers=FIRST), 405)
    assert is_coverage(keyed.finished(job, headers=FIRST)["result"], 3)


def test_secrets_stay_out_of_logs_metrics_and_others_reach(keyed, data_dir):
    request = bandit(2)
    request["mdp"]["actions"] = ["confidential-dose", "placebo"]
    job = keyed.submit({"analyze": request}, headers=FIRST)
    keyed.finished(job, headers=FIRST)
    keyed.http.post("/v1/analyze", json=request | {"confidential": 1}, headers=FIRST)
    keyed.http.get(f"/v1/catalog?key={KEYS[1]}")
    public = keyed.http.get("/metrics").text + keyed.log
    assert not any(secret in public for secret in (*KEYS, job, "confidential"))
    assert not any(KEYS[0].encode() in file.read_bytes() for file in data_dir.iterdir())
    for path in (data_dir, *data_dir.glob("*.sqlite*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://elsewhere.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"host": "rebound.example"},
        {"host": "rebound.example", "origin": "http://rebound.example"},
    ],
)
def test_a_keyless_server_refuses_other_sites(server, headers):
    problem(server.http.post("/v1/jobs", json={"analyze": bandit(2)}, headers=headers), 403)


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1:9000", "[::1]:8000", "localhost"])
def test_its_own_page_is_answered_through_any_forwarded_port(server, host):
    headers = {"host": host, "origin": f"http://{host}"}
    assert is_coverage(server.http.post("/v1/analyze", json=bandit(2), headers=headers).json(), 2)


def test_on_a_network_programs_may_use_any_name_and_pages_only_listed_ones():
    access = Access(ServerSettings(host="0.0.0.0", allowed_hosts="lab.example"))

    def call(host, **headers):
        return access.caller("/v1/jobs", Headers({"host": host, **headers}))

    assert call("server:8000") == call("lab.example", origin="https://lab.example")
    with pytest.raises(Problem, match="PHISTAR_ALLOWED_HOSTS"):
        call("rebound.example", origin="http://rebound.example")
