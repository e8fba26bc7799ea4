"""Check every claim of an answer against its request."""

import argparse

from phistar.app.cli.terminal import FAILED, OK, read_input, write_json
from phistar.app.render.progress import progress_bar
from phistar.solvers.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("request", help='the request, as a JSON file or "-" for stdin')
    parser.add_argument("result", help="its answer, as from `analyze --certificates --json`")
    parser.add_argument("--json", action="store_true", help="print the verdicts as JSON")


def run(args: argparse.Namespace) -> int:
    from phistar.app.core.verification import read_result, verify
    from phistar.app.render.verification_report import Verification
    from phistar.app.schema.analyze import AnalyzeRequest
    from phistar.app.schema.parsing import load_json, parse
    from phistar.app.schema.verify import TIME_LIMIT

    path = args.request
    documents = read_input(args.request), read_input(args.result)
    try:
        request = parse(AnalyzeRequest, documents[0])
        path = args.result
        result = read_result(load_json(documents[1]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    stated = {name: value for name, value in request if name != "mdp"}
    seconds = max(TIME_LIMIT, 2 * request.time_limit)
    with progress_bar("Checking"):
        found = verify(request.mdp.build(), result, stated, time_limit=seconds)
    if args.json:
        write_json(found.to_json())
    else:
        print(Verification.holding(found))
    return OK if found.passed else FAILED
