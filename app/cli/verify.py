"""Check every claim of an answer against its request or its MDP."""

import argparse

from phistar.app.cli.request import add_request_arguments, read_request
from phistar.app.cli.terminal import FAILED, OK, read_input, write_json
from phistar.app.render.progress import progress_line
from phistar.solvers.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    from phistar.app.schema.analyze import AnalyzeOptions

    add_request_arguments(parser, AnalyzeOptions)
    parser.add_argument("result", help="the answer, as from `analyze --certificates --json`")
    parser.add_argument("--json", action="store_true", help="print the verdicts as JSON")


def run(args: argparse.Namespace) -> int:
    from phistar.app.core.verification import read_result, verify
    from phistar.app.render.verification_report import Verification
    from phistar.app.schema.analyze import AnalyzeOptions, AnalyzeRequest
    from phistar.app.schema.parsing import load_json, validated
    from phistar.app.schema.verify import TIME_LIMIT

    request, saved = validated(AnalyzeRequest, read_request(args)), read_input(args.result)
    try:
        result = read_result(load_json(saved))
    except InputError as error:
        raise InputError(f"{args.result}: {error}") from None
    # A request's defaults bind the answer too. An MDP's file says nothing of the options.
    whole = args.request and args.request.lower().endswith((".json", "-"))
    names = AnalyzeOptions.model_fields.keys() if whole else request.model_fields_set - {"mdp"}
    stated = {name: getattr(request, name) for name in names}
    with progress_line("Checking"):
        found = verify(
            request.mdp.build(), result, stated, time_limit=max(TIME_LIMIT, 2 * request.time_limit)
        )
    if args.json:
        write_json(found.to_json())
    else:
        print(Verification.holding(found))
    return OK if found.passed else FAILED
