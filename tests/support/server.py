"""A real `phistar serve` on 127.0.0.1, with its own port and data directory.

with running_server(api_keys="secret") as server:  # keywords are settings
    server.http.post("/v1/analyze", json=request)
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

PHISTAR = str(Path(sys.executable).with_name("phistar"))
FINISHED = ("succeeded", "failed", "cancelled")
PATIENCE = 300  # seconds: only a hang takes so long, however slow the machine
COMPILING = 3000  # with an empty cache, every kernel is compiled first


def wait_for(condition, seconds=PATIENCE):
    """The first true value of `condition()`."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"still false after {seconds} s"
        time.sleep(0.02 + min(waited / 50, 0.3))  # on a busy machine, asking is in the way
    return value


def environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PHISTAR_")}
    return inherited | {f"PHISTAR_{name.upper()}": str(value) for name, value in settings.items()}


class Server:
    def __init__(self, process, log_file):
        self.process = process
        self._log_file = log_file
        self.url = wait_for(self._announced_url)
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)

    def _announced_url(self):
        assert self.process.poll() is None, self.log
        found = re.search(r"http://127\.0\.0\.1:\d+", self.log)
        return found and found.group()

    @property
    def log(self):
        return self._log_file.read_text()

    def wait_until_ready(self):
        wait_for(lambda: self.http.get("/readyz").status_code == 200, COMPILING)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def workers(self):
        """The template's children."""
        templates = psutil.Process(self.process.pid).children()
        return [worker for template in templates for worker in template.children()]

    def submit(self, job, **options):
        response = self.http.post("/v1/jobs", json=job, **options)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def job(self, job_id, **options):
        response = self.http.get(f"/v1/jobs/{job_id}", **options)
        assert response.status_code == 200, response.text
        return response.json()

    def finished(self, job_id, **options):
        def ended():
            job = self.job(job_id, params={"wait": 60}, **options)
            return job["state"] in FINISHED and job

        return wait_for(ended)


@contextmanager
def running_server(*, ready=True, env=(), **settings):
    with tempfile.TemporaryDirectory() as scratch:
        log_file = Path(scratch, "server.log")
        with log_file.open("w") as log:
            process = subprocess.Popen(
                [PHISTAR, "serve", "--host", "127.0.0.1", "--port", "0"],
                env=environment(**{"data_dir": Path(scratch, "data"), **settings}) | dict(env),
                stdout=log,
                stderr=log,
            )
        try:
            server = Server(process, log_file)
            with server.http:
                if ready:
                    server.wait_until_ready()
                yield server
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()
