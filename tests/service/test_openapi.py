"""The published description is current, and the server keeps to it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import running_server

SPEC = Path(__file__).parents[2] / "openapi" / "openapi.json"
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)


def test_the_file_is_current(server):
    renew = "python openapi/renew.py"
    assert json.loads(SPEC.read_text()) == server.http.get("/openapi.json").json(), f"Run {renew}"


@pytest.mark.parametrize(
    ("path", "model"),
    [("analyze", "AnalyzeRequest"), ("simulate", "SimulateRequest"), ("jobs", "JobRequest")],
)
def test_the_examples_work_and_their_answers_fit_the_schema(server, path, model):
    import schemathesis

    operations = schemathesis.openapi.from_path(SPEC)
    for example in json.loads(SPEC.read_text())["components"]["schemas"][model]["examples"]:
        response = server.http.post(f"/v1/{path}", json=example)
        assert response.is_success, response.text
        operations[f"/v1/{path}"]["POST"].validate_response(response)
        if path == "jobs":
            server.finished(response.json()["id"])
            response = server.http.get(response.headers["location"])
            assert response.json()["state"] == "succeeded"
            operations["/v1/jobs/{id}"]["GET"].validate_response(response)


def test_schemathesis_finds_no_fault_and_no_answer_outside_the_schema(tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", SPEC, "--checks", CHECKS]
    command += ["--seed", "1", "--max-examples", "25", "--suppress-health-check", "all"]
    with running_server(max_time_limit=1) as server:
        ended = subprocess.run(
            [*command, "--url", server.url],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=900,
        )
    assert ended.returncode == 0, ended.stdout[-8000:]
