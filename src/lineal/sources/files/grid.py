"""Turns blocks of untyped cells, from delimited text or a worksheet, into batches."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lineal.sources.base import Batch, Wanted
from lineal.sources.names import match
from lineal.sources.options import setting
from lineal.sources.parsing.cells import Column
from lineal.sources.parsing.style import Style
from lineal.sources.places import Numbered


class Grid:
    """The wanted columns of one file, and what has been learned of each."""

    def __init__(
        self, names: list[str], positions: dict[str, int], wanted: Wanted, style: Style, name: str
    ) -> None:
        match(Wanted(style.options.text), names, name, " Check " + setting("text") + ".")
        self._columns = [(i, Column(key, wanted, style)) for key, i in positions.items()]
        self._note, self._name = style.note, name
        # The first column is exempt: R and pandas write row names there, with no name.
        self._unnamed = [i for i, each in enumerate(names) if i and not each and wanted.everything]

    def plain(self) -> set[int]:
        """The positions that Polars' own parser may read as Float64 in the next block."""
        plain = {i for i, column in self._columns if column.numbers.plain}
        return plain - {i for i, column in self._columns if not column.numbers.plain}

    def batch(
        self,
        cells: pl.DataFrame,
        word: str,
        lines: range | NDArray[np.int64],
        progress: float | None,
        are_rows: Callable[[], Sequence[int]] = tuple,
    ) -> Batch:
        """The next block, with every column. Empty lines go, but for those that `are_rows`."""
        if (empty := _empty_rows(cells)) is not None:
            empty &= ~pl.Series(np.isin(lines, are_rows()))
            cells, lines = cells.filter(~empty), np.asarray(lines)[~empty.to_numpy()]
        for i in self._unnamed:
            if not _is_empty(cells.to_series(i)).all():
                self._note(
                    f"Column {i + 1} of {self._name} has values but no name, so '.' leaves it out. "
                    "Name it in the header to use it."
                )
        locate = Numbered(word, lines)
        columns = [column.convert(cells.to_series(i), locate) for i, column in self._columns]
        frame = pl.DataFrame(columns) if columns else pl.DataFrame(height=cells.height)
        return Batch(frame, 0, locate, progress)

    def finish(self) -> None:
        """Make the checks that need the whole file."""
        for _, column in self._columns:
            column.finish()


def _is_empty(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null()
    return (cells.str.strip_chars() == "").fill_null(True)


def _empty_rows(cells: pl.DataFrame) -> pl.Series | None:
    """Which rows have no value in any column; None if there are none."""
    empty = None
    for column in sorted(cells.get_columns(), key=lambda column: column.dtype == pl.String):
        if column.dtype != pl.String and not column.has_nulls():
            return None
        empty = _is_empty(column) if empty is None else empty & _is_empty(column)
        if not empty.any():
            return None
    return empty
