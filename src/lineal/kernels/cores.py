"""How many threads a kernel may use."""

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path


def usable_cores() -> int:
    """The cores that this process may use, within a container's quota and joblib's limit.

    joblib tells each of its workers its share of the cores through ``OMP_NUM_THREADS``.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    setting = os.environ.get("OMP_NUM_THREADS", "")
    share = int(setting) if setting.isdecimal() else sys.maxsize
    return max(1, min(cores or 1, _quota(), share))


@cache
def _quota(root: str = "/sys/fs/cgroup") -> int:
    """The CPU time that the control group allows (version 2, or else 1), in whole cores."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(n) for name in names for n in Path(root, name).read_text().split())
            if quota > 0:
                return math.ceil(quota / period)
    return sys.maxsize


def worthwhile_threads(threads: int, work: int, per_thread: int) -> int:
    """At most `threads` and at least one, such that each has `per_thread` of the `work` to do."""
    return max(1, min(threads, work // per_thread))
