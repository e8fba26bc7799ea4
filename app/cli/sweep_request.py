"""A sweep from the command line: a request, with the values of --grid and the MDPs of --mdp."""

import argparse
import math
from pathlib import Path
from typing import Any

from phistar.app.cli.request import read_request, read_value
from phistar.app.schema.parsing import validated
from phistar.app.schema.sweep import SweepRequest
from phistar.solvers.errors import InputError
from phistar.solvers.inputs.forms import FORMS
from phistar.solvers.inputs.values import as_plain


def read_sweep_request(args: argparse.Namespace) -> SweepRequest:
    alone = args.mdp and not (args.request or args.catalog)
    # With no file, any entry will do to collect the flags.
    document = as_plain(read_request(_with(args, catalog="bandit") if alone else args))
    if alone:
        del document["mdp"]
    if isinstance(document, dict):
        document = document.get("sweep", document)  # as sent to /v1/jobs
    if isinstance(document, dict) and "request" not in document:
        document = {"grid": document.pop("grid", {}), "request": document}
    if _holds_objects(document):
        grid = document.get("grid", {})
        if named := _named_mdps(args, document["request"], grid.get("mdp", {})):
            grid = {"mdp": None} | grid | {"mdp": named}  # first, so that it varies slowest
        given: dict[str, list[Any]] = {}
        if isinstance(document["request"].get("algorithm"), list):
            given["algorithm"] = document["request"].pop("algorithm")
        for field, values in map(_axis, args.grid):
            given.setdefault(field, []).extend(values)
        document["grid"] = grid | given
        if not document["grid"]:
            raise InputError("There is nothing to sweep. Add, say, --grid epsilon=0.1,0.01.")
    return validated(SweepRequest, document)


def _named_mdps(args: argparse.Namespace, request: dict[str, Any], listed: Any) -> dict[str, Any]:
    """Those of the grid and of --mdp. They take the place of the request's `mdp`: a whole MDP
    joins them, and other fields, such as --horizon, hold for each."""
    if args.mdp and not _holds_objects(listed):
        raise InputError("To add MDPs with --mdp, name those in the grid too.")
    own = request.get("mdp", {})
    if not (_holds_objects(listed) and (listed or args.mdp) and isinstance(own, dict)):
        return {}
    request.pop("mdp", None)
    named = dict(listed)
    if own.keys() & FORMS:
        named, own = {Path(args.request or args.catalog).stem: own} | named, {}
    for text in args.mdp:
        name, source = text.split("=", 1) if "=" in text else (Path(text).stem, text)
        if name in named:
            raise InputError(f"Two MDPs are named {name}. Give one as --mdp NAME={source}.")
        named[name] = _read_mdp(args, source)
    return {name: mdp | own for name, mdp in named.items()}


def _read_mdp(args: argparse.Namespace, source: str) -> Any:
    file = source if Path(source).suffix or Path(source).is_file() else None
    document = read_request(_with(args, request=file, catalog=None if file else source))
    if not (isinstance(document, dict) and isinstance(document.get("mdp"), dict)):
        raise InputError(f"{source} holds no MDP.")
    return as_plain(document["mdp"])


def _holds_objects(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(inner, dict) for inner in value.values())


def _with(args: argparse.Namespace, **changes: Any) -> argparse.Namespace:
    return argparse.Namespace(**vars(args) | changes)


def _axis(text: str) -> tuple[str, list[Any]]:
    field, _, values = text.partition("=")
    if not (words := values.replace(",", " ").split()):
        raise InputError(f"--grid {text} has no values. Write it as epsilon=0.1,0.01.")
    return field.strip(), list(map(_value, words))


def _value(word: str) -> Any:
    """What JSON cannot hold stays a word, and its point is refused by name."""
    value = read_value(word)
    if type(value) is int and abs(value) >= 2**63:
        value = float(word)
    return word if isinstance(value, float) and not math.isfinite(value) else value
