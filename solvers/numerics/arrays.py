"""Array types shared by all solvers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
# Unsigned, so that compiled loops skip the check for negative indices.
Indices = NDArray[np.uint32]

_Step = TypeVar("_Step")
_Scalar = TypeVar("_Scalar", bound=np.generic)
_Integer = TypeVar("_Integer", np.int64, np.uint32)
CACHE_LINE = 64  # bytes

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise a request of
# some milliseconds spends a fifth of them being given its memory again. The block is never touched.
np.empty(30 * 2**20, np.uint8)


def frozen(values: NDArray[Any], dtype: type[_Scalar]) -> NDArray[_Scalar]:
    """A contiguous read-only view. Also gives a kernel one argument type, so one compilation."""
    view = np.ascontiguousarray(values, dtype)
    if view.flags.writeable:
        view = view.view()
        view.setflags(write=False)
    return view


def lengths(first: NDArray[_Integer]) -> NDArray[_Integer]:
    """Of the runs between these offsets. `np.diff` takes three times as long on a few."""
    return first[1:] - first[:-1]


def offsets(counts: Sequence[int] | Ints | Indices) -> Indices:
    """Where runs of these lengths begin, and where the last ends."""
    first = np.zeros(len(counts) + 1, np.uint32)
    np.add.accumulate(counts, out=first[1:])
    return first


def aligned(make: Callable[..., Any], size: int, dtype: type[_Scalar]) -> NDArray[_Scalar]:
    """`np.zeros` or `np.empty` that begins a cache line, so that vectors need not cross one."""
    room: NDArray[_Scalar] = make(size + CACHE_LINE, dtype)
    return room[-room.__array_interface__["data"][0] % CACHE_LINE // room.itemsize :][:size]


def quietly(steps: Iterator[_Step]) -> Iterator[_Step]:
    """For a search, whose overflow only finds nothing. Each step may be on another thread."""
    take = np.errstate(all="ignore")(lambda: list(islice(steps, 1)))
    return chain.from_iterable(iter(take, []))
