"""How a route hands its request to a worker."""

from collections.abc import Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from phistar.app.server.http.responses import respond
from phistar.app.server.http.service import Service
from phistar.app.server.workers.messages import Assignment
from phistar.app.server.workers.tasks import call


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def solve_in_worker(request: Request, function: Callable[..., bytes]) -> Response:
    """`function(send, body, terms)`, one of those in `workers.tasks`."""
    service = service_of(request)
    async with service.bodies.read(request) as body:
        return respond(await service.run(request, Assignment(function, (body, service.terms))))


async def in_worker(request: Request, function: Callable[..., bytes], *arguments: Any) -> bytes:
    """`function(body, *arguments)`, for any function at the top level of a module."""
    service = service_of(request)
    async with service.bodies.read(request) as body:
        return bytes(await service.run(request, Assignment(call, (function, body, *arguments))))
