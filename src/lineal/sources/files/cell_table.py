"""Turns blocks of untyped cells, from delimited text or a worksheet, into batches."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lineal.sources.base import Batch, ColumnError, Wanted
from lineal.sources.files.totals import LabelledRow
from lineal.sources.files.unpack import Opened
from lineal.sources.names import fold, match, quote
from lineal.sources.options import setting
from lineal.sources.parsing.cells import CellColumn
from lineal.sources.parsing.missing import MISSING_VALUE
from lineal.sources.parsing.style import Style
from lineal.sources.parsing.text_column import FEW
from lineal.sources.places import Numbered
from lineal.support.messages import option

Lines = range | NDArray[np.int64]
_SUMMARY = re.compile(
    r"^ *(?:(?:grand |sub-? ?)?totals?|subtotal\b.*|.+ (?-i:Total)|sum|"
    r"(?P<mean>mean|average)):? *$",
    re.IGNORECASE | re.MULTILINE,
)
"""A first cell that calls its row a total or a mean."""
_NUMERAL = re.compile(r"\W*[0-9][0-9\W]*(?:[eE]\W?[0-9]+)?")
_COMMENT = re.compile(r"#|//|%")
_LONGEST_FOOTER = 50
"""How many rows of notes or totals may follow a table."""
_LONGEST_HEADER = 10
"""How many rows of questions, units or ids may follow the row of names."""


class CellTable:
    """Types the wanted columns of one file, block by block, and notices rows that are not data.

    `names` are all the file's columns, and `positions` says which are wanted, under what names.
    """

    def __init__(
        self, names: list[str], positions: dict[str, int], file: Opened, style: Style, name: str
    ) -> None:
        match(Wanted(style.options.text), names, name, " Check " + setting("text") + ".")
        wanted = file.wanted
        self._columns = [(i, CellColumn(key, wanted, style)) for key, i in positions.items()]
        self._file = file
        self._name = name
        self._names = names
        # The first column is exempt: R and pandas write row names there, with no name.
        self._unnamed = [i for i, each in enumerate(names) if i and not each and wanted.everything]
        self._is_sheet = file.format != "jsonl"
        """Whether people may have typed notes and totals into it."""
        self._filters_first = any(positions.get(key) == 0 for key in wanted.compared)
        """Whether the job tests the first column, and so may leave out such rows itself."""
        self._rows = 0
        self._last_line = 0
        self._end: int | None = None
        """How many rows are above the last ones read, if those have no numbers and follow a gap."""
        self._commented: list[str] = []
        """The places of some rows that have numbers, but start with ``#``."""
        self._hashes = 0
        """How many rows start with ``#``. If most do, it is part of their labels."""
        self._has_numbers = False

    @property
    def room(self) -> float:
        """How many more rows may be read."""
        return (self._file.options.rows or np.inf) - self._rows

    def plain(self) -> set[int]:
        """The positions that Polars' own parser may read as Float64 in the next block."""
        plain = {i for i, column in self._columns if column.numbers.plain}
        return plain - {i for i, column in self._columns if not column.numbers.plain}

    def batch(
        self,
        cells: pl.DataFrame,
        word: str,
        lines: Lines,
        progress: float | None,
        are_rows: Callable[[], Sequence[int]] = tuple,
    ) -> Batch:
        """The next block as typed columns. `cells` has every column of the file.

        A message names a row by the `word` and its number in `lines`. Empty lines are left out, but
        for those that `are_rows` lists.
        """
        if (empty := _empty_rows(cells)) is not None:
            empty &= ~pl.Series(np.isin(lines, are_rows()))
            cells = cells.filter(~empty)
            lines = np.asarray(lines)[~empty.to_numpy()]
        if cells.height > self.room:
            cells = cells.head(int(self.room))
            lines = lines[: cells.height]
        for i in self._unnamed:
            if not _is_empty(cells.to_series(i)).all():
                self._file.note(
                    f"Column {i + 1} of {self._name} has values but no name, so '.' leaves it out. "
                    "Name it in the header to use it."
                )
        locate = Numbered(word, lines)
        try:
            columns = [column.convert(cells.to_series(i), locate) for i, column in self._columns]
        except ColumnError as error:
            if error.row is not None and self._is_sheet:
                message = self._explained(cells, locate, error.row) or error.args[0]
                error.args = (message + self._header_advice(cells, lines, error.row),)
            raise
        frame = pl.DataFrame(columns) if columns else pl.DataFrame(height=cells.height)
        if self._is_sheet and cells.height:
            self._read_first_cells(cells, locate)
            self._end = self._table_end(cells, lines, cells.height - 1)
            self._last_line = lines[-1]
            self._has_numbers = self._has_numbers or _has_number(cells, 0)
        self._rows += cells.height
        return Batch(frame, 0, locate, progress)

    def finish(self) -> None:
        """Make the checks that need the whole file."""
        for _, column in self._columns:
            column.finish()
        if self._commented and 2 * self._hashes < self._rows:
            self._file.note(
                f"The row at {self._commented[0]} starts with '#', and was read as data. If such "
                "rows are commented out, set " + setting("comment", "#") + "."
            )

    def ending_advice(self, line: int) -> str:
        """For a fault at this line, after the rows so far: how to stop where the table ends."""
        end = self._rows if self._end is None and line > self._last_line + 1 else self._end
        return _stop_after(end) if end else ""

    def _explained(self, cells: pl.DataFrame, locate: Numbered, row: int) -> str | None:
        """A message for a faulty row that is no row of data at all."""
        values = [str(value).strip() for value in cells.row(row) if value is not None]
        start = f"The row at {locate(row)}, which starts with {quote(values[0])},"
        if (marker := _COMMENT.match(values[0])) and values[0].lower() not in MISSING_VALUE:
            return f"{start} looks like a comment. Set " + setting("comment", marker[0]) + "."
        end = self._table_end(cells, locate.numbers, row)
        otherwise = " If the same table goes on, remove that line."
        if list(map(fold, values)) == [fold(name) for name in self._names if name]:
            return f"{start} repeats the header." + _stop_after(end or self._rows + row) + otherwise
        if end:
            sign = f"{start} has no numbers, like a note or a second table."
            return sign + _stop_after(end) + otherwise
        if self._rows + row and _SUMMARY.match(values[0]):
            return f"{start} looks like a total." + _stop_after(self._rows + row)
        return None

    def _header_advice(self, cells: pl.DataFrame, lines: Lines, row: int) -> str:
        """For a fault in the first rows, if they have no number: how to read them as a header."""
        if self._rows or self._file.options.header is False:
            return ""
        top = range(min(cells.height, _LONGEST_HEADER + 1))
        first_data = next((i for i in top if _has_number(cells, i)), 0)
        if row >= first_data or cells.width < 2:
            return ""
        last = int(lines[first_data - 1])
        names = option("names", ",".join(self._names), text=f"names={self._names!r} in lineal.read")
        return f" If the header goes on to line {last}, set " + (
            setting("header", last) + " and " + names + "."
        )

    def _table_end(self, cells: pl.DataFrame, lines: Lines, row: int) -> int | None:
        """How many rows are above the run without numbers that ends at `row`.

        None unless the run stands apart: after an empty line, or at the end of the block.
        """
        first = row + 1
        while first > max(row - _LONGEST_FOOTER, 0) and not _has_number(cells, first - 1):
            first -= 1
        if first > row:
            return None
        follows_numbers = _has_number(cells, first - 1) if first else self._has_numbers
        if not follows_numbers:
            return None
        line_before = lines[first - 1] if first else self._last_line
        has_gap = lines[row] - line_before > row - first + 1
        if has_gap or _ends_without_numbers(cells, row):
            return self._rows + first or None
        return None

    def _read_first_cells(self, cells: pl.DataFrame, locate: Numbered) -> None:
        """Keep the rows that their first cell marks as a comment or a total."""
        first = cells.to_series(0)
        if first.dtype != pl.String or self._filters_first:
            return
        # Subtotals recur and a total comes last, so the two ends of a block show them.
        tail = range(max(FEW, len(first) - _LONGEST_FOOTER), len(first))
        top = [cell or "" for cell in (*first.head(FEW), *first.tail(len(tail)))]
        text = "\n".join(top)
        if _SUMMARY.search(text):
            for row, cell in zip((*range(min(FEW, len(first))), *tail), top, strict=True):
                if (found := _SUMMARY.fullmatch(cell)) and _has_number(cells, row):
                    label = LabelledRow(self._rows + row, locate(row), cell, bool(found["mean"]))
                    self._file.totals.labelled.append(label)
        if ("#" in text or len(first) > FEW) and first.str.starts_with("#").any():
            marked = first.str.starts_with("#") & ~first.str.to_lowercase().is_in(MISSING_VALUE)
            self._hashes += int(marked.sum())
            rows = marked.arg_true().head(_LONGEST_FOOTER)
            self._commented += [locate(row) for row in rows if _has_number(cells, row)][:1]


def _stop_after(rows: int) -> str:
    return " If the table ends above it, set " + setting("rows", rows) + "."


def _has_number(cells: pl.DataFrame, row: int) -> bool:
    return any(
        isinstance(cell, float) or (isinstance(cell, str) and _NUMERAL.fullmatch(cell))
        for cell in cells.row(row)
    )


def _ends_without_numbers(cells: pl.DataFrame, row: int) -> bool:
    """Whether only a few rows follow this one, and none has a number. One column cannot tell."""
    if cells.width < 2 or cells.height - row > _LONGEST_FOOTER:
        return False
    return not any(_has_number(cells, i) for i in range(row + 1, cells.height))


def _is_empty(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null()
    return (cells.str.strip_chars() == "").fill_null(True)


def _empty_rows(cells: pl.DataFrame) -> pl.Series | None:
    """Which rows have no value in any column; None if there are none."""
    empty = None
    for column in sorted(cells.get_columns(), key=lambda column: column.dtype == pl.String):
        if not column.has_nulls() and (
            column.dtype != pl.String or (len(column) <= FEW and all(map(str.strip, column)))
        ):
            return None
        empty = _is_empty(column) if empty is None else empty & _is_empty(column)
        if not empty.any():
            return None
    return empty
