"""List the built-in MDPs, or describe one."""

import argparse
import json

from phistar.app.cli.terminal import OK, write_json
from phistar.app.render.text import table_lines


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="the entry to describe")
    parser.add_argument(
        "--json",
        action="store_true",
        help="print the list as JSON or, with a name, a request for `phistar analyze`",
    )


def run(args: argparse.Namespace) -> int:
    from phistar.app.schema.catalog import describe_entry
    from phistar.solvers.inputs.catalog import CATALOG, find_entry

    if args.name is None:
        if args.json:
            write_json(json.dumps([describe_entry(name).to_dict() for name in CATALOG]).encode())
        else:
            rows = [[name, entry.description] for name, entry in CATALOG.items()]
            print(*table_lines([["name", "description"], *rows]), sep="\n")
        return OK

    entry = find_entry(args.name)
    if args.json:
        # The horizon is left out, so that it follows parameters that are edited.
        request = {"mdp": {"catalog": args.name, "parameters": entry.defaults}}
        write_json(json.dumps(request, indent=2).encode())
        return OK
    print(f"{entry.description}\nSource: {entry.source}.\nHorizon: {entry.horizon(entry.defaults)}")
    rows = [["parameter", "default", "allowed", "meaning"]]
    for name, parameter in entry.parameters.items():
        rows.append([name, json.dumps(parameter.default), parameter.allowed, parameter.description])
    print(*table_lines(rows), sep="\n")
    print(f"Run it: phistar analyze --catalog {args.name}")
    return OK
