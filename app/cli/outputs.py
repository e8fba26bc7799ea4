"""The options of the commands that show an answer, and the files that they write."""

import argparse
import os
import stat
import sys
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from phistar.app.cli.terminal import write_json
from phistar.app.render.figures import check_plot_path, plot
from phistar.solvers.errors import InputError
from phistar.solvers.numerics.digits import DIGITS, MOST_DIGITS

if TYPE_CHECKING:
    from phistar.app.render.results import Tabular

FORMATS = {".json": "json", ".csv": "csv", ".tex": "latex", ".txt": "table"}


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(format=None, figure=None)
    parser.add_argument(
        "--digits",
        type=int,
        choices=range(1, MOST_DIGITS + 1),
        metavar="N",
        help=f"significant digits of a table (default {DIGITS}, and fewer in a short one)",
    )
    parser.add_argument("--full", action="store_true", help="show all that was computed")
    parser.add_argument("--json", action="store_true", help="give the whole answer, as JSON")
    parser.add_argument(
        "--output", "-o", metavar="FILE", type=Path, help=f"write a file: {', '.join(FORMATS)}"
    )
    parser.add_argument("--plot", metavar="FILE", help="draw a figure into a .pdf, .svg or .png")


def check_outputs(
    args: argparse.Namespace,
    inputs: Iterable[str | Path | None],
    more: Mapping[str, str | Path | None] | None = None,
) -> None:
    """Refuses, before the work, an output that cannot be written or that would destroy a file.

    `inputs` are all that the command reads, and `more` its own outputs, by their flags.
    """
    if args.plot:
        check_plot_path(args.plot)
    taken = {_identity(sys.stdout): "standard output"}
    for name in filter(None, inputs):
        taken[_identity(sys.stdin if name == "-" else name)] = f"the input {name}"
    for flag, name in {"--output": args.output, "--plot": args.plot, **(more or {})}.items():
        if not name:
            continue
        if Path(name).is_dir():
            raise InputError(f"{flag} {name} is a folder. Name a file in it.")
        if not (folder := Path(name).parent).is_dir():
            raise InputError(f"There is no folder {folder} for the output. Make it first.")
        if (file := _identity(name)) and file in taken:
            raise InputError(f"{flag} {name} would overwrite {taken[file]}. Choose another name.")
        taken[file] = f"the file of {flag}"
    output_format(args)


def output_format(args: argparse.Namespace) -> str:
    if form := args.format or FORMATS.get(args.output.suffix.lower() if args.output else ".txt"):
        return str(form)
    raise InputError(f"End the output's name in one of {', '.join(FORMATS)}.")


def show_answer(result: "Tabular", args: argparse.Namespace) -> None:
    if args.json:
        write_json(result.to_json())
    else:
        print(result.to_text(args.digits, args.full))
    if args.output:
        args.output.write_bytes(result.render(output_format(args), args.digits, args.full))
    if args.plot:
        plot(result, args.plot, args.figure)


def _identity(file: str | Path | IO[Any]) -> Hashable:
    """Equal for all names and links of one file. None for a device or a pipe."""
    try:
        found = Path(file).stat() if isinstance(file, str | Path) else os.fstat(file.fileno())
    except OSError:  # it is yet to be made
        return os.path.normcase(os.path.realpath(file)) if isinstance(file, str | Path) else None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
