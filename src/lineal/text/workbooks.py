"""Writes frames as one sheet of an Excel workbook, in which text is never run as a formula."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import polars as pl

from lineal.errors import OutputError

_MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
"""What a sheet and a cell can hold."""
_LARGEST_WHOLE = 10**15
"""A cell keeps 15 digits, so a longer whole number, such as a key, is written as text."""
_FIRST_YEAR = 1900
"""A sheet has no earlier dates, so those are written as text too."""
_WIDTHS = (12, 50)
"""A column's least and greatest width, in characters."""


def write_workbook(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """The names in bold, and then the rows. Only one frame is held at a time."""
    import xlsxwriter

    with xlsxwriter.Workbook(str(path), {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        written = 0
        for frame in frames:
            _require_room(frame, written)
            if not written:
                _write_names(book, sheet, frame)
                written = 1
            writers = [_cell_writer(book, sheet, dtype) for dtype in frame.dtypes]
            for row, values in enumerate(frame.iter_rows(), written):
                for column, (write, value) in enumerate(zip(writers, values, strict=True)):
                    if value is not None:
                        write(row, column, value)
            written += frame.height


def _require_room(frame: pl.DataFrame, written: int) -> None:
    if max(written, 1) + frame.height > _MOST_ROWS or frame.width > _MOST_COLUMNS:
        raise OutputError(
            f"A sheet holds {_MOST_ROWS - 1:,} rows of {_MOST_COLUMNS:,} columns, and there are "
            "more. Write .csv or .parquet."
        )


def _write_names(book: Any, sheet: Any, frame: pl.DataFrame) -> None:
    bold = book.add_format({"bold": True})
    for position, column in enumerate(frame):
        longest: Any = column.str.len_chars().max() if column.dtype == pl.String else 0
        if column.dtype == pl.Datetime:
            longest = len("2020-01-01 00:00:00")
        width = max(len(column.name), longest or 0, _WIDTHS[0])
        sheet.set_column(position, position, min(width + 1, _WIDTHS[1]))
        sheet.write_string(0, position, column.name, bold)
    sheet.freeze_panes(1, 0)


def _cell_writer(book: Any, sheet: Any, dtype: pl.DataType) -> Callable[[int, int, Any], object]:
    """What writes a value of this type, given its row and its column."""

    def as_text(row: int, column: int, value: Any) -> None:
        if len(text := str(value)) > _LONGEST_TEXT:
            raise OutputError(
                f"A cell holds {_LONGEST_TEXT:,} characters, and a text has {len(text):,}. "
                "Write .csv or .parquet."
            )
        sheet.write_string(row, column, text)

    def as_number(row: int, column: int, value: Any) -> None:
        fits = abs(value) < _LARGEST_WHOLE if isinstance(value, int) else math.isfinite(value)
        (sheet.write_number if fits else as_text)(row, column, value)

    if dtype.is_numeric():
        return as_number
    if dtype == pl.Boolean:
        return sheet.write_boolean
    if dtype == pl.Duration:
        return lambda row, column, value: sheet.write_number(row, column, value.total_seconds())
    if dtype not in (pl.Date, pl.Datetime) or getattr(dtype, "time_zone", None):
        return as_text  # A cell has no time zone.
    pattern = "yyyy-mm-dd" if dtype == pl.Date else "yyyy-mm-dd hh:mm:ss"
    style = book.add_format({"num_format": pattern})

    def as_date(row: int, column: int, value: Any) -> None:
        if value.year < _FIRST_YEAR:
            as_text(row, column, value)
        else:
            sheet.write_datetime(row, column, value, style)

    return as_date
