"""The options of the commands that print a table, and the files that they write."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from phistar.app.cli.terminal import write_json
from phistar.solvers.errors import InputError
from phistar.solvers.numerics.digits import DIGITS, MOST_DIGITS

if TYPE_CHECKING:
    from phistar.app.render.results import Analysis, Simulation

FORMATS = {".json": "json", ".csv": "csv", ".tex": "latex", ".txt": "table"}


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--digits",
        type=int,
        choices=range(1, MOST_DIGITS + 1),
        default=DIGITS,
        metavar="N",
        help=f"significant digits of a table for reading (default {DIGITS})",
    )
    parser.add_argument("--full", action="store_true", help="unfold the worst-case formulas")


def add_answer_options(parser: argparse.ArgumentParser) -> None:
    add_table_options(parser)
    parser.add_argument("--json", action="store_true", help="print the whole answer, as JSON")
    parser.add_argument(
        "--output",
        "-o",
        metavar="FILE",
        type=Path,
        help="also write the table there: .tex, .csv, .txt or .json",
    )


def check_outputs(table: Path | None, policy: Path | None = None, form: str | None = None) -> str:
    """To call before a long solve. Returns the table's format: `form`, or that of its file."""
    for file in filter(None, [table, policy]):
        if not file.parent.is_dir():
            raise InputError(f"There is no folder {file.parent} for the output. Make it first.")
    if form := form or (FORMATS.get(table.suffix.lower()) if table else "table"):
        return form
    raise InputError(f"End the output's name in one of {', '.join(FORMATS)}.")


def show_answer(result: "Analysis | Simulation", args: argparse.Namespace, form: str) -> None:
    if args.json:
        write_json(result.to_json())
    else:
        print(result.to_text(args.digits, args.full))
    if args.output:
        args.output.write_bytes(result.render(form, args.digits, args.full))
