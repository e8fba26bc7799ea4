"""Files as labs hold them. Each is read as a request: its `mdp`, and in JSON its options too."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.description import REWARD_FIELDS, Description
from phistar.solvers.inputs.files.archives import open_mat, open_npz
from phistar.solvers.inputs.files.arrays import array_fields
from phistar.solvers.inputs.files.columns import csv_fields
from phistar.solvers.inputs.files.csv_text import has_header
from phistar.solvers.inputs.files.formats import MAT, ZIP, binary_format, refuse_format
from phistar.solvers.inputs.files.json_text import load_json
from phistar.solvers.inputs.files.names import Names
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits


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
    kind, suffix = binary_format(data), suffix.lower()
    if kind == ZIP and suffix in (".npz", ""):
        return {"mdp": array_fields(open_npz(data, limits), given, names, matlab=False)}
    if kind == MAT:
        return {"mdp": array_fields(open_mat(data, limits), given, names, matlab=True)}
    if kind:
        raise refuse_format(kind)
    if suffix in (".npz", ".mat"):
        raise InputError(f"This is no {suffix} file. Write it with numpy.savez, or with save -v7.")
    if suffix != ".json" and not data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        if suffix in (".csv", ".tsv") or has_header(data, names):
            return {"mdp": csv_fields(data, given, names, limits)}
        if suffix:
            raise refuse_format(f"a {quote(suffix)} file")
    return with_fields(load_json(data), given)


def with_fields(document: Any, given: Mapping[str, Any], /, **options: Any) -> Any:
    """A request or a sweep, with these fields of `mdp` and options. It may be a bare `mdp`."""
    if not isinstance(document, dict):
        return document
    if document and document.keys() <= set(Description.field_names()):
        document = {"mdp": document}
    for outer in ("sweep", "request"):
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
