"""Imported only by the fork server, the process of which every worker is a copy.

Kernels are compiled or loaded once, here, so a killed worker is replaced in milliseconds.
"""

import gc
import signal

from phistar.app.server.workers.child import ask_kernel_to_end_with_parent


def _prepare() -> None:
    ask_kernel_to_end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server to act on

    # The imports are slow, and the process must not outlive the server meanwhile.
    import phistar.app.server.jobs.pieces  # noqa: F401
    from phistar.app.core.warmup import warm_up

    warm_up()
    gc.freeze()  # or each worker's collector would touch, and so copy, every shared page


_prepare()
