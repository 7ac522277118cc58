"""Notices a last row that is the total of the others."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from lineal.sources.names import quote
from lineal.sources.stream import Pieces

_ENOUGH = 4
"""With fewer values than this, as in 1, 2, 3, one column adds up by chance too often."""


def watch_totals(pieces: Pieces, note: Callable[[str], None]) -> Pieces:
    """The same pieces, with a note at the end if half the last row's numbers are column sums."""
    sums: dict[str, float] = {}
    nonzero: dict[str, int] = {}
    last = None
    for piece in pieces:
        for column in piece.frame.get_columns():
            if column.dtype.is_numeric():
                name, values = column.name, column.cast(pl.Float64)
                total = float(values.sum())
                sums[name] = sums.get(name, 0) + (
                    float(values.drop_nans().sum()) if math.isnan(total) else total
                )
                if nonzero.setdefault(name, 0) <= _ENOUGH:
                    nonzero[name] += int(np.count_nonzero(np.abs(values.to_numpy()) > 0))
        last = piece if piece.frame.height else last
        yield piece
    if last is None:
        return
    row = last.frame.height - 1
    final = {name: last.frame[name][row] for name in sums}
    final = {name: v for name, v in final.items() if isinstance(v, int | float) and abs(v) > 0}
    totals = [name for name, v in final.items() if nonzero[name] > 2 and _is_sum(v, sums[name] - v)]
    sure = len(totals) > 1 or any(nonzero[name] > _ENOUGH for name in totals)
    if sure and 2 * len(totals) >= len(final):
        note(
            f"The last row ({last.locate(row)}) looks like a total: its {quote(totals[0])} is the "
            "sum of the rows above. It was read as data; if it is a total, remove it."
        )


def _is_sum(value: float, others: float) -> bool:
    # Fractions may have been rounded for display after they were added; whole numbers were not.
    whole = float(value).is_integer() and float(others).is_integer()
    return math.isfinite(value) and math.isclose(value, others, rel_tol=1e-12 if whole else 1e-3)
