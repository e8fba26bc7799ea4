"""Each route's answer, and how bodies are read."""

import gzip
import json
import re
from pathlib import Path

import pytest

import phistar
from phistar.solvers.measures.registry import QUANTITIES
from tests.service.work import bandit, is_coverage, problem, without_timing

CASES = Path(__file__).parents[1] / "cases"
BODY = json.dumps(bandit(3)).encode()


def test_the_answer_is_the_librarys(server):
    transitions, rewards = [[[1, 0], [0.5, 0.5]], [[0, 1], [0.2, 0.8]]], [[0, 0], [1, 0.3]]
    mdp = {"transitions": transitions, "rewards": rewards, "horizon": 4}
    answer = server.http.post("/v1/analyze", json={"mdp": mdp, "epsilon": 0.05}).json()
    here = phistar.analyze(phistar.MDP.from_arrays(**mdp), epsilon=0.05)
    assert without_timing(answer) == without_timing(here.to_dict())


def test_frozen_lake(server):
    import gymnasium

    lake = gymnasium.make("FrozenLake-v1", map_name="8x8").unwrapped
    mdp = {"gymnasium": lake.P, "initial": lake.initial_state_distrib.tolist(), "horizon": 100}
    request = {"mdp": mdp, "quantities": ["coverage", "concentrability"]}
    found = server.http.post("/v1/analyze", content=json.dumps(request, default=int)).json()
    assert found["quantities"]["coverage"]["value"] == pytest.approx(265_720, rel=2e-6)
    assert found["quantities"]["concentrability"]["value"] == pytest.approx(193.9929, rel=2e-6)


def test_refused_cases_are_problems(server):
    cases = [case for case in json.loads((CASES / "inputs.json").read_text()) if "refused" in case]
    assert cases
    for case in cases:
        body = case["body"] if "body" in case else json.dumps(case["request"])
        for route in ("/v1/analyze", "/v1/validate"):
            response = server.http.post(route, content=body)
            assert response.status_code in (413, 422), case["name"]
            detail = problem(response, response.status_code)["detail"].lower()
            assert all(word.lower() in detail for word in case["refused"]), (case["name"], detail)


def test_validate_describes_the_mdp(server):
    answer = server.http.post("/v1/validate", json=bandit(5)).json()
    assert answer["mdp"]["live_triples"] == 5
    assert "quantities" not in answer


def test_quantities_lists_what_analyze_computes(server):
    listed = server.http.get("/v1/quantities").json()
    answer = server.http.post("/v1/analyze", json={"mdp": bandit(2)["mdp"]}).json()
    assert [entry["name"] for entry in listed] == list(QUANTITIES)
    assert answer["quantities"].keys() <= QUANTITIES.keys()
    assert all(entry["formula"] and entry["source"] for entry in listed)


def test_every_catalogue_entry_is_valid_with_its_defaults(server):
    entries = server.http.get("/v1/catalog").json()
    assert len(entries) >= 12
    for entry in entries:
        mdp = {"catalog": entry["name"], "parameters": entry["parameters"]}
        answer = server.http.post("/v1/validate", json={"mdp": mdp}).json()
        assert answer["mdp"]["horizon"] == entry["horizon"]


@pytest.mark.parametrize(
    "content_type",
    [None, "application/x-www-form-urlencoded", "text/plain", "multipart/form-data; boundary=x"],
)
def test_any_content_type(server, content_type):
    headers = {"content-type": content_type} if content_type else {}
    assert is_coverage(server.http.post("/v1/analyze", content=BODY, headers=headers).json(), 3)


def test_byte_order_mark_in_chunks(server):
    chunks = iter([b"\xef\xbb", b"\xbf" + BODY[:9], BODY[9:]])
    assert is_coverage(server.http.post("/v1/analyze", content=chunks).json(), 3)


def post_packed(server, content, encoding="gzip"):
    return server.http.post("/v1/analyze", content=content, headers={"content-encoding": encoding})


