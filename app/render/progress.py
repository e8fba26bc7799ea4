"""A line of progress that shows only for long work, and only where someone is watching."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TextIO

from phistar.app.render.text import printable, terminal_width

_DELAY, _REFRESH = 0.5, 0.2  # seconds
_COMPILING = "Compiling the solvers, only on their first use: {} functions done"


@dataclass
class _Status:
    text: str
    compiling: int = 0  # kernels compile those that they call
    compiled: int = 0

    def begin_kernel(self) -> None:
        self.compiling += 1

    def end_kernel(self) -> None:
        self.compiling, self.compiled = self.compiling - 1, self.compiled + 1

    def update(self, text: str, done: float | None = None, total: float | None = None) -> None:
        self.text = (f"{(done or 0) / total:.0%}  " if total else "") + printable(text)


@contextmanager
def progress_line(
    description: str, *, local: bool = True, shown: bool = True
) -> Iterator[Callable[..., None]]:
    """Gives `update(text, done, total)`. For `local` work, it says when kernels are compiled."""
    in_notebook, status, ended = "ipykernel" in sys.modules, _Status(description), threading.Event()
    if not (shown and (in_notebook or sys.stderr.isatty())):
        yield status.update
        return
    screen = sys.stdout if in_notebook else sys.stderr
    writer = threading.Thread(target=_rewrite, args=(status, ended, screen))
    with _counting_kernels(status) if local else nullcontext():
        writer.start()
        try:
            yield status.update
        finally:
            ended.set()
            writer.join()


def _rewrite(status: _Status, ended: threading.Event, screen: TextIO) -> None:
    """Terminals and notebooks alike write over a line after a carriage return."""
    began, width = time.monotonic(), 0
    while not ended.wait(_REFRESH if width else _DELAY):
        text = _COMPILING.format(status.compiled) if status.compiling else status.text
        line = f"{time.monotonic() - began:.0f} s  {text}"[: terminal_width() - 1]
        width = max(width, len(line))
        print(f"\r{line:{width}}", end="", file=screen, flush=True)
    if width:
        print(f"\r{'':{width}}\r", end="", file=screen, flush=True)


def _counting_kernels(status: _Status) -> Any:
    from numba.core import event

    from phistar.solvers.numerics.compiled import Listener

    return event.install_listener("numba:compile", Listener(status.begin_kernel, status.end_kernel))
