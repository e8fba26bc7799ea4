"""A request from the command line: a file or a catalogue entry, and a flag for each field."""

import argparse
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phistar.app.cli.terminal import read_input
from phistar.solvers.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

_OPTION, _FIELD = "option:", "mdp:"  # prefixes in the namespace, which keep them apart


def add_request_arguments(parser: argparse.ArgumentParser, *options: type["BaseModel"]) -> None:
    """The file, the fields of `mdp`, and those of `options` that have no flag yet."""
    from phistar.app.schema.mdp import MDPSpec
    from phistar.solvers.inputs.forms import FORMS

    parser.add_argument(
        "request",
        nargs="?",
        metavar="FILE",
        help='a request as JSON, or an MDP as .json, .npz, .mat, .csv or .parquet; "-" is stdin',
    )
    values = "A value is a number, a word, a list such as a,b or JSON. It replaces the file's."
    group = parser.add_argument_group("the MDP", values)
    group.add_argument("--catalog", metavar="NAME", help="a built-in MDP, in place of FILE")
    for flag, pair, meaning in (
        ("--parameter", "NAME=VALUE", "of the catalogue entry, such as states=30"),
        ("--name", "ROLE=NAME", "which array or column of FILE is which, such as rewards=R2"),
    ):
        group.add_argument(flag, action="append", default=[], metavar=pair, help=meaning)
    companions = {form.companion for form in FORMS.values() if form.companion}
    _add_flags(group, MDPSpec, _FIELD, {*FORMS, *companions, "notes", "sparse_rewards"})
    group = parser.add_argument_group("the request's options")
    for model in options:
        add_options(group, model, {"mdp"})


def add_options(group: Any, model: type["BaseModel"], skipped: set[str]) -> None:
    _add_flags(group, model, _OPTION, skipped)


def read_options(args: argparse.Namespace) -> dict[str, Any]:
    from phistar.solvers.inputs.files import read_document

    options = _flags(args, _OPTION)
    if path := guess_path(args):
        options["guess"] = read_document(read_input(path), Path(path).suffix, {}, {})["mdp"]
    return options


def guess_path(args: argparse.Namespace) -> str | None:
    guess = _flags(args, _OPTION).get("guess")
    return guess if isinstance(guess, str) else None


def read_request(args: argparse.Namespace, path: str | None = None) -> Any:
    """The request, not yet validated, with any NumPy arrays of its file. `path` replaces FILE."""
    from phistar.solvers.inputs.files import read_document, with_fields

    path, fields = path or args.request, _flags(args, _FIELD)
    if args.parameter:
        fields["parameters"] = {
            name: read_value(text) for name, text in _pairs(args.parameter, "--parameter").items()
        }
    if args.catalog:
        fields["catalog"] = args.catalog
    if path:
        names = _pairs(args.name, "--name")
        document = read_document(read_input(path), Path(path).suffix, fields, names)
    elif args.catalog:
        document = with_fields({}, fields)
    else:
        raise InputError("Give a file, or name a built-in MDP with --catalog.")
    return with_fields(document, {}, **read_options(args))


def read_value(text: str) -> Any:
    """A number, true or false, JSON, a list with commas, or else the text itself."""
    text = text.strip()
    for read in (int, float, json.loads):
        with suppress(ValueError, RecursionError):
            return read(text)
    if "," in text:
        return [read_value(word) for word in text.split(",") if word.strip()]
    return {"true": True, "false": False}.get(text.lower(), text)


def _add_flags(group: Any, model: type["BaseModel"], prefix: str, skipped: set[str]) -> None:
    from phistar.app.schema.base import takes_list

    for name, field in model.model_fields.items():
        if name in skipped:
            continue
        meaning = (field.description or "").replace("`", "").replace("%", "%%")
        how: dict[str, Any] = {"type": read_value, "metavar": "X"}
        if takes_list(field.annotation):
            how["type"] = lambda text: read_value(text if text.startswith("[") else f"{text},")
        elif field.annotation is float:
            how["type"] = lambda text: text if "," in text else read_value(text)  # it is no list
        elif field.annotation is bool or name in ("normalize", "terminal_step"):
            how = {"action": argparse.BooleanOptionalAction}
        with suppress(argparse.ArgumentError):  # the command has this flag already
            group.add_argument(
                f"--{name.replace('_', '-')}", dest=prefix + name, help=meaning, **how
            )


def _flags(args: argparse.Namespace, prefix: str) -> dict[str, Any]:
    return {
        name.removeprefix(prefix): value
        for name, value in vars(args).items()
        if name.startswith(prefix) and value is not None
    }


def _pairs(words: list[str], flag: str) -> dict[str, str]:
    if bare := [word for word in words if "=" not in word]:
        raise InputError(f"{flag} {bare[0]} has no value. Write it as NAME=VALUE.")
    return {name.strip(): value for name, _, value in (word.partition("=") for word in words)}
