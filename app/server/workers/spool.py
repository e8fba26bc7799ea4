"""Large answers wait on disk, so that the server's own process stays small."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

BULKY = 4_000_000  # bytes, above which an answer is spooled
CHUNK = 500_000


class Spool:
    """Bytes in a temporary file. With no folder, or no room in it, the rest stays in memory."""

    def __init__(self, folder: Path | None = None, parts: Iterable[bytes] = ()) -> None:
        self._file, self._written, self._rest = None, 0, list[bytes]()
        with suppress(OSError):
            if folder:
                self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
        for part in parts:
            self.append(part)

    def append(self, part: bytes) -> None:
        with suppress(OSError):
            if self._file and not self._rest and self._file.write(part) == len(part):
                self._written += len(part)
                return
        self._rest.append(part)

    def __len__(self) -> int:
        return self._written + sum(map(len, self._rest))

    def __iter__(self) -> Iterator[bytes]:
        for start in range(0, self._written, CHUNK):
            assert self._file
            yield os.pread(self._file.fileno(), min(CHUNK, self._written - start), start)
        yield from self._rest

    def __bytes__(self) -> bytes:
        return b"".join(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """It reaches a worker a chunk at a time, and is held in memory there."""
        return Spool, (), None, iter(self)


Payload = bytes | Spool


def chunks(*payloads: Payload) -> Iterator[bytes]:
    for payload in payloads:
        yield from payload if isinstance(payload, Spool) else [payload]
