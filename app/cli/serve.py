"""Run the HTTP service and its web page."""

import argparse

from phistar.app.cli.terminal import OK


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="default: 8000; 0 takes any free port")
    parser.add_argument(
        "--data-dir", metavar="DIR", help="where jobs are kept (default: ~/.local/state/phistar)"
    )
    parser.add_argument(
        "--dask-scheduler", metavar="ADDRESS", help="run jobs on this Dask cluster instead of here"
    )
    parser.epilog = "These and all other settings can be given as PHISTAR_* variables."


def run(args: argparse.Namespace) -> int:
    from phistar.app.server.settings import read_settings
    from phistar.app.server.workers.processes import start_template

    settings = read_settings(
        host=args.host, port=args.port, data_dir=args.data_dir, dask_scheduler=args.dask_scheduler
    )
    start_template()  # it loads the solvers while this process loads the rest
    from phistar.app.server.http.server import serve

    serve(settings)
    return OK
