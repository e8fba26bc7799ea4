"""The library's calls, made on a server."""

import gzip
import os
import random
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
import numpy as np
import orjson

from phistar.app.core.analysis_inputs import plain_options
from phistar.app.errors import ServerError
from phistar.app.library.sweep_arguments import are_several, read_sweep, with_learners
from phistar.app.render.progress import progress_line
from phistar.app.render.report import open_bracket
from phistar.app.render.results import Analysis, Assessment, Simulation, Sweep
from phistar.app.render.verification_report import Verification
from phistar.app.schema import jobs
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.answer import Answer, Validation
from phistar.app.schema.assess import AssessRequest
from phistar.app.schema.mdp import MDPSpec
from phistar.app.schema.parsing import load_json, validated
from phistar.app.schema.verify import TIME_LIMIT, VerifyRequest
from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.constructors import MDP
from phistar.solvers.inputs.logs.columns import read_columns
from phistar.solvers.inputs.sparse_form import sparse_fields

_Answer = TypeVar("_Answer", bound=Answer)

_LONGEST_CALL = 60.0  # a longer time limit makes a job, which no proxy's timeout can cut
_SLACK = 120  # seconds for a call to wait its turn and to travel
_POLL_SECONDS = 1
_PACK_FROM = 64_000  # bytes
_PASSING = (429, 502, 503, 504)
_FIRST_CONTACT = 2.0  # seconds of trying a server that has never answered: it may be a typo


class Job(jobs.Job):
    result: Analysis | Assessment | Simulation | Sweep | None


