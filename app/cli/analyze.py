"""Compute how hard an MDP is to explore."""

import argparse
from pathlib import Path

from phistar.app.cli.outputs import add_output_options, check_outputs, show_answer
from phistar.app.cli.request import add_request_arguments, read_request
from phistar.app.cli.terminal import NOT_CLOSED, OK, SERVER_HELP
from phistar.app.render.figures import FIGURE_NAMES
from phistar.app.render.progress import progress_line


def configure(parser: argparse.ArgumentParser) -> None:
    from phistar.app.schema.analyze import AnalyzeOptions

    add_request_arguments(parser, AnalyzeOptions)
    add_output_options(parser)
    parser.add_argument(
        "--figure",
        choices=FIGURE_NAMES,
        help="what --plot draws: the chain of bounds (default), or the exploration policy's visits",
    )
    parser.add_argument(
        "--policy", metavar="FILE", type=Path, help="write the exploration policy there, as CSV"
    )
    parser.add_argument(
        "--certificates", action="store_true", help="include the proofs that `verify` checks"
    )
    parser.add_argument("--server", metavar="URL", help=SERVER_HELP)


def run(args: argparse.Namespace) -> int:
    from phistar.app.render.report import progress_of
    from phistar.app.render.results import Analysis
    from phistar.app.schema.analyze import AnalyzeRequest
    from phistar.app.schema.parsing import validated
    from phistar.solvers.inputs.values import as_plain

    check_outputs(args, [args.request], {"--policy": args.policy})
    document = read_request(args)
    request = validated(AnalyzeRequest, as_plain(document) if args.server else document)
    needed = {"certificates": args.certificates, "visits": args.plot and args.figure == "visits"}
    include = [name for name in needed if needed[name] and name not in (request.include or [])]
    if include:
        request = request.model_copy(update={"include": [*(request.include or []), *include]})
    if args.server:
        from phistar.app.library.client import Client

        with Client(args.server) as client:
            result = client.analyze(**request.model_dump(exclude_unset=True, warnings=False))
    else:
        from phistar.app.core.analysis import run_analysis

        with progress_line("Reading the MDP") as update:
            found = run_analysis(request, progress=lambda so_far: update(*progress_of(so_far)))
        result = Analysis.holding(found)
    show_answer(result, args)
    if args.policy:
        args.policy.write_bytes(result.policy_csv().encode())
    return NOT_CLOSED if result.ran_out_of_time else OK
