"""What happens to every request: an id, the access check, a line in the log and the metrics."""

import logging
import re
import secrets
import time

from starlette.datastructures import Headers
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.http.access import Access
from phistar.app.server.http.metrics import REQUEST_SECONDS, REQUESTS
from phistar.app.server.http.responses import problem_response

_log = logging.getLogger("phistar.requests")
_REQUEST_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_CALLER_LEFT = 499  # as nginx logs it
_PROBES = ("GET /healthz", "GET /readyz", "GET /metrics")
_COMPRESS_FROM = 32_000  # bytes
_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*[qQ]=0(\.0*)?\s*(,|$))")


class Compression(GZipMiddleware):
    """Starlette's own takes `gzip;q=0`, which is a refusal, for a wish."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__(app, minimum_size=_COMPRESS_FROM, compresslevel=1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        wanted = _ACCEPTS_GZIP.search(Headers(scope=scope).get("accept-encoding", ""))
        await (super().__call__ if wanted else self.app)(scope, receive, send)


class FrontDoor:
    """Plain ASGI, as Starlette's base class for middleware costs a task a request."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        headers = Headers(scope=scope)
        request_id = headers.get("x-request-id", "")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = secrets.token_hex(8)
        status = _CALLER_LEFT

        async def send_labelled(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            scope["owner"] = self._access.caller(scope["path"], headers)
            await self._app(scope, receive, send_labelled)
        except Problem as problem:
            await problem_response(problem)(scope, receive, send_labelled)
        except ClientDisconnect:
            pass
        except Exception:
            _log.exception("Request %s met a fault.", request_id)
            fault = Problem(Cause.INTERNAL, f"The server's log has it under {request_id}.")
            await problem_response(fault)(scope, receive, send_labelled)
        _record(scope, status, time.perf_counter() - started, request_id)


def _record(scope: Scope, status: int, seconds: float, request_id: str) -> None:
    # The route's pattern stands for the path, as a job's id is a secret.
    pattern = getattr(scope.get("route"), "path", None)
    route = f"{scope['method']} {pattern}" if pattern else "other"
    REQUESTS.labels(route, status).inc()
    REQUEST_SECONDS.labels(route).observe(seconds)
    if route not in _PROBES:
        _log.info("%s %d %.1f ms id=%s", route, status, 1000 * seconds, request_id)
