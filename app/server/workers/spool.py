"""Large answers wait on disk, so that the server's own process stays small."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

BULKY = 4_000_000  # bytes, above which an answer is spooled
CHUNK = 500_000


class Shelf:
    """A file without a name, which lasts as long as any of its spools. For one writer."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def put(self, parts: Iterable[bytes]) -> "Spool":
        """What the disk has no room for is kept in memory."""
        end = written = 0
        rest: list[bytes] = []
        for part in parts:
            with suppress(OSError):
                if not rest and self.file.write(part) == len(part):
                    end, written = self.file.tell(), written + len(part)
                    continue
            rest.append(part)
        return Spool(self, end - written, end, rest)


@dataclass(frozen=True, eq=False)
class Spool:
    """Bytes that are read a chunk at a time."""

    shelf: Shelf
    start: int
    end: int
    rest: list[bytes]

    def __len__(self) -> int:
        return self.end - self.start + sum(map(len, self.rest))

    def __iter__(self) -> Iterator[bytes]:
        for start in range(self.start, self.end, CHUNK):
            yield os.pread(self.shelf.file.fileno(), min(CHUNK, self.end - start), start)
        yield from self.rest

    def __bytes__(self) -> bytes:
        return b"".join(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker receives it as bytes."""
        return b"".join, (_LazyList(self),)


@dataclass(frozen=True)
class _LazyList:
    """It is pickled as a list, an item at a time."""

    items: Iterable[bytes]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self.items)


Payload = bytes | Spool


def chunks(*payloads: Payload) -> Iterator[bytes]:
    for payload in payloads:
        yield from payload if isinstance(payload, Spool) else [payload]
