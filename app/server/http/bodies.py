"""Reading a request's body, of any content type, within the limits on size and memory."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.settings import MEGABYTE

_STALL_SECONDS = 60
_LARGEST_BODIES_HELD = 4
_ALWAYS_ADMITTED = 64_000  # bytes: small requests don't wait for large ones
_UNPACK_STEP = MEGABYTE


class BodyReader:
    def __init__(self, max_body_mb: float) -> None:
        self._max_body_mb = max_body_mb
        self._largest = int(max_body_mb * MEGABYTE)
        self._held: dict[object, int] = {}

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytes]:
        """The unpacked body, which counts against the server's memory until the block ends."""
        encoding = request.headers.get("content-encoding", "identity").strip().lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            raise Problem(Cause.UNKNOWN_ENCODING, "Send the body as it is, or compressed by gzip.")
        self._check_size(int(request.headers.get("content-length", 0)))
        ticket = object()
        try:
            body = await self._receive(request, ticket)
            if encoding != "identity":
                body = await self._unpack(body, ticket)
            yield body
        finally:
            self._held.pop(ticket, None)

    async def _receive(self, request: Request, ticket: object) -> bytes:
        body = io.BytesIO()
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(_STALL_SECONDS) as patience:
                async for chunk in request.stream():
                    body.write(chunk)
                    self._hold(ticket, body.tell())
                    patience.reschedule(loop.time() + _STALL_SECONDS)
        except TimeoutError:
            raise Problem(Cause.SLOW_UPLOAD, f"Nothing came for {_STALL_SECONDS} s.") from None
        return body.getvalue()

    async def _unpack(self, packed: bytes, ticket: object) -> bytes:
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

    def _hold(self, ticket: object, size: int) -> None:
        self._check_size(size)
        if size > _ALWAYS_ADMITTED:
            self._held[ticket] = size
            if sum(self._held.values()) > _LARGEST_BODIES_HELD * self._largest:
                raise Problem(Cause.BUSY, "Too many large requests are in hand. Try again soon.")

    def _check_size(self, size: int) -> None:
        if size > self._largest:
            raise Problem(
                Cause.TOO_LARGE,
                f"The body, unpacked, is over the limit of {self._max_body_mb:g} MB. Send the MDP "
                "as sparse_transitions, or raise PHISTAR_MAX_BODY_MB.",
            )
