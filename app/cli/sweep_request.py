"""A sweep from the command line: a request, with the values of --grid and the MDPs of --mdp."""

import argparse
import math
from pathlib import Path
from typing import Any

from phistar.app.cli.request import as_plain, read_request, read_value
from phistar.app.schema.parsing import validated
from phistar.app.schema.sweep import SweepRequest
from phistar.solvers.errors import InputError


def read_sweep_request(args: argparse.Namespace) -> SweepRequest:
    sources = [*map(_source, args.mdp)]
    alone = sources and not (args.request or args.catalog)
    # With no file, any entry will do to collect the flags.
    document = as_plain(read_request(_with(args, catalog="bandit") if alone else args))
    if isinstance(document, dict):
        document = document.get("sweep", document)  # as sent to /v1/jobs
    if isinstance(document, dict) and "request" not in document:
        document = {"grid": document.pop("grid", {}), "request": document}
    parts = (
        [document.get("request"), document.get("grid", {})] if isinstance(document, dict) else []
    )
    if parts and all(isinstance(part, dict) for part in parts):
        request, grid = parts
        if alone:
            del request["mdp"]
        given: dict[str, list[Any]] = {}
        for field, values in map(_axis, args.grid):
            given.setdefault(field, []).extend(values)
        document["grid"] = _with_named_mdps(args, request, grid, sources) | given
        if not document["grid"]:
            raise InputError("There is nothing to sweep. Add, say, --grid epsilon=0.1,0.01.")
    return validated(SweepRequest, document)


def _with_named_mdps(
    args: argparse.Namespace,
    request: dict[str, Any],
    grid: dict[str, Any],
    sources: list[tuple[str, str]],
) -> dict[str, Any]:
    """The grid with the MDPs of --mdp. The request's own MDP joins them."""
    named = grid.get("mdp", {})
    if not isinstance(named, dict) or not all(isinstance(mdp, dict) for mdp in named.values()):
        if sources:
            raise InputError("To add MDPs with --mdp, name those in the grid too.")
        return grid
    if not (named or sources):
        return grid
    own = request.pop("mdp", {})
    if named:  # what the request says of the MDP, flags included, holds for each
        named = {name: mdp | dict(own) for name, mdp in named.items()}
    elif own:
        named = {Path(args.request).stem if args.request else args.catalog: own}
    for name, source in sources:
        if name in named:
            raise InputError(f"Two MDPs are named {name}. Give one as --mdp NAME={source}.")
        is_file = Path(source).suffix or Path(source).is_file()
        where = (
            {"request": source, "catalog": None}
            if is_file
            else {"request": None, "catalog": source}
        )
        document = read_request(_with(args, **where))
        if not isinstance(document, dict) or "mdp" not in document:
            raise InputError(f"{source} holds no MDP.")
        named[name] = as_plain(document["mdp"])
    return {"mdp": named} | grid | {"mdp": named}


def _with(args: argparse.Namespace, **changes: Any) -> argparse.Namespace:
    return argparse.Namespace(**vars(args) | changes)


def _source(text: str) -> tuple[str, str]:
    name, given, source = text.partition("=")
    return (name, source) if given else (Path(text).stem, text)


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
