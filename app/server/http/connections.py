"""Connections that are dropped when their caller keeps the server waiting.

uvicorn waits for ever for a request's headers, of any length, and for an answer to be read.
"""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_LONGEST_HEADERS = 1_000_000  # bytes


class _Countdown:
    """Of the seconds for which one wait may go on, in all."""

    def __init__(self, seconds: float, transport: asyncio.Transport) -> None:
        self._seconds = self._left = seconds
        self._transport = transport
        self._loop = asyncio.get_running_loop()
        self._since = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def refill(self) -> None:
        self._left = self._seconds

    def run(self) -> None:
        self.halt()
        self._since = self._loop.time()
        self._timer = self._loop.call_later(self._left, self._transport.abort)

    def halt(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self._left -= self._loop.time() - self._since


class ImpatientProtocol(HttpToolsProtocol):
    def __init__(self, *arguments: Any, seconds: float, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._seconds = seconds
        self._header_bytes: int | None = None  # while headers are arriving

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._for_headers = _Countdown(self._seconds, transport)
        self._for_reader = _Countdown(self._seconds, transport)
        self._for_headers.run()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._header_bytes = 0

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            if self._header_bytes > _LONGEST_HEADERS:
                self.transport.abort()

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._header_bytes = None
        self._for_headers.halt()
        self._for_headers.refill()
        self._for_reader.refill()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._for_reader.run()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._for_reader.halt()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.cycle.response_complete:  # no other request is in line
            self._for_headers.run()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._for_headers.halt()
        self._for_reader.halt()
