"""Shows how far a long pass has come, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from lineal.design import Evaluated

_QUIET_SECONDS = 1.0
"""A pass that ends sooner than this shows no bar, unless one was asked for."""
_NAME_LENGTH = 24
"""Of the data's name only the end is shown, so that the line fits 80 columns."""


def with_progress(
    batches: Iterator[Evaluated], name: str, wanted: bool | None
) -> Iterator[Evaluated]:
    """The same batches, with a bar that follows them.

    By default the bar shows on a terminal after a second; if `wanted`, anywhere and at once.
    """
    by_default = wanted is None and sys.stderr is not None and sys.stderr.isatty()
    if not (wanted or by_default):
        yield from batches
        return
    shown_name = "".join(filter(str.isprintable, name))[-_NAME_LENGTH:]
    began = time.monotonic()
    rows = 0
    bar = None
    with ExitStack() as stack:
        for batch in batches:
            yield batch
            rows += batch.rows.count
            elapsed = max(time.monotonic() - began, 1e-9)
            if bar is None and (wanted or elapsed > _QUIET_SECONDS):
                bar = stack.enter_context(_bar(transient=not wanted))
                task = bar.add_task("", total=None if batch.progress is None else 1.0)
            if bar is not None:
                description = f"{shown_name}: {_status(rows, elapsed, batch.progress)}"
                bar.update(task, completed=batch.progress or 0, description=description)


def _status(rows: int, elapsed: float, share_read: float | None) -> str:
    """The rows so far, their rate and, where the share that was read is known, the time left."""
    status = f"{rows:,} rows, {rows / elapsed:,.0f} a second"
    if not share_read:
        return status
    minutes, seconds = divmod(round(elapsed * (1 / share_read - 1)), 60)
    return f"{status}, {minutes}:{seconds:02} left"


def _bar(transient: bool) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    return Progress(
        BarColumn(bar_width=12),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=transient,
        redirect_stdout=False,
    )
