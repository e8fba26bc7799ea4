"""Run a learning algorithm on the MDP of a request, beside its bounds."""

import argparse
from typing import TYPE_CHECKING

from phistar.app.cli.terminal import NOT_CLOSED, OK, read_input, write_json
from phistar.app.render.progress import progress_bar

if TYPE_CHECKING:
    from phistar.app.render.results import Simulation
    from phistar.app.schema.simulate import SimulateRequest

_OVERRIDES = ("algorithm", "runs", "seed", "max_episodes")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("request", help='a JSON file as for POST /v1/simulate, or "-" for stdin')
    parser.add_argument("--json", action="store_true", help="print the whole answer, as JSON")
    for field in _OVERRIDES:
        parser.add_argument(
            f"--{field.replace('_', '-')}",
            type=str if field == "algorithm" else _number,
            help=f"in place of the request's {field}",
        )
    parser.add_argument("--threads", type=int, help="runs at a time (default: one a core)")
    parser.add_argument(
        "--server", metavar="URL", help="run there; PHISTAR_API_KEY gives the key, if it needs one"
    )
    parser.add_argument(
        "--plot", metavar="FILE", help="draw the stopping times into a .pdf, .svg or .png"
    )


def _number(text: str) -> float:
    """Takes 1e6 too, and keeps every digit of a long seed."""
    return int(text) if text.isdecimal() else float(text)


def run(args: argparse.Namespace) -> int:
    from phistar.app.render.figures import check_plot_path, plot
    from phistar.app.schema.parsing import load_json, validated
    from phistar.app.schema.simulate import SimulateRequest

    if args.plot:
        check_plot_path(args.plot)
    given = load_json(read_input(args.request))
    if isinstance(given, dict):
        given |= {key: vars(args)[key] for key in _OVERRIDES if vars(args)[key] is not None}
    request = validated(SimulateRequest, given)
    result = _on_server(request, args.server) if args.server else _here(request, args.threads)
    if args.json:
        write_json(result.to_json())
    else:
        print(result)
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
