"""Run one request over several MDPs or a grid of values. Run it again to resume it."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from phistar.app.cli.request import add_request_arguments
from phistar.app.cli.tables import FORMATS, add_table_options, check_outputs
from phistar.app.cli.terminal import FAILED, NOT_CLOSED, OK
from phistar.app.render.progress import progress_bar

if TYPE_CHECKING:
    from phistar.app.render.results import Sweep


def configure(parser: argparse.ArgumentParser) -> None:
    from phistar.app.schema.analyze import AnalyzeOptions
    from phistar.app.schema.simulate import SimulateOptions

    parser.add_argument(
        "--mdp",
        action="append",
        default=[],
        metavar="[NAME=]SOURCE",
        help="a file or a catalogue entry to compare, such as mine=model.npz; may be repeated",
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
    add_request_arguments(parser, AnalyzeOptions, SimulateOptions)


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
    from phistar.app.server.workers.processes import start_template

    settings = read_settings(dask_scheduler=args.dask_scheduler)
    start_template()  # it loads the solvers while this process reads the request
    from phistar.app.cli.sweep_request import read_sweep_request
    from phistar.app.server.jobs.resumable import ResumableSweep

    work = ResumableSweep(read_sweep_request(args), settings)
    with progress_bar("Loading the solvers", local=False) as update:
        sweep = work.run(lambda done, total: update(f"{done} of {total} points", done, total))
    yield sweep
    work.forget()


@contextmanager
def _on_server(args: argparse.Namespace) -> Iterator["Sweep"]:
    from phistar.app.cli.sweep_request import read_sweep_request
    from phistar.app.library.client import Client

    asked = read_sweep_request(args)
    with Client(args.server) as client:
        yield client.sweep(grid=asked.grid, **{"mdp": {}, **asked.request})


def _exit_code(sweep: "Sweep") -> int:
    failed = [point for point in sweep.points if point.error]
    if failed:
        print(f"phistar: {len(failed)} of {len(sweep.points)} points failed.", file=sys.stderr)
        return FAILED
    late = any(point.result and point.result.ran_out_of_time for point in sweep.points)
    return NOT_CLOSED if late else OK
