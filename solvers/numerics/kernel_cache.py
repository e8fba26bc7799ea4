"""Where numba keeps a kernel's machine code: in a folder named for the source that it came from.

By itself numba watches a kernel's own file alone, though the kernels that it calls and the
constants that it reads are compiled in. `Locator` is for its setting CACHE_LOCATOR_CLASSES.
"""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import numba
from platformdirs import user_cache_path

_SOLVERS = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(rb"^from phistar\.solvers\.([\w.]+) import", re.MULTILINE)


@cache
def _sources(file: Path) -> frozenset[bytes]:
    """The text of a module and of all that it imports, read while they are being imported."""
    text = file.read_bytes()
    imported = (
        _SOLVERS / f"{name.decode().replace('.', '/')}.py" for name in _IMPORT.findall(text)
    )
    return frozenset([text]).union(*(_sources(path) for path in imported if path.is_file()))


@cache
def folder(file: Path) -> Path | None:
    """The first that can be written, or None. It inherits what a read-only install compiled."""
    digest = hashlib.sha256(b"".join(sorted(_sources(file)))).hexdigest()[:24]
    roots = Path(numba.config.CACHE_DIR or _SOLVERS / "__pycache__"), user_cache_path("phistar")
    installed, personal = (root / f"{file.stem}-{digest}" for root in roots)
    for candidate in installed, personal:
        with suppress(OSError):
            if candidate == personal and installed.is_dir() and not personal.is_dir():
                personal.mkdir(parents=True)
                for compiled in installed.iterdir():
                    shutil.copyfile(compiled, personal / compiled.name)
            candidate.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=candidate).close()
            return candidate
    return None


class Locator:
    def __init__(self, path: Path | None) -> None:
        self._path = path

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        return cls(folder(Path(file)))

    def get_cache_path(self) -> str:
        return str(self._path)

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return ""  # the folder's name is the stamp

    def get_disambiguator(self) -> str:
        return str(numba.__version__)
