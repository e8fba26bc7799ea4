"""The machines that a server is put on: batch nodes, containers and proxies."""

import re
import shutil
from urllib.parse import urljoin

import pytest

from phistar.app.server.settings import read_settings
from phistar.solvers.numerics import machine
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


@pytest.mark.parametrize(
    ("groups", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, (2,)),
        ("0::/", {"cpu.max": "max 100000"}, ()),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, (1,)),
        (
            "4:memory:/x\n3:cpu,cpuacct:/docker/x",
            {"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"},
            (3,),
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, ()),
    ],
)
def test_cores_keep_to_the_cpu_quota(tmp_path, monkeypatch, groups, files, quotas):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    found = machine.cpu_quotas(tmp_path)
    monkeypatch.setattr(machine, "cpu_quotas", lambda: found)
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda pid: range(64))
    assert (found, machine.cores()) == (quotas, min([64, *quotas]))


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
