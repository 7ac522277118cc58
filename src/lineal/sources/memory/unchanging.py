"""Checks that a query or a function gives the same rows on every pass, in whatever order."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import DataError
from lineal.sources.stream import Pieces

_FLOAT64_DRIFT = 1e-9
_FLOAT32_DRIFT = 1e-5
"""By what share of its values' sizes a column's sum may differ between passes."""
_SHRINK = 2.0**-64
"""Each batch's sums are scaled by this, so that their total cannot overflow."""


def unchanging(read: Callable[[], Pieces], name: str) -> Callable[[], Pieces]:
    """`read`, but failing at the end of a pass whose rows are not the first's."""
    first: _Fingerprint | None = None

    def checked() -> Pieces:
        nonlocal first
        seen = _Fingerprint()
        for piece in read():
            seen.add(piece.frame)
            yield piece
        first = first or seen
        if not seen.matches(first):
            same_count = seen.rows == first.rows
            how = "other values" if same_count else f"{seen.rows:,} rows, not {first.rows:,}"
            raise DataError(
                f"The rows of {name} changed between passes: a later one gave {how}. Make it give "
                "the same rows each time, or pass an iterator, whose rows are kept on disk."
            )

    return checked


class _Fingerprint:
    """What one pass saw: a hash of its exact columns, and the sum of each column of floats.

    Floats are not hashed, since a query's parallel sums differ in their last bits from run to run.
    """

    def __init__(self) -> None:
        self.rows = 0
        self.digest = 0
        self.sums: Any = 0.0
        self.slack: Any = 0.0
        """How far each of the sums may be off in another pass over the same rows."""

    def add(self, frame: pl.DataFrame) -> None:
        if not frame.height:
            return
        sums = np.zeros(frame.width)
        slack = np.zeros(frame.width)
        exact = []
        for i, name in enumerate(sorted(frame.columns)):
            column = frame[name]
            if column.dtype.is_float():
                values = np.nan_to_num(column.to_numpy().astype(np.float64), posinf=0, neginf=0)
                drift = _FLOAT32_DRIFT if column.dtype == pl.Float32 else _FLOAT64_DRIFT
                with np.errstate(over="ignore"):
                    sums[i] = values.sum()
                    slack[i] = abs(values).sum() * drift
            else:  # A category's code, and so its hash, may differ from one pass to the next.
                exact.append(column.cast(pl.String) if column.dtype == pl.Categorical else column)
        self.rows += frame.height
        self.sums = self.sums + np.nan_to_num(sums * _SHRINK)
        self.slack = self.slack + np.nan_to_num(slack * _SHRINK)
        if exact:
            hashes = int(pl.DataFrame(exact).hash_rows().to_numpy().sum())
            self.digest = (self.digest + hashes) % 2**64

    def matches(self, first: "_Fingerprint") -> bool:
        if (self.rows, self.digest) != (first.rows, first.digest):
            return False
        return not np.any(abs(self.sums - first.sums) > first.slack)