class Client:
    """`api_key` defaults to PHISTAR_API_KEY. A busy or restarting server is tried again for
    `patience` seconds, and a retry never makes a second job.

    Calls take as their `mdp` a `phistar.MDP`; a file's path, a Gymnasium environment or an array of
    transitions, with `horizon` and so on among the keywords; or a dict, as a request's `mdp`.
    """

    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        *,
        patience: float = 120.0,
        progress: bool = True,
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError("The server's address must start with http:// or https://.")
        key = (os.environ.get("PHISTAR_API_KEY", "") if api_key is None else api_key).strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("The API key holds a character that no key has.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            self._http = httpx.Client(base_url=url, headers=headers)
        except httpx.InvalidURL as error:
            raise InputError(f"The server's address cannot be read: {error}.") from None
        self._patience, self._progress = patience, progress
        self._has_answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def analyze(self, mdp: Any, **options: Any) -> Analysis:
        """As `phistar.analyze`."""
        request, local = _request(mdp, options)
        result = self._solve(Analysis, "analyze", validated(AnalyzeRequest, request), request)
        if local and result.visits is not None:
            result = result.model_copy(update={"map": local.table.map})
        return result

    def assess(self, log: Any, **options: Any) -> Assessment:
        """As `phistar.assess`. The log is read here, and sent as columns."""
        request = _assessment(log, options)
        return self._solve(Assessment, "assess", validated(AssessRequest, request), request)

    def validate(self, mdp: Any, **options: Any) -> Validation:
        """Raises what `analyze` would, without solving."""
        return self._fetch(Validation, "POST", "/v1/validate", _request(mdp, options)[0])

    def verify(
        self,
        mdp: Any,
        result: Answer | Mapping[str, Any] | bytes,
        *,
        time_limit: float = TIME_LIMIT,
        **options: Any,
    ) -> Verification:
        """As `phistar.verify`, but `options`, if any are given, are all those of the request."""
        request, _ = _request(mdp, options)
        if isinstance(result, Answer):
            result = result.to_json()
        body = {
            "result": load_json(result) if isinstance(result, bytes) else dict(result),
            "time_limit": time_limit,
            **(request if len(request) == 1 else {"request": request}),
        }
        seconds = validated(VerifyRequest, body).time_limit
        with progress_line("Checking on the server", local=False, shown=self._progress):
            return self._fetch(Verification, "POST", "/v1/verify", body, seconds=seconds)

    def simulate(self, mdp: Any, algorithm: str, **options: Any) -> Simulation:
        """As `phistar.simulate`."""
        request, _ = _request(mdp, {"algorithm": algorithm, **options})
        return self._run(Simulation, {"simulate": request})

    def sweep(
        self, mdp: Any, grid: Mapping[str, Iterable[Any]] | None = None, **options: Any
    ) -> Sweep:
        """As `phistar.sweep`."""
        return self._run(Sweep, {"sweep": _sweep(mdp, grid, options)})

    def submit(self, mdp: Any, *, idempotency_key: str | None = None, **options: Any) -> Job:
        """Starts a job and returns at once: a sweep if there is a `grid`, a simulation if there is
        an `algorithm`, and otherwise an analysis. The same key and request give the same job."""
        grid = options.pop("grid", None)
        if grid is not None or are_several(mdp):
            return self._submit({"sweep": _sweep(mdp, grid, options)}, idempotency_key)
        request, _ = _request(mdp, options)
        kind = "simulate" if "algorithm" in options else "analyze"
        return self._submit({kind: request}, idempotency_key)

    def job(self, job: Job | str) -> Job:
        """Its state, progress and result now."""
        return self._fetch(Job, "GET", _path(job))

    def wait(self, job: Job | str) -> Analysis | Assessment | Simulation | Sweep:
        """Its result. If it failed or was cancelled, this raises; `job` has what it reached."""
        path = f"{_path(job)}?wait={_POLL_SECONDS}"
        with progress_line("Queued", local=False, shown=self._progress) as update:
            while (now := self._fetch(Job, "GET", path)).state in ("queued", "running"):
                if progress := now.progress:
                    text = open_bracket(progress.quantities) or progress.phase.replace("_", " ")
                    update(text, progress.done, progress.total or None)
        if now.state == "succeeded" and now.result:
            return now.result
        if now.error:
            raise _error(now.error.status, f"{now.error.detail} (Job {now.id}.)", now.error.type)
        raise ServerError(f"Job {now.id} was {now.state}.")

    def cancel(self, job: Job | str) -> Job:
        """Stops the work. The job keeps what it had."""
        return self._fetch(Job, "POST", f"{_path(job)}/cancel")

    def delete(self, job: Job | str) -> None:
        """Removes the job, unless it is gone already."""
        try:
            self._send("DELETE", _path(job))
        except ServerError as error:
            if error.status != httpx.codes.NOT_FOUND:
                raise

    def _submit(self, job: dict[str, Any], key: str | None = None) -> Job:
        return self._fetch(Job, "POST", "/v1/jobs", job, key or uuid.uuid4().hex)

    def _solve(
        self, kind: type[_Answer], route: str, read: AnalyzeRequest | AssessRequest, request: Any
    ) -> _Answer:
        if read.time_limit > _LONGEST_CALL:
            return self._run(kind, {route: request})
        with progress_line("Solving on the server", local=False, shown=self._progress):
            return self._fetch(kind, "POST", f"/v1/{route}", request)

    def _run(self, kind: type[_Answer], request: dict[str, Any]) -> _Answer:
        job = self._submit(request)
        try:
            result = self.wait(job)
        except KeyboardInterrupt:
            # The caller never saw its id, so nobody else could stop it.
            with suppress(httpx.HTTPError):
                self._http.post(f"{_path(job)}/cancel", timeout=5)
            raise
        assert isinstance(result, kind)
        return result

    def _fetch(self, kind: type[_Answer], *call: Any, **options: Any) -> _Answer:
        response = self._send(*call, **options)
        try:
            return kind.model_validate(orjson.loads(response.content))
        except ValueError:
            message = f"The answer from {self._address} is not phistar's. Check the address."
            raise ServerError(message, response.status_code) from None

    def _send(
        self,
        method: str,
        path: str,
        body: Any = None,
        key: str | None = None,
        seconds: float = _LONGEST_CALL,
    ) -> httpx.Response:
        """Every call may be repeated: solves change nothing, and submissions carry a key."""
        content, headers = None, {"Idempotency-Key": key} if key else {}
        if body is not None:
            content = _encode(body)
            headers["Content-Type"] = "application/json"
            if len(content) >= _PACK_FROM:
                content, headers["Content-Encoding"] = gzip.compress(content, 1), "gzip"
        timeout = httpx.Timeout(min(seconds, 1e6) + _SLACK, connect=10)
        failing_since, pause = None, 0.1
        while True:
            try:
                response = self._http.request(
                    method, path, content=content, headers=headers, timeout=timeout
                )
            except httpx.RequestError as fault:
                error: Exception = ServerError(f"No answer from {self._address}: {fault!r}")
            else:
                self._has_answered = True
                if response.is_success:
                    return response
                problem = _problem(response)
                error = _error(response.status_code, problem["detail"], problem["type"])
                # What crashed a worker once would crash it again.
                if response.status_code not in _PASSING or problem["type"].endswith(":crashed"):
                    raise error
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = max(pause, int(asked))
            failing_since = failing_since or time.monotonic()
            patience = self._patience if self._has_answered else min(self._patience, _FIRST_CONTACT)
            if time.monotonic() + pause > failing_since + patience:
                raise error
            time.sleep(pause * random.SystemRandom().uniform(1, 1.5))  # callers fall out of step
            pause = min(2 * pause, 5)

    @property
    def _address(self) -> str:
        return str(self._http.base_url.copy_with(userinfo=b"", query=None))


def _request(source: Any, options: Mapping[str, Any]) -> tuple[dict[str, Any], MDP | None]:
    """The request, and its MDP if that was read here."""
    fields = {name: value for name, value in options.items() if name in MDPSpec.model_fields}
    request = {name: value for name, value in options.items() if name not in fields}
    if isinstance(source, Mapping) and all(str(name).isidentifier() for name in source):
        return plain_options(request, None) | {"mdp": {**source, **fields}}, None
    if isinstance(source, MDP):
        if fields:
            raise InputError(f"{', '.join(fields)} must be given when the MDP is made.")
        mdp = source
    elif isinstance(source, str | os.PathLike):
        mdp = MDP.from_file(os.fspath(source), **fields)
    elif isinstance(source, Mapping) or hasattr(source, "unwrapped") or hasattr(source, "P"):
        mdp = MDP.from_gymnasium(source, **fields)
    else:
        mdp = MDP.from_arrays(source, **fields)
    return plain_options(request, mdp) | {"mdp": _fields_of(mdp)}, mdp


def _assessment(log: Any, options: dict[str, Any]) -> dict[str, Any]:
    if isinstance(options.get("known_support"), MDP):
        options |= {"mdp": options["known_support"], "known_support": True}
    if options.get("mdp") is not None:
        options |= _request(options["mdp"], {})[0]
    columns = read_columns(log, options.pop("names", None))
    return options | {"log": {role: column.to_pylist() for role, column in columns.items()}}


def _fields_of(mdp: MDP) -> dict[str, Any]:
    """By its catalogue entry, which answers record, if that gives the same MDP."""
    table, fields = mdp.table, sparse_fields(mdp.table)
    if table.catalog:
        named = {name: fields[name] for name in ("horizon", "initial", "discount")}
        named |= {"catalog": table.catalog, "parameters": dict(table.parameters or {})}
        with suppress(InputError, LimitError):
            if _encode(sparse_fields(MDP.from_fields(**named).table)) == _encode(fields):
                return named
    return fields


def _sweep(source: Any, grid: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    options = dict(options)
    grid, several = with_learners(grid, options), are_several(source)
    if several and (fields := [name for name in options if name in MDPSpec.model_fields]):
        raise InputError(f"{', '.join(fields)} must be given with each MDP.")
    request, _ = _request({} if several else source, options)
    given = read_sweep(
        source if several else request["mdp"], grid, lambda m: sparse_fields(m.table)
    )
    return {"request": request, "grid": given.grid}


def _encode(body: Any) -> bytes:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype == np.float64 and value.ndim:
            whole = np.ascontiguousarray(value)
            return orjson.Fragment(orjson.dumps(whole, option=orjson.OPT_SERIALIZE_NUMPY))
        # orjson would write a float32's shortest digits, which are another float64.
        return value.tolist() if hasattr(value, "tolist") else list(value)

    try:
        return orjson.dumps(body, plain, orjson.OPT_NON_STR_KEYS)
    except TypeError as error:
        raise InputError(f"The request cannot be written as JSON: {error}.") from None


def _path(job: Job | str) -> str:
    return f"/v1/jobs/{quote(job if isinstance(job, str) else job.id, safe='').replace('.', '%2E')}"


def _problem(response: httpx.Response) -> dict[str, str]:
    with suppress(ValueError, KeyError, TypeError):
        problem = response.json()
        return {"type": str(problem["type"]), "detail": str(problem["detail"])}
    detail = f"The server answered {response.status_code} {response.reason_phrase}."
    return {"type": "", "detail": detail}


def _error(status: int, detail: str, cause: str) -> Exception:
    if cause.endswith(":too-large"):
        return LimitError(detail)
    return InputError(detail) if cause.endswith(":invalid-input") else ServerError(detail, status)