def test_gzip_body(server):
    two_members = gzip.compress(BODY[:9]) + gzip.compress(BODY[9:] + b" " * 3_000_000)
    assert is_coverage(post_packed(server, two_members).json(), 3)


def test_bad_encodings(server):
    assert "gzip" in problem(post_packed(server, BODY), 400)["detail"]
    problem(post_packed(server, gzip.compress(BODY)[:-9]), 400)
    problem(post_packed(server, BODY, "br"), 415)


def test_the_limit_on_size_holds_however_the_body_comes(server):
    large = b" " * 20_000_001
    for response in (
        server.http.post("/v1/analyze", content=large),
        server.http.post("/v1/analyze", content=iter([large])),
        post_packed(server, gzip.compress(large, 1) * 200),
    ):
        assert "20 MB" in problem(response, 413)["detail"]


@pytest.mark.parametrize("route", ["/v1/analyze", "/v1/validate", "/v1/simulate", "/v1/jobs"])
@pytest.mark.parametrize(
    "body",
    [b"", b"null", b"[" * 100_000, b"\xff\xfe{\x00}\x00", b'{"\\ud800": 1}', b'{"mdp": NaN}',
     b'{"' + b"x" * 100_000 + b'": 1}'],
    ids=["empty", "null", "deep", "utf-16", "surrogate", "nan", "long name"],
)  # fmt: skip
def test_malformed_bodies(server, route, body):
    response = server.http.post(route, content=body)
    problem(response, 413 if body.startswith(b"[") else 422)


def test_only_large_answers_are_compressed(server):
    large = {"mdp": {"catalog": "frozen_lake", "horizon": 200}, "quantities": ["coverage"]}
    packed = server.http.post("/v1/analyze", json=large)
    plain = server.http.post("/v1/analyze", json=large, headers={"accept-encoding": "identity"})
    assert packed.headers["content-encoding"] == "gzip"
    assert "content-encoding" not in plain.headers
    for asked, given in {
        "br, gzip;q=0": None,
        "gzip; q=0.0, br": None,
        "gzip;q=0.5": "gzip",
    }.items():
        response = server.http.get("/openapi.json", headers={"accept-encoding": asked})
        assert response.headers.get("content-encoding") == given
    assert without_timing(packed.json()) == without_timing(plain.json())
    assert "content-encoding" not in server.http.post("/v1/analyze", content=BODY).headers


def test_routing_errors_are_problems(server):
    problem(server.http.get("/v1/nothing"), 404)
    wrong_method = server.http.get("/v1/analyze")
    problem(wrong_method, 405)
    assert wrong_method.headers["allow"] == "POST"
    assert server.http.put("/v1/jobs/x").headers["allow"] == "GET, DELETE"
    assert "wait" in problem(server.http.get("/v1/jobs/x?wait=nan"), 422)["detail"]


def test_docs_need_no_other_host(server):
    page = server.http.get("/docs").text
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert links
    assert "://" not in page
    assert all(server.http.get(link).status_code == 200 for link in [*links, "/openapi.json", "/"])


def test_request_ids(server):
    given = server.http.get("/v1/catalog", headers={"x-request-id": "lab-42"})
    assert given.headers["x-request-id"] == "lab-42"
    odd = server.http.get("/v1/nothing", headers={"x-request-id": "a b %s"})
    assert re.fullmatch("[0-9a-f]{16}", odd.headers["x-request-id"])
    server.http.get("/healthz")
    assert "id=lab-42" in server.log


def test_metrics_count_requests_by_route(server):
    def count():
        line = r'phistar_requests_total\{route="GET /v1/jobs/\{id\}",status="404"\} (\S+)'
        return float(re.search(line, server.http.get("/metrics").text)[1])

    server.http.get("/v1/jobs/one")
    before = count()
    server.http.get("/v1/jobs/another")
    assert count() == before + 1
