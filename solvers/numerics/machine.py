"""Facts about the machine that several layers need. Cheap to import."""

from functools import cache

ROUNDOFF = 2.0**-53  # the relative error of one floating-point operation


@cache
def cores() -> int:
    """Those that this process may run on, or fewer if its container has a CPU quota."""
    from loky import cpu_count

    return int(cpu_count())
