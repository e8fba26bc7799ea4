import signal
import sys
import threading
import time

import numba
import numpy as np
import pytest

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
    assert len(readings) >= 2 and readings == sorted(readings)


def test_a_notebook_is_told_of_compiling(monkeypatch):
    told = threading.Event()
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setattr("builtins.print", lambda line, **_: "Compiling" in line and told.set())
    with progress.progress_line("Solving"), numba.core.event.trigger_event("numba:compile"):
        assert told.wait(60)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
def test_ctrl_c_in_a_kernel_that_returns_arrays_is_a_keyboard_interrupt():
    @kernel
    def slow(count):
        values = np.zeros(1)
        for _ in range(count):
            values[0] = np.cos(values[0])
        return values, values

    slow(0)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
            while True:
                slow(5_000_000)
    finally:
        signal.signal(signal.SIGVTALRM, before)
