"""Every way in which a request or a job can fail, as RFC 9457 problems."""

from enum import Enum
from typing import Any, Self

from phistar.solvers.errors import InputError, LimitError

_LONGEST_DETAIL = 2000
_TYPE_PREFIX = "urn:phistar:problem:"


class Cause(Enum):
    BAD_REQUEST = 400, "The request cannot be read"
    UNAUTHORIZED = 401, "An API key is needed"
    FOREIGN_ORIGIN = 403, "The request comes from another site"
    NOT_FOUND = 404, "Not found"
    METHOD_NOT_ALLOWED = 405, "Method not allowed"
    SLOW_UPLOAD = 408, "The body did not arrive"
    NO_RESULT = 409, "The job has no result"
    TOO_LARGE = 413, "The request is over a limit"
    UNKNOWN_ENCODING = 415, "The content encoding is not supported"
    INVALID_INPUT = 422, "The request is not valid"
    TIME_LIMIT = 422, "The time limit passed"
    MEMORY_LIMIT = 422, "The memory limit was reached"
    BUSY = 429, "The server is busy"
    INTERNAL = 500, "A fault in phistar"
    CRASHED = 503, "The worker crashed"
    INTERRUPTED = 503, "The work was interrupted"
    NOT_READY = 503, "The server is not ready"
    STORAGE = 507, "The job store cannot be written"

    def __init__(self, status: int, title: str) -> None:
        self.status = status
        self.title = title


class Problem(Exception):
    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(cause, detail)
        self.cause = cause
        # A detail may quote the user, at any length and with unpaired surrogates.
        self.detail = detail[:_LONGEST_DETAIL].encode(errors="replace").decode()

    def __str__(self) -> str:
        return self.detail

    @classmethod
    def from_input(cls, error: InputError) -> Self:
        too_large = isinstance(error, LimitError)
        return cls(Cause.TOO_LARGE if too_large else Cause.INVALID_INPUT, str(error))

    def to_dict(self) -> dict[str, Any]:
        return {
            "type": _TYPE_PREFIX + self.cause.name.lower().replace("_", "-"),
            "title": self.cause.title,
            "status": self.cause.status,
            "detail": self.detail,
        }
