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
_SUMMARY_ROWS = 6
"""How many rows of numbers at the end are tested."""
_FOOTNOTES = 200
"""How many rows without any numbers may follow them."""
_MEAN_TOLERANCE = 0.02
"""A mean is often shown with only two digits."""
_WHOLE_TOLERANCE = 1e-12
_FRACTION_TOLERANCE = 1e-3
"""Fractions may have been rounded for display after they were added; whole numbers were not."""


class _LastRow(NamedTuple):
    """One of the last rows with numbers."""

    above: int
    """How many rows come before it."""
    place: str
    """What a message calls it."""
    values: dict[str, float]
    """Its nonzero numbers, by column."""


class LabelledRow(NamedTuple):
    """A row whose first cell calls it a total or a mean."""

    above: int
    """How many rows come before it."""
    place: str
    """What a message calls it."""
    label: str
    """Its first cell."""
    is_mean: bool
    """Whether that calls it a mean."""


class Totals:
    """Follows the column sums of one file."""

    def __init__(self) -> None:
        self.labelled: list[LabelledRow] = []
        self._sums: dict[str, float] = {}
        self._nonzero: dict[str, int] = {}
        self._rows = 0
        self._ending: list[_LastRow] = []

    def add(self, piece: Batch) -> None:
        """Add the next rows to the sums, and keep the last of them."""
        height = piece.frame.height
        tails = {}
        for column in piece.frame.get_columns():
            if column.dtype.is_numeric():
                values = column.cast(pl.Float64)
                self._add_column(values)
                tails[column.name] = values.slice(max(height - _FOOTNOTES, 0)).to_numpy()
        if tails:
            table = np.column_stack(list(tails.values()))
            with_numbers = np.flatnonzero(~np.isnan(table).all(axis=1))
            for i in with_numbers[-_SUMMARY_ROWS:].tolist():
                row = height - len(table) + i
                filled = {k: v for k, v in zip(tails, table[i].tolist(), strict=True) if abs(v) > 0}
                self._ending.append(_LastRow(self._rows + row, piece.locate(row), filled))
            del self._ending[:-_SUMMARY_ROWS]
        self._rows += height

    def _add_column(self, values: pl.Series) -> None:
        name = values.name
        total = float(values.sum())
        if math.isnan(total):
            total = float(values.drop_nans().sum())
        self._sums[name] = self._sums.get(name, 0) + total
        if self._nonzero.setdefault(name, 0) <= _ENOUGH + _SUMMARY_ROWS:  # More would add nothing.
            self._nonzero[name] += int(np.count_nonzero(np.abs(values.to_numpy()) > 0))

    def finish(self, note: Callable[[str], None]) -> None:
        """Give one warning, about the first row that seems to sum up the table."""
        found = dict(self._summary_rows())
        total = next((each for each in self.labelled if not each.is_mean), None)
        if total and total.above not in found:
            text = f"The row at {total.place} is labelled {quote(total.label)}"
            is_last = total.above and self._ending and total.above == self._ending[-1].above
            if not is_last:
                remedy = "If such rows are totals, remove them, or leave them out by their label."
                note(f"{text}, and was read as data. {remedy}")
                return
            found[total.above] = f"{text}, like a total"
        if found:
            first = min(found)
            remedy = "If the table ends above it, set " + setting("rows", first) + "."
            note(f"{found[first]}. It was read as data. " + remedy)

    def _summary_rows(self) -> Iterator[tuple[int, str]]:
        """From the last row up, those that sum up the rows above: their number, and the sign."""
        sums = dict(self._sums)
        nonzero = dict(self._nonzero)
        called_means = {each.above for each in self.labelled if each.is_mean}
        for row in reversed(self._ending):
            for name, value in row.values.items():  # What is left belongs to the rows above.
                sums[name] -= value
                nonzero[name] -= 1
            totals = [
                name
                for name, value in row.values.items()
                if nonzero[name] > 1 and _is_sum(value, sums[name])
            ]
            addends = [nonzero[name] for name in totals]
            if _looks_like_total(addends, len(row.values), is_last=row is self._ending[-1]):
                sign = f"its {quote(totals[0])} is the sum of the rows above"
                yield row.above, f"The row at {row.place} looks like a total: {sign}"
            elif row.above > 1 and row.above in called_means and _looks_like_mean(row, sums):
                yield row.above, f"The row at {row.place} looks like the mean of the rows above"


def _looks_like_total(addends: list[int], n_values: int, is_last: bool) -> bool:
    """Whether a row is a total, given how many values add up to each of its matching numbers.

    At least half of its `n_values` must match. Chance is ruled out by several matches, or by one
    of many values; the last row needs one of those signs, and any other row both.
    """
    several = len(addends) > 1
    long = any(count >= _ENOUGH for count in addends)
    is_no_chance = (several or long) if is_last else (several and long)
    return is_no_chance and 2 * len(addends) >= n_values


def _looks_like_mean(row: _LastRow, sums: dict[str, float]) -> bool:
    """Whether at least half of the row's numbers are near the means of the rows above."""
    near = [
        math.isclose(value, sums[name] / row.above, rel_tol=_MEAN_TOLERANCE)
        for name, value in row.values.items()
    ]
    return bool(near) and 2 * sum(near) >= len(near)


def _is_sum(value: float, others: float) -> bool:
    whole = float(value).is_integer() and float(others).is_integer()
    tolerance = _WHOLE_TOLERANCE if whole else _FRACTION_TOLERANCE
    return math.isfinite(value) and math.isclose(value, others, rel_tol=tolerance)
