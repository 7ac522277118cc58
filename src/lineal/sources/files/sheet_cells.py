"""Reads a worksheet's cells as text that loses nothing, so that they can be typed as
a CSV's are.
"""

from typing import Any

import polars as pl

from lineal.sources.files.layout import TableLayout
from lineal.sources.files.unpack import Opened
from lineal.sources.parsing.numerals import marks_shown
from lineal.sources.parsing.spans import clock_text
from lineal.sources.parsing.style import Style

_MILLISECONDS_PER_DAY = 86_400_000


def load_sheet(book: Any, sheet: str, dtype: str, rows: int | None = None) -> Any:
    """The sheet, or its first `rows`, with every cell as `dtype` and no row taken for a header."""
    return book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)


def read_cells(
    book: Any, sheet: str, layout: TableLayout, file: Opened
) -> tuple[pl.DataFrame, Style]:
    """Every cell below the header as text, and the style of those that are stored as text.

    fastexcel rounds a number that it gives as text, and parses text that it gives as a number.
    Only real numbers and Booleans have a value as Booleans, which tells the two apart.
    """
    text, numbers, truths = (
        load_sheet(book, sheet, dtype).to_polars().slice(layout.skip)
        for dtype in ("string", "float", "boolean")
    )
    # For each column, which cells are stored as numbers.
    reals = [
        truth.is_not_null() & ~written.is_in(["true", "false"]).fill_null(False)
        for written, truth in zip(text, truths, strict=True)
    ]
    typed = pl.DataFrame([each.set(real, None) for each, real in zip(text, reals, strict=True)])
    style = Style(file.options, typed, file.note, "\t")
    cells = []
    for i, (written, number, real) in enumerate(zip(text, numbers, reals, strict=True)):
        written = _with_times(written, book, sheet, i, layout.skip)
        exact = number.cast(pl.String).str.strip_suffix(".0")
        if "," in style.shown:
            # Beside text with decimal commas, a real 1.234 must not pass for a thousand.
            exact = exact.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")
            if file.options.decimal or marks_shown(typed[:1000, [written.name]]) == {","}:
                exact = exact.str.replace(".", ",", literal=True)
        column = exact.zip_with(real, written).alias(written.name)
        # A workbook stores a date as a datetime at midnight.
        if (column.str.ends_with(" 00:00:00") | ~column.str.contains(":", literal=True)).all():
            column = column.str.strip_suffix(" 00:00:00")
        cells.append(column)
    blank = pl.Series(dtype=pl.String).clear(text.height)
    cells += [blank.alias(f"c{i}") for i in range(len(cells), len(layout.names))]
    return pl.DataFrame(cells), style


def _with_times(written: pl.Series, book: Any, sheet: str, column: int, skip: int) -> pl.Series:
    """A column of times of day or durations as ``26:30:00``, and any other as it is.

    A workbook stores them as days, which fastexcel writes as dates soon after the calendar's start.
    """
    early = written.str.contains(r"^(?:189\d|19[0-2]\d)-\d\d-\d\d \d\d:").fill_null(False)
    if not early.any():
        return written
    only = {"header_row": None, "use_columns": [column]}
    spans = book.load_sheet(sheet, skip_rows=0, dtypes="duration", **only).to_polars().to_series()
    ticks = spans.slice(skip).dt.total_milliseconds().set(~early, None)
    if not ticks.count():
        return written
    first = book.load_sheet(
        sheet, skip_rows=skip + ticks.is_not_null().arg_true()[0], n_rows=1, **only
    )
    if first.selected_columns[0].dtype != "duration" and not (ticks < _MILLISECONDS_PER_DAY).any():
        return written

    clocks = pl.Series(
        [None if each is None else clock_text(each) for each in ticks], dtype=pl.String
    )
    return clocks.zip_with(ticks.is_not_null(), written).alias(written.name)
