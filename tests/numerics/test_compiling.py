import sys
import threading
import time

import numba

from phistar.app.render import progress
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.compiled import kernel


def test_the_clock_stands_still_while_a_kernel_is_compiled_or_loaded(monkeypatch):
    readings = []

    def read(stopped):
        readings.append(clock.now())
        time.sleep(0.001)
        assert (clock.now() == readings[-1]) == stopped

    monkeypatch.setattr(clock, "watchers", [read])
    assert kernel(lambda x: x + 1)(1) == 2
    assert len(readings) == 2 and readings[0] <= readings[1]


def test_a_notebook_is_told_of_compiling(monkeypatch):
    told = threading.Event()
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setattr("builtins.print", lambda line, **_: "Compiling" in line and told.set())
    with progress.progress_bar("Solving"), numba.core.event.trigger_event("numba:compile"):
        assert told.wait(60)
