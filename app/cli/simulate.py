"""Run a learning algorithm on an MDP, beside its bounds."""

import argparse
from typing import TYPE_CHECKING

from phistar.app.cli.request import add_request_arguments, as_plain, read_request
from phistar.app.cli.tables import add_answer_options, check_outputs, show_answer
from phistar.app.cli.terminal import NOT_CLOSED, OK
from phistar.app.render.progress import progress_bar

if TYPE_CHECKING:
    from phistar.app.render.results import Simulation
    from phistar.app.schema.simulate import SimulateRequest


def configure(parser: argparse.ArgumentParser) -> None:
    from phistar.app.schema.simulate import SimulateOptions

    add_request_arguments(parser, SimulateOptions)
    add_answer_options(parser)
    parser.add_argument("--threads", type=int, help="runs at a time (default: one a core)")
    parser.add_argument(
        "--server", metavar="URL", help="run there; PHISTAR_API_KEY gives the key, if it needs one"
    )
    parser.add_argument(
        "--plot",
        metavar="FILE",
        help="draw the stopping times, or the errors, into a .pdf, .svg or .png",
    )


def run(args: argparse.Namespace) -> int:
    from phistar.app.render.figures import check_plot_path, plot
    from phistar.app.schema.parsing import validated
    from phistar.app.schema.simulate import SimulateRequest

    if args.plot:
        check_plot_path(args.plot)
    form = check_outputs(args.output)
    document = read_request(args)
    request = validated(SimulateRequest, as_plain(document) if args.server else document)
    result = _on_server(request, args.server) if args.server else _here(request, args.threads)
    show_answer(result, args, form)
    if args.plot:
        plot(result, args.plot)
    return NOT_CLOSED if result.ran_out_of_time else OK


def _here(request: "SimulateRequest", threads: int | None) -> "Simulation":
    from phistar.app.core.simulation import run_simulation
    from phistar.app.render.results import Simulation
    from phistar.app.render.simulation_report import progress_of

    with progress_bar("Computing the bounds") as update:
        found = run_simulation(
            request,
            progress=lambda so_far: update(*progress_of(so_far), request.runs),
            threads=threads,
        )
    return Simulation.holding(found)


def _on_server(request: "SimulateRequest", url: str) -> "Simulation":
    from phistar.app.library.client import Client

    with Client(url) as client:
        return client.simulate(**request.model_dump(exclude_unset=True, warnings=False))
