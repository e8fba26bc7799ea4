"""Compute how hard an MDP is to explore."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from phistar.app.cli.request import add_request_arguments, as_plain, read_request
from phistar.app.cli.tables import add_answer_options, check_outputs, show_answer
from phistar.app.cli.terminal import NOT_CLOSED, OK
from phistar.app.render.progress import progress_bar

if TYPE_CHECKING:
    from phistar.app.render.results import Analysis
    from phistar.app.schema.analyze import AnalyzeRequest


def configure(parser: argparse.ArgumentParser) -> None:
    from phistar.app.schema.analyze import AnalyzeOptions

    add_request_arguments(parser, AnalyzeOptions)
    add_answer_options(parser)
    parser.add_argument(
        "--certificates", action="store_true", help="include the proofs that `verify` checks"
    )
    parser.add_argument(
        "--server",
        metavar="URL",
        help="solve there; PHISTAR_API_KEY gives the key, if it needs one",
    )
    parser.add_argument(
        "--policy", metavar="FILE", type=Path, help="write the exploration policy there, as CSV"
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
    from phistar.app.schema.parsing import validated

    if args.plot:
        from phistar.app.render.figures import check_plot_path

        check_plot_path(args.plot)
    form = check_outputs(args.output, args.policy)
    document = read_request(args)
    request = validated(AnalyzeRequest, as_plain(document) if args.server else document)
    needed = {"certificates": args.certificates, "visits": args.plot and args.figure == "visits"}
    include = [name for name in needed if needed[name] and name not in (request.include or [])]
    if include:
        request = request.model_copy(update={"include": [*(request.include or []), *include]})
    result = _on_server(request, args.server) if args.server else _here(request)
    show_answer(result, args, form)
    if args.policy:
        args.policy.write_bytes(result.policy_csv().encode())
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
