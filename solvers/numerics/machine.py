"""Facts about the machine that several layers need. Cheap to import."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

ROUNDOFF = 2.0**-53  # the relative error of one floating-point operation


def cores() -> int:
    """Those that this process may run on, or fewer if its container has a CPU quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *cpu_quotas()])


@cache
def cpu_quotas(root: Path = Path("/")) -> tuple[int, ...]:
    """In cores, rounded up, of every control group that holds this process."""
    quotas = []
    for folder in _control_groups(root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
            with suppress(OSError, ValueError):  # no such file, or "max"
                words = " ".join((folder / name).read_text() for name in names).split()
                quota, period = map(int, words)
                quotas.append(math.ceil(quota / period))
    return tuple(quota for quota in quotas if quota > 0)


def _control_groups(root: Path) -> Iterator[Path]:
    """Up to the top one, which is all that a container may see of its own."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text(errors="replace").splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = Path(path.lstrip("/"))
                mount = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
                yield from (mount / folder for folder in (group, *group.parents))
