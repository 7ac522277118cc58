"""Shows how far a long pass has come, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from lineal.design import Evaluated

_QUIET_SECONDS = 1.0


def with_progress(
    batches: Iterator[Evaluated], name: str, wanted: bool | None
) -> Iterator[Evaluated]:
    """By default the bar shows on a terminal after a second; if `wanted`, anywhere and at once."""
    if not (wanted or (wanted is None and sys.stderr is not None and sys.stderr.isatty())):
        yield from batches
        return
    began, rows, bar = time.monotonic(), 0, None
    with ExitStack() as stack:
        for batch in batches:
            yield batch
            rows, elapsed = rows + batch.rows.count, max(time.monotonic() - began, 1e-9)
            if bar is None and (wanted or elapsed > _QUIET_SECONDS):
                bar = stack.enter_context(_bar(transient=not wanted))
                task = bar.add_task("", total=None if batch.progress is None else 1.0)
            if bar is not None:
                status = f"{rows:,} rows, {rows / elapsed:,.0f} a second"
                if batch.progress:
                    left = round(elapsed * (1 / batch.progress - 1))
                    status += f", {left // 60}:{left % 60:02} left"
                shown = "".join(filter(str.isprintable, name))[-24:]
                bar.update(task, completed=batch.progress or 0, description=f"{shown}: {status}")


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
