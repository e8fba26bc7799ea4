"""Compile the solvers now, so that no later command has to."""

import argparse

from phistar.app.cli.terminal import OK
from phistar.app.render.progress import progress_line
from phistar.solvers.numerics.machine import cores

_MOST_PROCESSES = 4  # more would mostly compile the same kernels


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "They are cached beside the package, or under NUMBA_CACHE_DIR if that is set."


def run(args: argparse.Namespace) -> int:
    from phistar.app.core.warmup import warm_up

    with progress_line("Loading the solvers"):
        warm_up(helpers=min(cores(), _MOST_PROCESSES) - 1)
    print("The solvers are compiled and cached.")
    return OK
