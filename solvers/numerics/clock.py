"""The clock of all deadlines. It stands still while any thread compiles or loads a kernel."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _Clock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._state = 0.0, math.inf  # the seconds lost so far, and since when it stands still

    def now(self) -> float:
        """Seconds from an arbitrary origin. Only this process knows them."""
        lost, since = self._state
        return min(time.monotonic(), since) - lost

    def stop(self) -> None:
        """Until as many calls of `resume`."""
        with self._lock:
            self._holders += 1
            if self._holders == 1:
                self._state = self._state[0], time.monotonic()

    def resume(self) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                lost, since = self._state
                self._state = lost + time.monotonic() - since, math.inf


_CLOCK = _Clock()
now, stop, resume = _CLOCK.now, _CLOCK.stop, _CLOCK.resume


@contextmanager
def listening(tell: Callable[[bool], None]) -> Iterator[None]:
    """Tells whether a kernel is being compiled, not just loaded, whenever that changes."""
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        depth = 0  # kernels compile those that they call

        def on_start(self, _: object) -> None:
            self.depth += 1
            if self.depth == 1:
                tell(True)

        def on_end(self, _: object) -> None:
            self.depth -= 1
            if self.depth == 0:
                tell(False)

    with event.install_listener("numba:compile", Listener()):
        yield
