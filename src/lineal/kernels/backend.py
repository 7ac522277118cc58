"""Which kernels run: the native ones for the processor's best instruction set, or the twins."""

import importlib
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from lineal.errors import OptionError


def available() -> list[str]:
    """The kernels that this installation can run here, fastest first."""
    try:
        baseline = importlib.import_module("lineal.kernels._baseline")
    except ImportError:
        return ["numpy"]
    return [*baseline.instruction_sets(), "numpy"]


def load(choice: str) -> ModuleType | None:
    """The extension module of that name; None for the twins."""
    if choice not in available():
        raise OptionError(
            f"LINEAL_KERNELS is {choice!r}, but this machine has {', '.join(available())}. "
            "Set it to one of those, or unset it."
        )
    return None if choice == "numpy" else importlib.import_module(f"lineal.kernels._{choice}")


native = load(os.environ.get("LINEAL_KERNELS") or available()[0])


def describe() -> str:
    return "numpy" if native is None else f"native ({native.__name__.rpartition('_')[2]})"


def usable_cores() -> int:
    """The cores that this process may use, within a container's quota and joblib's limit.

    joblib tells each of its workers its share of the cores through ``OMP_NUM_THREADS``.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, _quota(), int(limit) if limit.isdecimal() else sys.maxsize))


@cache
def _quota(root: str = "/sys/fs/cgroup") -> int:
    """The CPU time that the control group allows (version 2, or else 1), in whole cores."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(n) for name in names for n in Path(root, name).read_text().split())
            if quota > 0:
                return -(-quota // period)
    return sys.maxsize
