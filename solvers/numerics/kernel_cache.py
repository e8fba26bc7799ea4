"""Machine code on disk, valid for one version of all the solvers' sources.

numba's own cache watches a kernel's file alone, though the code of the kernels that it calls and
the constants that it reads are compiled in. It also refuses a folder that it cannot write to.
"""

import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

_SOLVERS = Path(__file__).resolve().parents[1]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _sources_digest() -> str:
    digest = hashlib.sha256()
    for source in sorted(_SOLVERS.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


# Taken as the sources are imported: after an upgrade on disk, this process still has the old ones.
_VERSION = _digest(_sources_digest(), numba.__version__).encode()


@cache
def folders() -> tuple[Path, ...]:
    """All are read, and the first that can be written is."""
    install = f"phistar-{_digest(_SOLVERS)}"
    chosen = [Path(numba.config.CACHE_DIR, install)] if numba.config.CACHE_DIR else []
    return *(chosen or [_SOLVERS / "__pycache__"]), Path(user_cache_dir("numba", False), install)


class KernelCache(NullCache):  # type: ignore[misc]
    """One file for each signature and processor, which the next version overwrites."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def holds(self, signature: Any, context: Any) -> bool:
        for path in self._paths(signature, context):
            with suppress(OSError), path.open("rb") as file:
                if file.read(len(_VERSION)) == _VERSION:
                    return True
        return False

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for path in self._paths(signature, context):
            with suppress(OSError, EOFError, pickle.UnpicklingError), path.open("rb") as file:
                if file.read(len(_VERSION)) == _VERSION:
                    return CompileResult._rebuild(context, *pickle.load(file))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        assert not compiled.library.has_dynamic_globals, "It holds an address of this process."
        data = _VERSION + serialize.dumps(compiled._reduce())
        for path in self._paths(signature, compiled.target_context):
            unfinished = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                unfinished.write_bytes(data)
                unfinished.replace(path)
                return
            except OSError:
                with suppress(OSError):
                    unfinished.unlink()

    def _paths(self, signature: Any, context: Any) -> list[Path]:
        function, machine = self._function, context.codegen().magic_tuple()
        variant = _digest(function.__module__, str(signature), machine, sys.version_info[:2])
        return [folder / f"{function.__name__}-{variant}.nbc" for folder in folders()]
