"""Facts about the machine that several layers need. Cheap to import."""

import os

ROUNDOFF = 2.0**-53  # the relative error of one floating-point operation


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
