"""The arrays of .npz and .mat files. Sizes are checked first, and nothing is unpickled."""

import io
import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.readers.labels import LONGEST_NAME
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.limits import Limits

Archive = dict[str, Callable[[int], Any]]  # by name, what loads an array of at most so many entries

_MAT_HEADER = 128
_MAT_COMPRESSED = 15
_CHUNK = 2**14  # deflate makes it at most a thousand times larger; any .npy header fits in it


class OpaqueError(InputError):
    """The variable is there, but SciPy cannot decode it."""


def open_npz(data: bytes, limits: Limits) -> Archive:
    with _reading(".npz"):
        archive = zipfile.ZipFile(io.BytesIO(data))

    def load(member: zipfile.ZipInfo, most: int) -> Any:
        npy, name = np.lib.format, quote(member.filename)
        with _reading(".npz"), archive.open(member) as file:
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("NumPy does not compress so, and it has no bounded reader.")
            start = io.BytesIO(file.read(_CHUNK))
            old = npy.read_magic(start) == (1, 0)
            read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            shape, _, dtype = read_header(start)
            if dtype.hasobject:
                raise InputError(
                    f"{name} holds Python objects, and unpickling them could run code. Save it as "
                    "one array of numbers."
                )
            if dtype.kind not in "biufSU" or not 0 < dtype.itemsize <= 4 * LONGEST_NAME:
                raise LimitError(
                    f"{name} must hold numbers, or names of 1 to {LONGEST_NAME} characters."
                )
            check_size(shape, most)
            check_size((*shape, dtype.itemsize if dtype.kind in "SU" else 1), limits.transitions)
            file.seek(0)
            return npy.read_array(file, allow_pickle=False)

    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    return {member.filename.removesuffix(".npy"): partial(load, member) for member in members}


def open_mat(data: bytes, limits: Limits) -> Archive:
    """The fields of a struct count as variables."""
    from scipy.io import loadmat, matlab, whosmat

    def load(name: str, value: Any, most: int) -> Any:
        if isinstance(value, matlab.MatlabOpaque):
            raise OpaqueError(
                f"{quote(name)} is a MATLAB object, such as a string, which only MATLAB can read. "
                "Save text with cellstr, or leave it out with --name ROLE=."
            )
        check_size([max(value.shape)] if hasattr(value, "nnz") else value.shape, most)
        return value

    file: Any = io.BytesIO(data)
    arrays: dict[str, Any] = {}
    with _reading(".mat"):
        if matlab.matfile_version(file)[0] != 1:
            raise ValueError("Only the formats of -v6 and -v7 can be read.")
        unpacked = 0
        for size in _unpacked_sizes(data):
            check_size([(unpacked := unpacked + size) // 8], limits.transitions)
        variables: list[tuple[str, Any]] = matlab.varmats_from_mat(file)
        for _, part in variables:
            with suppress(TypeError):  # an object has no shape
                for _, shape, kind in whosmat(part):
                    check_size([max(shape)] if kind == "sparse" else shape, limits.transitions)
            for name, value in loadmat(part).items():
                if name.startswith("__"):
                    continue
                if isinstance(value, matlab.MatlabOpaque):
                    arrays[np.asarray(value)["s0"][0].decode() if name == "None" else name] = value
                elif value.dtype.names and value.size == 1:
                    for field in value.dtype.names:
                        key = f"{name}.{field}" if field in arrays else field
                        arrays[key] = value[field].item()
                else:
                    arrays[f"{name} (variable)" if name in arrays else name] = value
    return {name: partial(load, name, value) for name, value in arrays.items()}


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


def check_size(shape: Iterable[int], most: int) -> None:
    """An empty array can cost as much as its other axes hold."""
    if math.prod(max(length, 1) for length in shape) > most:
        raise LimitError(
            f"Unpacked, the file's arrays pass the limit of {most:,} entries. Save only the MDP, "
            "with its transitions as sparse rows."
        )


@contextmanager
def _reading(suffix: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the libraries raise all kinds for a damaged file
        writer = "numpy.savez" if suffix == ".npz" else "save -v7"
        raise InputError(
            f"The file is damaged, or is no {suffix} file as {writer} writes it: {str(error)[:200]}"
        ) from None
