"""The machines that a server is put on: batch nodes, containers and proxies."""

import os
import re
import shutil
import subprocess
import sys
from urllib.parse import urljoin

import pytest

from phistar.app.server.settings import read_settings
from tests.service.work import bandit, is_coverage, problem
from tests.support.server import running_server

PREFIX = "/user/ada@lab/proxy/8000"


def test_the_temporary_directory_may_have_a_long_name_and_may_go(tmp_path):
    temporary = tmp_path / ("slurm" * 30)
    temporary.mkdir()
    with running_server(env={"TMPDIR": str(temporary)}) as server:
        shutil.rmtree(temporary)
        assert is_coverage(server.finished(server.submit({"analyze": bandit(3)}))["result"], 3)


def test_the_variables_of_a_kubernetes_service_are_no_settings(monkeypatch):
    for name in ("PORT", "PORT_8000_TCP"):
        monkeypatch.setenv(f"PHISTAR_{name}", "tcp://127.0.0.1:80")
    monkeypatch.setenv("PHISTAR_SERVICE_PORT", "80")
    assert read_settings().port == 8000
    assert read_settings(port=9000).port == 9000


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux can pin a process")
def test_workers_keep_to_the_cores_that_the_process_is_given():
    script = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from phistar.app.server.settings import read_settings; print(read_settings().job_workers)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=120) == b"1\n"


def test_pages_and_redirects_stay_behind_a_proxy_that_says_nothing(server):
    def behind(page, link):
        address = urljoin(f"https://hub.example{PREFIX}{page}", link)
        assert address.startswith(f"https://hub.example{PREFIX}/")
        return address.partition(PREFIX)[2]

    for page in ("/docs", "/"):
        links = re.findall(r"""(?:src=|href=|\burl: )["']([^"'#]+)""", server.http.get(page).text)
        assert len(links) >= 3
        assert all(server.http.get(behind(page, link)).status_code == 200 for link in links)
    (api,) = server.http.get("/openapi.json?relative=true").json()["servers"]
    assert behind("/openapi.json", api["url"]) == "/"
    for path in ("/docs/", "/v1/jobs/x/?wait=1"):
        assert behind(path, server.http.get(path).headers["location"]) == re.sub(
            r"/(\?|$)", r"\1", path
        )


@pytest.mark.parametrize(
    ("said", "prefix"), [(f"{PREFIX}/", PREFIX), ("//elsewhere.example", ""), ("/\\x", "")]
)
def test_a_proxy_may_name_its_prefix(server, said, prefix):
    headers = {"x-forwarded-prefix": said}
    job = server.http.post("/v1/jobs", json={"analyze": bandit(2)}, headers=headers)
    assert job.headers["location"] == f"{prefix}/v1/jobs/{job.json()['id']}"
    description = server.http.get("/openapi.json", headers=headers).json()
    assert description.get("servers") == ([{"url": prefix}] if prefix else None)


def test_a_root_path_is_served_stripped_or_not_and_needs_the_key_either_way():
    key = {"authorization": "Bearer key"}
    with running_server(root_path="services/phistar/", api_keys="key") as server:
        for start in ("", "/services/phistar"):
            problem(server.http.get(f"{start}/v1/catalog"), 401)
            job = server.http.post(f"{start}/v1/jobs", json={"analyze": bandit(2)}, headers=key)
            assert job.headers["location"].startswith("/services/phistar/v1/jobs/")
            assert server.http.get(job.headers["location"], headers=key).status_code == 200
            assert server.http.get(f"{start}/static-offline-docs/favicon.png").status_code == 200
        assert server.http.get("/services/phistar").headers["location"] == "/services/phistar/"
