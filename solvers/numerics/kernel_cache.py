"""Where numba keeps a kernel's machine code: in a folder named for the source that it came from.

By itself numba watches a kernel's own file alone, though the kernels that it calls and the
constants that it reads are compiled in.
"""

import hashlib
import inspect
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import numba
from platformdirs import user_cache_path

_SOLVERS = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(r"^from phistar\.solvers([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_PICKLE_END = b"\x94."  # the last two opcodes in each of numba's files


def cached_jit(function: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    """numba's dispatcher for the function, with a cache if there is a place for one."""
    writable = _folder(Path(inspect.getfile(function))) is not None
    # numba reads the setting only here, so other libraries' functions never see ours.
    theirs = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{Locator.__name__}"
    try:
        return numba.njit(function, cache=writable, **options)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = theirs


@cache
def source_digest(file: Path) -> str:
    """Of a module and all that it imports from `solvers`, as they were when first asked for."""
    text = file.read_bytes()
    digest = hashlib.sha256(text)
    for module, names in _IMPORT.findall(text.decode()):
        path = _SOLVERS.joinpath(*module.split("."))
        modules = [path / name for name in re.findall(r"\w+", names)] if path.is_dir() else [path]
        for imported in (module.with_suffix(".py") for module in modules):
            if imported.is_file():
                digest.update(source_digest(imported).encode())
    return digest.hexdigest()[:24]


@cache
def _folder(file: Path) -> Path | None:
    """The first that can be written, or None. It inherits what a read-only install compiled."""
    roots = Path(numba.config.CACHE_DIR or _SOLVERS / "__pycache__"), user_cache_path("phistar")
    installed, personal = (root / f"{file.stem}-{source_digest(file)}" for root in roots)
    for candidate in installed, personal:
        with suppress(OSError):
            if candidate == personal and installed.is_dir() and not personal.is_dir():
                personal.mkdir(parents=True)
                for compiled in installed.iterdir():
                    shutil.copyfile(compiled, personal / compiled.name)
            candidate.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=candidate).close()
            for compiled in candidate.glob("*.nb[ci]"):
                if not _is_whole(compiled):
                    compiled.unlink(missing_ok=True)
            return candidate
    return None


def _is_whole(path: Path) -> bool:
    """A crash can cut a file short, and numba would then fail on it in every run."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(-len(_PICKLE_END), os.SEEK_END)
        return file.read() == _PICKLE_END
    return False


class Locator:
    """For numba's setting CACHE_LOCATOR_CLASSES."""

    def __init__(self, path: Path | None) -> None:
        self._path = path

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        return cls(_folder(Path(file)))

    def get_cache_path(self) -> str:
        return str(self._path)

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return ""  # the folder's name is the stamp

    def get_disambiguator(self) -> str:
        return str(numba.__version__)
