"""A progress bar that shows only for long work, and only where someone is watching."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from phistar.app.render.text import printable

_DELAY, _REFRESH = 0.5, 0.2  # seconds
_COMPILING = "Compiling the solvers, only on their first use: {} functions done"


class Update(Protocol):
    def __call__(
        self, text: str, done: float | None = None, total: float | None = None
    ) -> None: ...


class _Status(NamedTuple):
    text: str
    done: float | None = None
    total: float | None = None


@dataclass
class _Compiler:
    depth: int = 0  # kernels compile those that they call
    done: int = 0


@contextmanager
def progress_bar(description: str, *, local: bool = True, shown: bool = True) -> Iterator[Update]:
    """Draws in a terminal or a notebook. For `local` work, it says when kernels are compiled."""
    in_notebook = "ipykernel" in sys.modules
    if not (shown and (in_notebook or sys.stderr.isatty())):
        yield lambda text, done=None, total=None: None
        return
    status, ended = _Status(description), threading.Event()
    compiler = _Compiler()

    def update(text: str, done: float | None = None, total: float | None = None) -> None:
        nonlocal status
        status = _Status(printable(text), done, total)

    def statuses() -> Iterator[_Status]:
        ended.wait(_DELAY)
        while not ended.is_set():
            yield _Status(_COMPILING.format(compiler.done)) if compiler.depth else status
            ended.wait(_REFRESH)

    drawing = threading.Thread(target=_write_line if in_notebook else _draw_bar, args=[statuses()])
    with ExitStack() as stack:
        if local:
            stack.enter_context(_watching(compiler))
        drawing.start()
        try:
            yield update
        finally:
            ended.set()
            drawing.join()


def _write_line(statuses: Iterator[_Status]) -> None:
    """Every notebook rewrites a line after a carriage return; a bar would need ipywidgets."""
    began, width = time.monotonic(), 0
    for text, done, total in statuses:
        share = f" {(done or 0) / total:.0%}" if total else ""
        line = f"{time.monotonic() - began:.0f} s{share}  {text}"
        width = max(width, len(line))
        print(f"\r{line:{width}}", end="", flush=True)
    if width:
        print(f"\r{'':{width}}\r", end="", flush=True)


def _draw_bar(statuses: Iterator[_Status]) -> None:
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
    task = bar.add_task("", total=None)
    for text, done, total in statuses:
        bar.update(task, description=text, completed=done, total=total)
        bar.start()
    if bar.live.is_started:
        bar.stop()


@contextmanager
def _watching(compiler: _Compiler) -> Iterator[None]:
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            compiler.depth += 1

        def on_end(self, _: object) -> None:
            compiler.depth -= 1
            compiler.done += 1

    with event.install_listener("numba:compile", Listener()):
        yield
