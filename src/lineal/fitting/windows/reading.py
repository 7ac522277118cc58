"""Reads every input row, usable or not, into frames of plain numbers."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lineal.design import Evaluated, Levels, RowCounts
from lineal.design.evaluation import series
from lineal.design.group_screening import _refusable
from lineal.design.grouping import Grouping, Numbering
from lineal.design.labels import as_text, in_order
from lineal.design.screening import screen
from lineal.errors import DataError
from lineal.fitting.windows.extent import Extent
from lineal.kernels import Array
from lineal.passes import Feed

KEPT = "kept "
"""Starts the name of an input column that is handed on."""


class WindowReader:
    """Each batch becomes a frame, with the same numbering of groups and levels in every pass.

    Its columns are the variables ``x0``, ``x1``, ...; the categories ``c0``, ...; ``weight``, which
    is 0 or false in a row that adds nothing; ``refused``, in a row that `fit` refuses; ``group``,
    which is -1 in a row that has no place in any window; and those of `Extent.times`.
    """

    def __init__(self, feed: Feed, extent: Extent, keep: tuple[str, ...]) -> None:
        self._feed = feed
        self._extent = extent
        self._order = feed.selection.order
        self._keep = keep
        self._grouping = Grouping(len(feed.selection.keys))
        self._labels = [Numbering() for _ in feed.plan.categories]
        self._used: list[set[str]] = [set() for _ in feed.plan.categories]
        self._time_type: pl.DataType | None = None
        self.refusal: DataError | None = None
        """Of the first row that was refused."""
        self.placeless = 0
        """The rows without a key or a time."""

    def frames(self) -> Iterator[pl.DataFrame]:
        """One pass. If no row is usable, it ends with the reason why the first was refused."""
        total = RowCounts()
        self.placeless = 0
        for batch in self._feed.batches():
            weights, refused, counts = self._screened(batch)
            total += counts
            yield self._frame(batch, weights, refused)
        if self.refusal is not None and not total.used:
            raise self.refusal
        self._feed.finish(total)

    def levels(self) -> Levels:
        """After a pass: those of each category in the usable rows."""
        return tuple(map(in_order, self._used, self._feed.plan.categories))

    def codes(self, frame: pl.DataFrame, levels: Levels) -> list[Array]:
        """Each row's position in the `levels` of each category, or -1."""
        codes = []
        for c, (numbering, names) in enumerate(zip(self._labels, levels, strict=True)):
            position = {name: i for i, name in enumerate(names)}
            found = [position.get(name, -1) for name in numbering.names.to_list()]
            # The code -1, for a missing label, takes the last entry.
            codes.append(np.array([*found, -1], dtype=np.int32)[frame[f"c{c}"].to_numpy()])
        return codes

    def _screened(self, batch: Evaluated) -> tuple[Array, Array, RowCounts]:
        """Each row's weight, whether `fit` would refuse it, and where the rows went."""
        plan = self._feed.plan
        selection = self._feed.selection
        count = batch.rows.count
        refused = np.zeros(count, dtype=bool)
        try:
            rows, counts = screen(batch, plan, selection)
        except DataError as error:
            self.refusal = self.refusal or DataError(*error.args)  # its traceback holds the batch
            refused = _refusable(batch)
            passing = np.where(refused, 0.0, 1 if batch.condition is None else batch.condition)
            rows, counts = screen(batch._replace(condition=passing), plan, selection)
        weights = np.zeros(count, dtype=bool if rows.weights is None else np.float64)
        usable = slice(None) if rows.positions is None else rows.positions
        weights[usable] = 1 if rows.weights is None else rows.weights
        return weights, refused, counts

    def _frame(self, batch: Evaluated, weights: Array, refused: Array) -> pl.DataFrame:
        """The batch with the columns that the class describes."""
        rows = batch.rows
        times = self._times(batch)
        groups = np.zeros(rows.count, dtype=np.int32)
        if rows.keys:
            codes, numbers = self._grouping.add(rows.keys)
            groups = np.append(numbers, -1).astype(np.int32)[codes]
        if times and times["time"].has_nulls():
            groups[times["time"].is_null().to_numpy()] = -1
            times = {name: column.fill_null(0) for name, column in times.items()}
        if (placeless := groups < 0).any():
            weights[placeless] = 0
            refused[placeless] = False
            wanted = True if batch.condition is None else batch.condition != 0
            self.placeless += int(np.count_nonzero(placeless & wanted))
        columns: dict[str, Array] = {
            f"x{i}": np.asarray(x, dtype=np.float64) for i, x in enumerate(rows.values)
        }
        for c, (codes, names) in enumerate(rows.categories):
            text = as_text(names)
            self._used[c].update(text.gather(np.flatnonzero(np.bincount(codes[weights > 0]))))
            columns[f"c{c}"] = np.append(self._labels[c].numbers(text), -1).astype(np.int32)[codes]
        columns |= {"weight": weights, "refused": refused, "group": groups}
        kept = {}
        if batch.carried is not None:
            kept = {KEPT + name: batch.carried[name] for name in self._keep}
        return pl.DataFrame({**columns, **times, **kept})

    def _times(self, batch: Evaluated) -> dict[str, pl.Series]:
        if self._order is None or batch.carried is None:
            return {}
        column = series(batch.carried, self._order).rename(self._order.column or self._order.text)
        if column.dtype.is_float():
            column = column.cast(pl.Float64).fill_nan(None)
        elif column.dtype.is_temporal():  # files may differ in their units
            self._time_type = self._time_type or column.dtype
            column = column.cast(self._time_type)
        return self._extent.times(column)
