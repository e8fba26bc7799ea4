"""Find what a log of episodes proves, and what to collect next."""

import argparse
from pathlib import Path
from typing import Any

from phistar.app.cli.outputs import add_output_options, check_outputs, show_answer
from phistar.app.cli.request import add_options, read_options
from phistar.app.cli.terminal import OK, SERVER_HELP, read_input


def configure(parser: argparse.ArgumentParser) -> None:
    from phistar.app.schema.assess import AssessRequest

    parser.add_argument(
        "file", metavar="FILE", help='a log as CSV or Parquet, or a request as .json; "-" is stdin'
    )
    values = "A value is a number, a list such as 0,1, JSON, or a .json file that holds it."
    add_options(parser.add_argument_group("the request's options", values), AssessRequest, {"log"})
    add_output_options(parser)
    parser.add_argument("--server", metavar="URL", help=SERVER_HELP)


def run(args: argparse.Namespace) -> int:
    from phistar.app.core.assessment import run_assessment
    from phistar.app.render.results import Assessment
    from phistar.app.schema.assess import AssessRequest
    from phistar.app.schema.parsing import load_json, validated
    from phistar.solvers.inputs.logs.columns import read_log_file

    options = read_options(args)
    files = {name: path for name, path in options.items() if _is_json(path)}
    check_outputs(args, [args.file, *files.values()])
    options |= {name: load_json(read_input(path)) for name, path in files.items()}
    text = read_input(args.file) if args.file == "-" or _is_json(args.file) else None
    if text is not None and (_is_json(args.file) or text.lstrip().startswith(b"{")):
        document = load_json(text)
    else:
        names = options["names"] if isinstance(options.get("names"), dict) else None
        document = {"log": read_log_file(args.file if text is None else text, names)}
    request = validated(AssessRequest, document | options if type(document) is dict else document)
    if args.server:
        from phistar.app.library.client import Client

        with Client(args.server) as client:
            result = client.assess(
                request.log, **request.model_dump(exclude_unset=True, exclude={"log"})
            )
    else:
        result = Assessment.holding(run_assessment(request))
    show_answer(result, args)
    return OK


def _is_json(value: Any) -> bool:
    return isinstance(value, str) and Path(value).suffix.lower() == ".json"
