"""What passes between a worker and its parent. No caller of the service can write to this pipe."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from phistar.app.server.workers.spool import Payload

CLERICAL_SECONDS = 120  # for a worker to parse a request, or to write an answer


@dataclass(frozen=True)
class Deadline:
    """Kill me if I am still at it in `seconds`."""

    seconds: float


@dataclass(frozen=True)
class Paused:
    """Whether the worker is starting or getting a kernel, which counts against no limit."""

    now: bool


@dataclass(frozen=True)
class Progress:
    phase: str
    answer: bytes = b""  # the JSON answer so far, without its arrays
    done: int = 0  # of its quantities or runs
    quantities: bytes = b"{}"  # its brackets, so that no parent has to read the answer


@dataclass(frozen=True)
class Piece:
    """One finished part of a job: a sweep's point, or a simulation's run."""

    index: int
    data: Payload


@dataclass(frozen=True)
class Bulk:
    """The task's outcome, or a piece's data, follows in chunks, up to an empty one."""

    piece: int | None


Listener = Callable[[Progress | Piece], None]
Send = Callable[[Deadline | Progress | Piece], None]


@dataclass(frozen=True)
class Assignment:
    """`function(send, *arguments)`, to be called in a worker. It is pickled by name."""

    function: Callable[..., bytes]
    arguments: tuple[Any, ...]
