"""The arrays of .npz and .mat files. Sizes are checked first, and nothing is unpickled."""

import io
import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.limits import Limits

Archive = dict[str, Callable[[], Any]]  # by name, what loads the array

_MAT_HEADER = 128
_MAT_COMPRESSED = 15
_CHUNK = 2**14  # deflate makes it at most a thousand times larger


def open_npz(data: bytes, limits: Limits) -> Archive:
    with _reading(".npz"):
        archive = zipfile.ZipFile(io.BytesIO(data))

    def load(member: str) -> Any:
        with _reading(".npz"), archive.open(member) as file:
            old = np.lib.format.read_magic(file) == (1, 0)
            header = (
                np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            )
            shape, _, dtype = header(file)
            if dtype.hasobject:
                raise InputError(
                    f"{quote(member)} holds Python objects, and unpickling them could run code. "
                    "Save it as one array of numbers."
                )
            _check_size(math.prod(shape) * max(8, dtype.itemsize), limits)
            file.seek(0)
            return np.lib.format.read_array(file, allow_pickle=False)

    members = [member for member in archive.namelist() if member.endswith(".npy")]
    return {member.removesuffix(".npy"): partial(load, member) for member in members}


def open_mat(data: bytes, limits: Limits) -> Archive:
    """The fields of a struct count as variables."""
    from scipy.io import loadmat, whosmat

    file: Any = io.BytesIO(data)
    with _reading(".mat"):
        unpacked = 0
        for size in _unpacked_sizes(data):
            _check_size(unpacked := unpacked + size, limits)
        for _, shape, kind in whosmat(file):
            _check_size(8 * (max(shape) if kind == "sparse" else math.prod(shape)), limits)
        variables: dict[str, Any] = dict(loadmat(file))
    arrays = {}
    for name, value in variables.items():
        if name.startswith("__"):
            continue
        if value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                arrays[f"{name}.{field}" if field in arrays else field] = value[field].item()
        else:
            arrays[f"{name} (variable)" if name in arrays else name] = value
    return {name: partial(lambda value: value, value) for name, value in arrays.items()}


def _unpacked_sizes(data: bytes) -> Iterator[int]:
    """Of a .mat file's compressed variables, a piece at a time."""
    order, position = "<" if data[126:_MAT_HEADER] == b"IM" else ">", _MAT_HEADER
    while position + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, position)
        start, position = position + 8, min(position + 8 + size, len(data))
        if kind == _MAT_COMPRESSED:
            stream = zlib.decompressobj()
            for begin in range(start, position, _CHUNK):
                yield len(stream.decompress(data[begin : min(begin + _CHUNK, position)]))


def _check_size(size: int, limits: Limits) -> None:
    if size > 8 * limits.transitions:
        raise LimitError(
            f"Unpacked, the file's arrays pass the limit of {limits.transitions:,} numbers. Save "
            "only the MDP, with its transitions as sparse rows."
        )


@contextmanager
def _reading(suffix: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the libraries raise all kinds for a damaged file
        raise InputError(f"The {suffix} file is damaged: {str(error)[:200]}") from None
