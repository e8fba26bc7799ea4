"""The command line. Each command is a module with `configure(parser)` and `run(args)`."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from phistar import __version__
from phistar.app.cli.terminal import BAD_INPUT, FAILED, INTERRUPTED
from phistar.app.errors import ServerError
from phistar.app.render.text import SPELT, printable
from phistar.solvers.errors import InputError

_COMMANDS = ("analyze", "verify", "simulate", "assess", "sweep", "catalog", "serve", "warmup")
_EXIT_CODES = (
    "exit codes: 0 done; 1 a check or the server failed; 2 bad input; 3 the time limit passed, "
    "and the brackets so far were printed"
)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if argv is None and words[:1] != ["serve"]:
        # Collecting among the objects that imports make is a fifth of a short command's time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=SPELT)  # not every console has φ and ε
    args = _parser(words[0] if words and words[0] in _COMMANDS else None).parse_args(words)
    try:
        code: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain at its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (InputError, OSError, ServerError) as error:
        print(f"phistar: {printable(str(error))}", file=sys.stderr)
        return FAILED if isinstance(error, ServerError) else BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return code


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen command gets its options, which may load the request's schema."""
    parser = argparse.ArgumentParser(
        prog="phistar",
        description="Certified exploration complexities of finite-horizon MDPs.",
        epilog=_EXIT_CODES,
    )
    parser.add_argument("--version", action="version", version=f"phistar {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [chosen] if chosen else _COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        if chosen:
            module.configure(command)
        command.set_defaults(run=module.run)
    return parser
