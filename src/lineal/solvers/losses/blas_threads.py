"""Keeps BLAS to one thread while a loss is minimised.

The work is thousands of small products. Threads gain nothing on those, and where the cores are
busy each product waits for one, which can make a fit ten times as slow.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_WIDE = 200
"""With more columns than this the products are large enough for threads."""
_holder = threading.Lock()
"""The limit is the whole process's, so only one fit at a time may set and restore it."""


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController()


@contextmanager
def one_blas_thread(columns: int) -> Iterator[None]:
    """Does nothing for many columns."""
    with ExitStack() as stack:
        if columns <= _WIDE and _holder.acquire(blocking=False):
            stack.callback(_holder.release)
            stack.enter_context(_controller().limit(limits=1, user_api="blas"))
        yield
