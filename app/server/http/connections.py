"""Connections that are dropped when their caller keeps the server waiting.

uvicorn has no setting for this: it waits for ever for headers, and for an answer to be read.
"""

import asyncio
from typing import Any, cast

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol


class TimedConnection:
    """An asyncio protocol that passes every event on to uvicorn's, and holds a timer.

    That is the one over h11, as httptools drops the body of a request that offers HTTP/2.
    """

    def __init__(self, seconds: float, app_state: dict[str, Any], **options: Any) -> None:
        self._http = H11Protocol(app_state=app_state | {"connection": self}, **options)
        self._seconds = seconds

    def __getattr__(self, event: str) -> Any:
        return getattr(self._http, event)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._http.connection_made(self._transport)
        self.start_timer()

    def connection_lost(self, error: Exception | None) -> None:
        self.timer.cancel()
        self._http.connection_lost(error)

    def start_timer(self) -> None:
        self.timer = asyncio.get_running_loop().call_later(self._seconds, self._transport.abort)


def with_timers(app: ASGIApp) -> ASGIApp:
    """The timer stands still during a request, and starts again as its answer begins and ends."""

    async def timed(scope: Scope, receive: Receive, send: Send) -> None:
        connection: TimedConnection = scope["state"]["connection"]

        async def send_timed(message: Message) -> None:
            if not message.get("more_body"):
                connection.timer.cancel()
                connection.start_timer()
            await send(message)

        connection.timer.cancel()
        await app(scope, receive, send_timed)

    return timed
