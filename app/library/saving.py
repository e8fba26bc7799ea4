"""Saving work that is resumed later, and finding its states and actions in an MDP read again."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.names import listing
from phistar.solvers.numerics.arrays import Ints


def save_json(path: str | os.PathLike[str], document: Mapping[str, Any]) -> None:
    """An earlier file stays whole until the new one is."""
    draft = Path(f"{os.fspath(path)}.{os.getpid()}.tmp")
    with draft.open("wb") as file:
        file.write(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def saved_order(saved: Sequence[str] | None, names: Sequence[str] | None) -> Ints | slice:
    """Where each of `names` was when it was saved. Without both lists, in the same place."""
    if not (saved and names):
        return slice(None)
    if sorted(saved) != sorted(names):
        raise InputError(f"Only one of them has the names {listing(sorted({*saved} ^ {*names}))}.")
    place = {name: index for index, name in enumerate(saved)}
    return np.array([place[name] for name in names], np.int64)
