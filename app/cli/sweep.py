"""Run one request over several MDPs or a grid of values. Run it again to resume it."""

import argparse
import sys
from typing import TYPE_CHECKING

from phistar.app.cli.outputs import FORMATS, add_output_options, check_outputs, output_format
from phistar.app.cli.request import add_request_arguments, guess_path
from phistar.app.cli.terminal import FAILED, NOT_CLOSED, OK, SERVER_HELP
from phistar.app.render.figures import plot
from phistar.app.render.progress import progress_line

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
    add_output_options(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--server", metavar="URL", help=SERVER_HELP)
    where.add_argument("--dask-scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add_request_arguments(parser, AnalyzeOptions, SimulateOptions)


def run(args: argparse.Namespace) -> int:
    args.format = "json" if args.json else args.format
    sources = (text.split("=", 1)[-1] for text in args.mdp)
    check_outputs(args, [args.request, guess_path(args), *sources])
    sweep = _on_server(args) if args.server else _here(args)
    if args.plot:
        plot(sweep, args.plot)
    if failed := sum(bool(point.error) for point in sweep.points):
        print(f"phistar: {failed} of {len(sweep.points)} points failed.", file=sys.stderr)
        return FAILED
    late = any(point.result and point.result.ran_out_of_time for point in sweep.points)
    return NOT_CLOSED if late else OK


def _here(args: argparse.Namespace) -> "Sweep":
    from phistar.app.server.settings import read_settings
    from phistar.app.server.workers.processes import start_template

    settings = read_settings(dask_scheduler=args.dask_scheduler)
    start_template()  # it loads the solvers while this process reads the request
    from phistar.app.cli.sweep_request import read_sweep_request
    from phistar.app.server.jobs.resumable import ResumableSweep

    work = ResumableSweep(read_sweep_request(args), settings)
    with progress_line("Loading the solvers", local=False) as update:
        sweep = work.run(lambda done, total: update(f"{done} of {total} points", done, total))
    _write(sweep, args)
    work.forget()  # only now, so that a failure to write loses no point
    return sweep


def _on_server(args: argparse.Namespace) -> "Sweep":
    from phistar.app.cli.sweep_request import read_sweep_request
    from phistar.app.library.client import Client

    asked = read_sweep_request(args)
    with Client(args.server) as client:
        sweep = client.sweep(grid=asked.grid, **{"mdp": {}, **asked.request})
    _write(sweep, args)
    return sweep


def _write(sweep: "Sweep", args: argparse.Namespace) -> None:
    text = sweep.render(form := output_format(args), args.digits, args.full)
    if args.output:
        args.output.write_bytes(text)
    elif form == "table":
        print(text.decode(), end="", flush=True)
    else:
        sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()
