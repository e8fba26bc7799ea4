"""Compute how hard the MDP of a request is to explore."""

import argparse
from typing import TYPE_CHECKING

from phistar.app.cli.terminal import NOT_CLOSED, OK, read_input, write_json
from phistar.app.render.progress import progress_bar

if TYPE_CHECKING:
    from phistar.app.render.results import Analysis
    from phistar.app.schema.analyze import AnalyzeRequest


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("request", help='a JSON file as for POST /v1/analyze, or "-" for stdin')
    parser.add_argument("--json", action="store_true", help="print the whole answer, as JSON")
    parser.add_argument(
        "--certificates", action="store_true", help="include the proofs that `verify` checks"
    )
    parser.add_argument(
        "--server",
        metavar="URL",
        help="solve there; PHISTAR_API_KEY gives the key, if it needs one",
    )
    parser.add_argument("--plot", metavar="FILE", help="draw a figure into a .pdf, .svg or .png")
    parser.add_argument(
        "--figure",
        choices=["bounds", "visits"],
        default="bounds",
        help="what --plot draws: the chain of bounds (default), or the exploration policy's visits",
    )


def run(args: argparse.Namespace) -> int:
    from phistar.app.schema.analyze import AnalyzeRequest
    from phistar.app.schema.parsing import parse

    if args.plot:
        from phistar.app.render.figures import check_plot_path

        check_plot_path(args.plot)
    request = parse(AnalyzeRequest, read_input(args.request))
    needed = {"certificates": args.certificates, "visits": args.plot and args.figure == "visits"}
    include = [name for name in needed if needed[name] and name not in (request.include or [])]
    if include:
        request = request.model_copy(update={"include": [*(request.include or []), *include]})
    result = _on_server(request, args.server) if args.server else _here(request)
    if args.json:
        write_json(result.to_json())
    else:
        print(result)
    if args.plot:
        from phistar.app.render.figures import plot

        plot(result, args.plot, args.figure)
    return NOT_CLOSED if result.ran_out_of_time else OK


def _here(request: "AnalyzeRequest") -> "Analysis":
    from phistar.app.core.analysis import run_analysis
    from phistar.app.render.report import progress_of
    from phistar.app.render.results import Analysis

    with progress_bar("Reading the MDP") as update:
        found = run_analysis(request, progress=lambda so_far: update(*progress_of(so_far)))
    return Analysis.holding(found)


def _on_server(request: "AnalyzeRequest", url: str) -> "Analysis":
    from phistar.app.library.client import Client

    with Client(url) as client:
        return client.analyze(**request.model_dump(exclude_unset=True, warnings=False))
