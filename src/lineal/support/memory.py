"""Refuses work that cannot fit in memory, before it starts."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from lineal.errors import DataError

_SURELY_FITS = 200_000_000
"""So few bytes are not worth asking the system about."""
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(needed: float, work: str, remedy: str) -> None:
    """Refuse the `work`, a phrase that starts a sentence, if it needs more bytes than there are."""
    if needed > _SURELY_FITS and needed > (limit := memory_limit()):
        raise DataError(
            f"{work} needs about {needed / 1e9:,.1f} GB of memory, and this process can have "
            f"{limit / 1e9:,.1f} GB. " + remedy
        )


def memory_limit() -> float:
    """The machine's memory, within any limit of a container or of this process."""
    limit = _machine_memory()
    with suppress(ImportError):  # Windows has no such limits.
        import resource

        own, _ = resource.getrlimit(resource.RLIMIT_AS)
        if own != resource.RLIM_INFINITY:
            limit = min(limit, own)
    return limit


@cache
def _machine_memory() -> float:
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _GROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
