"""Files as labs hold them. Each is read as a request: its `mdp`, and in JSON its options too."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.description import REWARD_FIELDS, Description
from phistar.solvers.inputs.files.archives import open_mat, open_npz
from phistar.solvers.inputs.files.arrays import array_fields
from phistar.solvers.inputs.files.columns import file_fields
from phistar.solvers.inputs.files.json_text import load_json
from phistar.solvers.inputs.names import Names
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits

_TABLES = (".csv", ".tsv", ".txt", ".dat", ".parquet", "")


def file_bytes(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_document(
    data: bytes,
    suffix: str,
    given: Mapping[str, Any],
    names: Names,
    limits: Limits = DEFAULT_LIMITS,
) -> Any:
    """`given` fields of `mdp` replace the file's. `names` says which array or column is which."""
    given = {name: value for name, value in given.items() if value is not None}
    suffix = suffix.lower()
    if suffix in (".npz", ".mat"):
        archive = (open_mat if suffix == ".mat" else open_npz)(data, limits)
        return {"mdp": array_fields(archive, given, names, limits, matlab=suffix == ".mat")}
    is_object = data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    if suffix == ".json" or is_object or not (suffix or data.strip()):
        return with_fields(load_json(data), given)
    if suffix not in _TABLES:
        raise InputError(
            f"A {quote(suffix)} file cannot be read. Save it as .json, .csv, .parquet, .npz (with "
            "numpy.savez) or .mat."
        )
    return {"mdp": file_fields(data, suffix, given, names, limits)}


def with_fields(document: Any, given: Mapping[str, Any], /, **options: Any) -> Any:
    """A request or a sweep, with these fields of `mdp` and options. It may be a bare `mdp`."""
    if not isinstance(document, dict):
        return document
    if document and document.keys() <= set(Description.field_names()):
        document = {"mdp": document}
    for outer in ("sweep", "request", "analyze", "simulate"):
        if outer in document:
            return document | {outer: with_fields(document[outer], given, **options)}
    document = document | options
    if not given or not isinstance(own := document.get("mdp", {}), dict):
        return document
    if given.keys() & REWARD_FIELDS:
        own = {name: value for name, value in own.items() if name not in REWARD_FIELDS}
    if isinstance(own.get("parameters"), dict) and isinstance(given.get("parameters"), dict):
        given = {**given, "parameters": own["parameters"] | given["parameters"]}
    return document | {"mdp": {**own, **given}}
