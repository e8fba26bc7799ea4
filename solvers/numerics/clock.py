"""The clock of all deadlines. It stands still while any thread compiles or loads a kernel."""

import math
import threading
import time
from collections.abc import Callable

watchers: list[Callable[[bool], None]] = []  # told whether it stands still, when that changes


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
                for tell in watchers:
                    tell(True)

    def resume(self) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                lost, since = self._state
                self._state = lost + time.monotonic() - since, math.inf
                for tell in watchers:
                    tell(False)


_CLOCK = _Clock()
now, stop, resume = _CLOCK.now, _CLOCK.stop, _CLOCK.resume
