"""Run a learning algorithm on an MDP, beside its bounds."""

import argparse

from phistar.app.cli.outputs import add_output_options, check_outputs, show_answer
from phistar.app.cli.request import add_request_arguments, guess_path, read_request
from phistar.app.cli.terminal import NOT_CLOSED, OK, SERVER_HELP
from phistar.app.render.progress import progress_line


def configure(parser: argparse.ArgumentParser) -> None:
    from phistar.app.schema.simulate import SimulateOptions

    add_request_arguments(parser, SimulateOptions)
    add_output_options(parser)
    parser.add_argument("--threads", type=int, help="runs at a time (default: one a core)")
    parser.add_argument("--server", metavar="URL", help=SERVER_HELP)


def run(args: argparse.Namespace) -> int:
    from phistar.app.render.results import Simulation
    from phistar.app.render.simulation_report import progress_of
    from phistar.app.schema.parsing import validated
    from phistar.app.schema.simulate import SimulateRequest
    from phistar.solvers.inputs.values import as_plain

    check_outputs(args, [args.request, guess_path(args)])
    document = read_request(args)
    request = validated(SimulateRequest, as_plain(document) if args.server else document)
    if args.server:
        from phistar.app.library.client import Client

        with Client(args.server) as client:
            result = client.simulate(**request.model_dump(exclude_unset=True, warnings=False))
    else:
        from phistar.app.core.simulation import run_simulation

        with progress_line("Computing the bounds") as update:
            found = run_simulation(
                request,
                progress=lambda so_far: update(*progress_of(so_far), request.runs),
                threads=args.threads,
            )
        result = Simulation.holding(found)
    show_answer(result, args)
    return NOT_CLOSED if result.ran_out_of_time else OK
