"""Refuses tables in a forked process, where Polars would wait for threads that it does not have.

Linux shows a process its own threads, so there a worker finds out for itself, whatever its parent
had imported. Elsewhere, a worker is refused if lineal had read a table before the fork.
"""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import polars as pl

from lineal.errors import UnavailableError

_FORKED_WITHOUT_EXEC = 0x40
"""Linux's PF_FORKNOEXEC, among the flags in /proc/self/stat."""
_readers: set[int] = set()
"""The processes that have read a table: this one, and those that it was forked from."""


def require_threads() -> None:
    """Call before any work with Polars."""
    if _has_lost_threads(os.getpid()):
        raise UnavailableError(
            "This process was forked after Polars had started its threads, and reading a table "
            'here could hang. Start workers with multiprocessing.get_context("spawn").'
        )


@cache
def _has_lost_threads(process: int) -> bool:
    _readers.add(process)
    if sys.platform != "linux" or not os.path.exists("/proc/self/stat"):
        return len(_readers) > 1
    # The flags are the seventh field after the command's name, which may itself hold spaces.
    flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    if not flags & _FORKED_WITHOUT_EXEC:
        return False
    before = _threads()
    pl.thread_pool_size()  # This starts the threads, unless Polars believes that it has them.
    after = _threads()
    return after.keys() <= before.keys() and b"polars-0\n" not in after.values()


def _threads() -> dict[str, bytes]:
    """The name of each of this process's threads, by its id."""
    names = {}
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # It has just ended.
            names[task.name] = (task / "comm").read_bytes()
    return names
