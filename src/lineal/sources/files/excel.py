"""Reads one sheet of a workbook."""

import math
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lineal.errors import DataError
from lineal.messages import did_you_mean
from lineal.sources.base import ColumnError
from lineal.sources.files.grid import Grid
from lineal.sources.files.layout import SEARCHED, Layout, find_header, make_row, no_header, select
from lineal.sources.files.sheet_xml import SheetXml
from lineal.sources.files.unpack import Opened, reading
from lineal.sources.names import fold, quote
from lineal.sources.options import setting
from lineal.sources.parsing.numerals import marks_shown
from lineal.sources.parsing.style import Style
from lineal.sources.stream import Pieces


def read_excel(file: Opened) -> Pieces:
    """The wanted columns of the sheet that was named, or of the only one that has them."""
    import fastexcel

    with reading(file.name):
        content = file.stream.read()
        book = fastexcel.read_excel(content)
        sheet, layout = _choose(book, file)
        name = f"{file.name}, sheet {quote(sheet)}"
        xml = SheetXml.of(content, sheet)
        offset = _first_column(book, sheet)
        positions = select(layout, file, name)
        file.layout.setdefault("sheet", sheet)
        cells, style = _cells(book, sheet, layout, file)
        rows = range(layout.skip + 1, layout.skip + 1 + cells.height)
        if xml:
            cells = _unmerged(cells, xml, offset, rows)
            uncalculated = [(at - offset, row) for at, row in xml.uncalculated()]
    commented: Any = ()
    if marker := file.options.comment:
        is_comment = (
            pl.coalesce(pl.all()).str.strip_chars().str.starts_with(marker).fill_null(False)
        )
        commented = rows.start + cells.select(is_comment).to_series().arg_true().to_numpy()
        cells = cells.select(
            pl.when(~is_comment).then(pl.col(each)).alias(each) for each in cells.columns
        )
    if xml and uncalculated:
        filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
        limit = file.options.rows or math.inf
        last = rows.start + filled[int(limit) - 1] if limit <= len(filled) else math.inf
        keys = {i: key for key, i in positions.items() if key not in file.wanted.unread}
        for i, row in uncalculated:
            if i in keys and layout.skip < row <= last and row not in commented:
                raise ColumnError(
                    f"{name}, row {row}, column {quote(keys[i])} is a formula that was never "
                    "calculated, as in a workbook that a script wrote. Open it in a spreadsheet, "
                    "recalculate and save it, or write the values themselves.",
                    keys[i],
                )
    # A value to the right of the header is a column with no name.
    names = layout.names + [""] * (cells.width - len(layout.names))
    grid = Grid(names, positions, file, style, name)

    def only_seem_empty() -> list[int]:
        """The rows with an error cell. Only xlsx can be searched for them without pyarrow."""
        with reading(file.name):
            if xml or not find_spec("pyarrow"):
                return (
                    [row for row in xml.rows_with_errors() if row not in commented] if xml else []
                )
            found = _load(book, sheet, "string").to_arrow_with_errors()[1]
            return [error.position[0] + 1 for error in found.errors] if found else []

    batch = grid.batch(cells, f"{name}, row", rows, 1.0, only_seem_empty)
    grid.finish()
    yield batch


def _first_column(book: Any, sheet: str) -> int:
    """How many empty columns fastexcel leaves out at the left."""
    return _load(book, sheet, "string", 1).available_columns()[0].absolute_index


def _unmerged(cells: pl.DataFrame, xml: SheetXml, offset: int, rows: range) -> pl.DataFrame:
    """The cells, with a value that is merged over several rows in each of them."""
    sources: dict[int, NDArray[np.int64]] = {}
    for column, first, last in xml.merged():
        if first < last and first in rows and 0 <= column - offset < cells.width:
            if column - offset not in sources:
                sources[column - offset] = np.arange(cells.height)
            sources[column - offset][first - rows.start : last + 1 - rows.start] = (
                first - rows.start
            )
    return cells.with_columns(cells.to_series(i).gather(at) for i, at in sources.items())


def _load(book: Any, sheet: str, dtype: str, rows: int | None = None) -> Any:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)


def _choose(book: Any, file: Opened) -> tuple[str, Layout]:
    """The sheet to read, and where its table starts."""
    sheets, options, name = book.sheet_names, file.options, file.name
    choose = " Choose one with " + setting("sheet") + "."
    listing = f"Its sheets are {', '.join(map(quote, sheets))}."
    if options.sheet is not None:
        asked = str(options.sheet)
        named = [each for each in sheets if fold(each) == fold(asked)]
        numbered = [each for i, each in enumerate(sheets, 1) if str(i) == asked]
        found = (numbered or named) if isinstance(options.sheet, int) else (named or numbered)
        if not found:
            hint = did_you_mean(asked, sheets)
            raise DataError(f"{name} has no sheet {quote(asked)}.{hint} {listing}" + choose)
        sheets = found[:1]
    layouts: dict[str, Layout] = {}
    for sheet in sheets:
        top = _load(book, sheet, "string", options.header + 5 * SEARCHED)
        if top.visible != "visible" and options.sheet is None:
            continue
        rows = [make_row(cells, i, i) for i, cells in enumerate(top.to_polars().iter_rows(), 1)]
        rows = [row for row in rows if row.cells and row.first_line >= options.header]
        if layout := find_header(rows[:SEARCHED], file):
            layouts[sheet] = layout
    if not layouts:
        raise no_header(file)
    most = max(layout.found for layout in layouts.values())
    best = [sheet for sheet, layout in layouts.items() if layout.found == most]
    if len(best) > 1 and not file.wanted.columns:  # Nothing is being fitted: a person is looking.
        best.sort(key=lambda sheet: -min(len(layouts[sheet].names), 2))
        file.note(f"{name} has several sheets, and {quote(best[0])} was read. {listing}" + choose)
    elif len(best) > 1 and (options.names or most == len(set(map(fold, file.wanted.columns)))):
        several = ", ".join(map(quote, best))
        raise DataError(f"{name} has several sheets that could be meant: {several}." + choose)
    return best[0], layouts[best[0]]


def _cells(book: Any, sheet: str, layout: Layout, file: Opened) -> tuple[pl.DataFrame, Style]:
    """Every cell below the header as text, and the style of those that are stored as text.

    fastexcel rounds a number that it gives as text, and parses text that it gives as a number.
    Only real numbers and Booleans have a value as Booleans, which tells the two apart.
    """
    text, numbers, truths = (
        _load(book, sheet, dtype).to_polars().slice(layout.skip)
        for dtype in ("string", "float", "boolean")
    )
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
    if first.selected_columns[0].dtype != "duration" and not (ticks < 86_400_000).any():
        return written

    def clock(milliseconds: int) -> str:
        minutes, rest = divmod(abs(milliseconds), 60_000)
        text = f"{'-' * (milliseconds < 0)}{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
        return text.removesuffix(".000")

    clocks = pl.Series([None if each is None else clock(each) for each in ticks], dtype=pl.String)
    return clocks.zip_with(ticks.is_not_null(), written).alias(written.name)
