"""A progress bar that shows only for long work, and only where someone is watching."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Protocol

from phistar.app.render.text import printable
from phistar.solvers.numerics import clock

_DELAY = 0.5
_COMPILING = "Compiling the solvers (only on their first use)"


class Update(Protocol):
    def __call__(
        self, text: str, done: float | None = None, total: float | None = None
    ) -> None: ...


@contextmanager
def progress_bar(description: str, *, local: bool = True, shown: bool = True) -> Iterator[Update]:
    """Draws on standard error. For `local` work, it also says when kernels are being compiled."""
    # rich draws in a notebook only through ipywidgets.
    watched = find_spec("ipywidgets") if "ipykernel" in sys.modules else sys.stderr.isatty()
    if not (shown and watched):
        yield lambda text, done=None, total=None: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bar = Progress(
        BarColumn(20),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(description, total=None)

    def update(text: str, done: float | None = None, total: float | None = None) -> None:
        nonlocal description
        description = printable(text)
        bar.update(task, description=description, completed=done, total=total)

    def compiling(now: bool) -> None:
        bar.update(task, description=_COMPILING if now else description)

    timer = threading.Timer(_DELAY, bar.start)
    with ExitStack() as stack:
        if local:
            stack.enter_context(clock.listening(compiling))
        timer.start()
        try:
            yield update
        finally:
            timer.cancel()
            timer.join()
            if bar.live.is_started:
                bar.stop()
