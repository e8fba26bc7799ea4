"""The program of the server's children: the template, or a worker that is no copy of it.

The template compiles or loads every kernel once, so a killed worker is replaced in milliseconds.
"""

import gc
import signal
import sys
from multiprocessing.connection import Connection

from phistar.app.server.workers.child import (
    ask_kernel_to_end_with_parent,
    serve_forks,
    serve_tasks,
)


def _main(role: str, descriptor: str) -> None:
    ask_kernel_to_end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server to act on
    parent = Connection(int(descriptor))

    # The imports are slow, and the process must not outlive the server meanwhile.
    import phistar.app.server.jobs.pieces  # noqa: F401
    from phistar.app.core.warmup import warm_up

    if role == "worker":
        serve_tasks(parent)
        return
    warm_up()
    gc.freeze()  # or each worker's collector would touch, and so copy, every shared page
    serve_forks(parent)


if __name__ == "__main__":
    _main(*sys.argv[1:])
