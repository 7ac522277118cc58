"""Refuses tables in a forked process, where Polars would wait for threads that it does not have."""

import os
from contextlib import suppress
from pathlib import Path

from lineal.errors import UnavailableError

_state = {"used": False, "running": False, "lost": False}


def require_threads() -> None:
    """Call before any work with Polars."""
    _state["used"] = True
    if _state["lost"]:
        raise UnavailableError(
            "This process was forked after Polars had started its threads, and reading a table "
            'here could hang. Start workers with multiprocessing.get_context("spawn").'
        )


def _before_fork() -> None:
    _state["running"] = _state["used"]
    with suppress(OSError):  # Linux names the threads. A small fit of plain numbers starts none.
        names = [(task / "comm").read_text() for task in Path("/proc/self/task").iterdir()]
        _state["running"] = "polars-0\n" in names


def _in_child() -> None:
    _state["lost"] |= _state["running"]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
