"""How anything quick is timed."""

import time

REPEAT_FOR = 0.4  # seconds


def repeats(action, clock=time.perf_counter, repeat_for=REPEAT_FOR):
    """(seconds, result) of each call, until `repeat_for` has passed. The best counts."""
    spent = 0.0
    while spent < repeat_for:
        began = clock()
        result = action()
        seconds = clock() - began
        spent += seconds
        yield seconds, result


def best_time(action, **timing):
    return min(repeats(action, **timing), key=lambda call: call[0])
