"""Run one request over a grid of values. If it is interrupted, run it again to resume."""

import argparse
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phistar.app.cli.tables import FORMATS, add_table_options, check_outputs
from phistar.app.cli.terminal import FAILED, NOT_CLOSED, OK, read_input
from phistar.app.render.progress import progress_bar
from phistar.solvers.errors import InputError

if TYPE_CHECKING:
    from phistar.app.render.results import Sweep
    from phistar.app.schema.sweep import SweepRequest


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "request",
        help='a JSON file, or "-": {"request": ..., "grid": ...}, or a plain request with --grid',
    )
    parser.add_argument(
        "--grid",
        action="append",
        default=[],
        metavar="FIELD=A,B,...",
        help="such as epsilon=0.1,0.01 or mdp.horizon=10,20; may be repeated",
    )
    parser.add_argument(
        "--format", choices=list(FORMATS.values()), help="default: by --output's name, or table"
    )
    parser.add_argument(
        "--json", action="store_const", const="json", dest="format", help="as --format json"
    )
    parser.add_argument("--output", "-o", metavar="FILE", type=Path, help="write there")
    add_table_options(parser)
    parser.add_argument("--plot", metavar="FILE", help="draw a figure into a .pdf, .svg or .png")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--server", metavar="URL", help="run there, with PHISTAR_API_KEY as the key")
    where.add_argument("--dask-scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def run(args: argparse.Namespace) -> int:
    from phistar.app.render.figures import check_plot_path, plot

    if args.plot:
        check_plot_path(args.plot)
    form = check_outputs(args.output, form=args.format)
    with _on_server(args) if args.server else _here(args) as sweep:
        text = sweep.render(form, args.digits, args.full)
        if args.output:
            args.output.write_bytes(text)
        elif form == "table":
            print(text.decode(), end="", flush=True)
        else:
            sys.stdout.buffer.write(text)
            sys.stdout.buffer.flush()
    if args.plot:
        plot(sweep, args.plot)
    return _exit_code(sweep)


@contextmanager
def _here(args: argparse.Namespace) -> Iterator["Sweep"]:
    """The finished points are kept until the block has written them."""
    from phistar.app.server.settings import read_settings
    from phistar.app.server.workers.supervisor import start_template

    settings = read_settings(dask_scheduler=args.dask_scheduler)
    start_template()  # it loads the solvers while this process reads the request
    from phistar.app.server.jobs.resumable import ResumableSweep

    work = ResumableSweep(_read(args.request, args.grid), settings)
    with progress_bar("Loading the solvers", local=False) as update:
        sweep = work.run(lambda done, total: update(f"{done} of {total} points", done, total))
    yield sweep
    work.forget()


@contextmanager
def _on_server(args: argparse.Namespace) -> Iterator["Sweep"]:
    from phistar.app.library.client import Client

    asked = _read(args.request, args.grid)
    with Client(args.server) as client:
        yield client.sweep(grid=asked.grid, **{"mdp": {}, **asked.request})


def _read(path: str, axes: list[str]) -> "SweepRequest":
    from phistar.app.schema.parsing import load_json, validated
    from phistar.app.schema.sweep import SweepRequest

    document = load_json(read_input(path))
    if isinstance(document, dict):
        document = document.get("sweep", document)  # as sent to /v1/jobs
    if isinstance(document, dict) and "request" not in document:
        document = {"grid": document.pop("grid", {}), "request": document}
    if isinstance(document, dict) and isinstance(document.setdefault("grid", {}), dict):
        given: dict[str, list[Any]] = {}
        for field, values in map(_axis, axes):
            given.setdefault(field, []).extend(values)
        document["grid"] |= given
        if not document["grid"]:
            raise InputError("There is nothing to sweep. Add, say, --grid epsilon=0.1,0.01.")
    return validated(SweepRequest, document)


def _axis(text: str) -> tuple[str, list[Any]]:
    field, _, values = text.partition("=")
    if not (words := values.replace(",", " ").split()):
        raise InputError(f"--grid {text} has no values. Write it as epsilon=0.1,0.01.")
    return field.strip(), list(map(_value, words))


def _value(word: str) -> Any:
    """An integer past 64 bits is a float, as it would be in JSON."""
    for read, limit in ((int, 2**63), (float, math.inf)):
        with suppress(ValueError):
            if abs(number := read(word)) < limit:
                return number
    return {"true": True, "false": False}.get(word.lower(), word)


def _exit_code(sweep: "Sweep") -> int:
    failed = [point for point in sweep.points if point.error]
    if failed:
        print(f"phistar: {len(failed)} of {len(sweep.points)} points failed.", file=sys.stderr)
        return FAILED
    late = any(point.result and point.result.ran_out_of_time for point in sweep.points)
    return NOT_CLOSED if late else OK
