"""Check an answer's certificates against its request, without a solver."""

import argparse

from phistar.app.cli.terminal import FAILED, OK, print_table, read_input
from phistar.app.render.progress import progress_bar
from phistar.app.render.text import paragraph
from phistar.solvers.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("request", help='the request, as a JSON file or "-" for stdin')
    parser.add_argument("result", help="its answer, as from `analyze --certificates --json`")


def run(args: argparse.Namespace) -> int:
    from phistar.app.core.verification import verify
    from phistar.app.schema.analyze import AnalyzeRequest
    from phistar.app.schema.answer import Analysis
    from phistar.app.schema.parsing import parse

    path = args.request
    documents = read_input(args.request), read_input(args.result)
    try:
        request = parse(AnalyzeRequest, documents[0])
        path = args.result
        result = parse(Analysis, documents[1])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    with progress_bar("Checking"):
        verification = verify(request.mdp.build(), request, result)
    print_table(("what", "verdict", "detail"), verification.checks)
    if failed := verification.subjects("FAILED"):
        summary = f"NOT VERIFIED. Failed: {', '.join(failed)}."
    elif verification.passed:
        summary = f"Verified: {len(verification.subjects('proved'))} proved by certificates, "
        summary += f"{len(verification.subjects('recomputed'))} recomputed."
    else:
        summary = "NOT VERIFIED. Nothing in this answer can be checked without a solver."
    print(f"\n{paragraph(summary)}")
    if unchecked := verification.subjects("not checked"):
        print(paragraph(f"Not checked: {', '.join(unchecked)}."))
    return OK if verification.passed else FAILED
