"""Notices a row that is the total, or the mean, of the rows above it."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.sources.base import Batch
from lineal.sources.names import quote
from lineal.sources.options import setting

_ENOUGH = 4
"""With fewer values than this, as in 1, 2, 3, one column adds up by chance too often."""
_SUMMARY_ROWS, _FOOTNOTES = 6, 200
"""How many rows of numbers at the end are tested, and how many without any may follow them."""


class Labelled(NamedTuple):
    """A row whose first cell calls it a total or a mean, and which follows `above` other rows."""

    above: int
    place: str
    label: str
    is_mean: bool


class Totals:
    """Follows the column sums of one file."""

    def __init__(self) -> None:
        self.labelled: list[Labelled] = []
        self._sums: dict[str, float] = {}
        self._nonzero: dict[str, int] = {}
        self._rows = 0
        self._ending: list[tuple[int, str, dict[str, float]]] = []
        """The last rows with numbers: how many rows are above each, its place and its values."""

    def add(self, piece: Batch) -> None:
        height, tails = piece.frame.height, {}
        for column in piece.frame.get_columns():
            if column.dtype.is_numeric():
                name, values = column.name, column.cast(pl.Float64)
                total = float(values.sum())
                total = float(values.drop_nans().sum()) if math.isnan(total) else total
                self._sums[name] = self._sums.get(name, 0) + total
                if self._nonzero.setdefault(name, 0) <= _ENOUGH + _SUMMARY_ROWS:
                    self._nonzero[name] += int(np.count_nonzero(np.abs(values.to_numpy()) > 0))
                tails[name] = values.slice(max(height - _FOOTNOTES, 0)).to_numpy()
        if tails:
            table = np.column_stack(list(tails.values()))
            for i in np.flatnonzero(~np.isnan(table).all(axis=1))[-_SUMMARY_ROWS:].tolist():
                row = height - len(table) + i
                filled = {k: v for k, v in zip(tails, table[i].tolist(), strict=True) if abs(v) > 0}
                self._ending.append((self._rows + row, piece.locate(row), filled))
            del self._ending[:-_SUMMARY_ROWS]
        self._rows += height

    def finish(self, note: Callable[[str], None]) -> None:
        """Give one warning, about the first row that seems to sum up the table."""
        found = dict(self._summary_rows())
        total = next((each for each in self.labelled if not each.is_mean), None)
        if total and total.above not in found:
            text = f"The row at {total.place} is labelled {quote(total.label)}"
            if not (total.above and self._ending and total.above == self._ending[-1][0]):
                remedy = "If such rows are totals, remove them, or leave them out by their label."
                return note(f"{text}, and was read as data. {remedy}")
            found[total.above] = f"{text}, like a total"
        if found:
            remedy = "If the table ends above it, set " + setting("rows", min(found)) + "."
            note(f"{found[min(found)]}. It was read as data. " + remedy)
        return None

    def _summary_rows(self) -> Iterator[tuple[int, str]]:
        """From the last row up, those in which half the numbers are sums or means."""
        sums, nonzero = dict(self._sums), dict(self._nonzero)
        means = {each.above for each in self.labelled if each.is_mean}
        for i, (above, place, row) in enumerate(reversed(self._ending)):
            for name, value in row.items():
                sums[name], nonzero[name] = sums[name] - value, nonzero[name] - 1
            totals = [
                name for name, v in row.items() if nonzero[name] > 1 and _is_sum(v, sums[name])
            ]
            several, long = len(totals) > 1, any(nonzero[name] >= _ENOUGH for name in totals)
            if ((several and long) if i else (several or long)) and 2 * len(totals) >= len(row):
                sign = f"its {quote(totals[0])} is the sum of the rows above"
                yield above, f"The row at {place} looks like a total: {sign}"
            elif above > 1 and above in means:
                near = [
                    math.isclose(v, sums[name] / above, rel_tol=0.02) for name, v in row.items()
                ]
                if near and 2 * sum(near) >= len(near):
                    yield above, f"The row at {place} looks like the mean of the rows above"


def _is_sum(value: float, others: float) -> bool:
    # Fractions may have been rounded for display after they were added; whole numbers were not.
    whole = float(value).is_integer() and float(others).is_integer()
    return math.isfinite(value) and math.isclose(value, others, rel_tol=1e-12 if whole else 1e-3)
