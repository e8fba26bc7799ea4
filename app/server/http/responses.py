"""Responses of bytes that are already serialised, and problems in place of FastAPI's errors."""

from collections.abc import Mapping

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from phistar.app.schema.problem import Cause, Problem
from phistar.solvers.errors import InputError

PROBLEM_TYPE = "application/problem+json"
_ADVICE = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "2"},
}
_ROUTING = {404: Cause.NOT_FOUND, 405: Cause.METHOD_NOT_ALLOWED}


class RawJSON(Response):
    media_type = "application/json"


def problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    status = problem.cause.status
    advice = {**_ADVICE.get(status, {}), **(headers or {})}
    return Response(orjson.dumps(problem.to_dict()), status, advice, PROBLEM_TYPE)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        cause = _ROUTING.get(error.status_code, Cause.BAD_REQUEST)
        problem = Problem(cause, f"{error.detail}. /docs lists the routes.")
        return problem_response(problem, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = Problem(Cause.INVALID_INPUT, f"{first['loc'][-1]}: {first['msg']}.")
    elif isinstance(error, InputError):
        error = Problem.from_input(error)
    assert isinstance(error, Problem)
    return problem_response(error)


EXCEPTION_HANDLERS = dict.fromkeys(
    (Problem, InputError, HTTPException, RequestValidationError), _refuse
)
