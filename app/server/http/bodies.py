"""Reading a request's body, of any content type, within the limits on size and memory."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from starlette.requests import Request

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.settings import MEGABYTE

_LARGEST_BODIES_HELD = 4
_ALWAYS_ADMITTED = 64_000  # bytes: small requests don't wait for large ones
_UNPACK_STEP = MEGABYTE
_CROWDED = Cause.BUSY, "Too many large requests are in hand. Try again soon."


@dataclass(eq=False)
class _Ticket:
    """A large body's claim on memory."""

    size: int = 0
    arriving: asyncio.Timeout | None = None


class BodyReader:
    def __init__(self, max_body_mb: float, seconds: float) -> None:
        self._max_body_mb = max_body_mb
        self._largest = int(max_body_mb * MEGABYTE)
        self._seconds = seconds
        self._held: list[_Ticket] = []  # the one that grew longest ago is first

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytes]:
        """The unpacked body, which counts against the server's memory until the block ends."""
        encoding = request.headers.get("content-encoding", "identity").strip().lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            raise Problem(Cause.UNKNOWN_ENCODING, "Send the body as it is, or compressed by gzip.")
        self._check_size(int(request.headers.get("content-length", 0)))
        ticket = _Ticket()
        try:
            body = await self._receive(request, ticket)
            if encoding != "identity":
                body = await self._unpack(body, ticket)
            yield body
        finally:
            self._release(ticket)

    async def _receive(self, request: Request, ticket: _Ticket) -> bytes:
        body = io.BytesIO()
        try:
            async with asyncio.timeout(self._seconds) as ticket.arriving:
                async for chunk in request.stream():
                    body.write(chunk)
                    self._hold(ticket, body.tell())
        except TimeoutError:
            if ticket.size and ticket not in self._held:
                raise Problem(*_CROWDED) from None
            detail = f"It took over {self._seconds:g} s. Send it gzipped, or as sparse_transitions."
            raise Problem(Cause.SLOW_UPLOAD, detail) from None
        finally:
            ticket.arriving = None
        return body.getvalue()

    async def _unpack(self, packed: bytes, ticket: _Ticket) -> bytes:
        body = io.BytesIO()
        try:
            with gzip.open(io.BytesIO(packed)) as stream:
                while body.write(await asyncio.to_thread(stream.read, _UNPACK_STEP)):
                    self._hold(ticket, body.tell())
        except (OSError, EOFError, zlib.error) as error:
            raise Problem(
                Cause.BAD_REQUEST, f"Content-Encoding says gzip, but the body is not: {error}."
            ) from None
        return body.getvalue()

    def _hold(self, ticket: _Ticket, size: int) -> None:
        """Where there is no room, the uploads that have stalled longest give way."""
        self._check_size(size)
        if size <= ticket.size + _ALWAYS_ADMITTED:
            return
        self._release(ticket)
        ticket.size = size
        room = _LARGEST_BODIES_HELD * self._largest - size
        if sum(other.size for other in self._held if not other.arriving) > room:
            raise Problem(*_CROWDED)
        for other in list(self._held):
            if other.arriving and sum(held.size for held in self._held) > room:
                self._release(other)
                if not other.arriving.expired():
                    other.arriving.reschedule(0)
        self._held.append(ticket)

    def _release(self, ticket: _Ticket) -> None:
        with suppress(ValueError):
            self._held.remove(ticket)

    def _check_size(self, size: int) -> None:
        if size > self._largest:
            raise Problem(
                Cause.TOO_LARGE,
                f"The body, unpacked, is over the limit of {self._max_body_mb:g} MB. Send the MDP "
                "as sparse_transitions, or raise PHISTAR_MAX_BODY_MB.",
            )
