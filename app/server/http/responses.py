"""Responses of bytes that are already serialised, and problems in place of FastAPI's errors."""

from collections.abc import Mapping
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Match

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.workers.spool import BULKY, Payload, chunks
from phistar.solvers.errors import InputError

PROBLEM_TYPE = "application/problem+json"
_ADVICE = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "2"},
}
_ROUTING = {404: Cause.NOT_FOUND, 405: Cause.METHOD_NOT_ALLOWED}


def respond(*parts: Payload, status: int = 200, media_type: str = "application/json") -> Response:
    size = sum(map(len, parts))
    if size <= BULKY:
        return Response(b"".join(chunks(*parts)), status, media_type=media_type)
    return StreamingResponse(chunks(*parts), status, {"Content-Length": str(size)}, media_type)


def problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    status = problem.cause.status
    advice = {**_ADVICE.get(status, {}), **(headers or {})}
    return Response(orjson.dumps(problem.to_dict()), status, advice, PROBLEM_TYPE)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        cause = _ROUTING.get(error.status_code, Cause.BAD_REQUEST)
        problem = Problem(cause, f"{error.detail}. /docs lists the routes.")
        allowed = {"Allow": _methods(request)} if cause is Cause.METHOD_NOT_ALLOWED else None
        return problem_response(problem, allowed)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = Problem(Cause.INVALID_INPUT, f"{first['loc'][-1]}: {first['msg']}.")
    elif isinstance(error, InputError):
        error = Problem.from_input(error)
    assert isinstance(error, Problem)
    return problem_response(error)


def _methods(request: Request) -> str:
    """Starlette would name only those of the first route with this path."""

    def allows(method: str) -> bool:
        scope = {**request.scope, "method": method}
        return any(route.matches(scope)[0] is Match.FULL for route in request.app.routes)

    return ", ".join(filter(allows, ("GET", "POST", "DELETE")))


EXCEPTION_HANDLERS: dict[Any, Any] = dict.fromkeys(
    (Problem, InputError, HTTPException, RequestValidationError), _refuse
)
