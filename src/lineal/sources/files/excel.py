"""Reads one sheet of a workbook."""

import math
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lineal.errors import DataError
from lineal.sources.base import ColumnError
from lineal.sources.files.cell_table import CellTable
from lineal.sources.files.layout import (
    SEARCHED,
    SEARCHED_LINES,
    TableLayout,
    find_header,
    make_row,
    no_header,
    select,
)
from lineal.sources.files.sheet_cells import load_sheet, read_cells
from lineal.sources.files.sheet_xml import SheetXml
from lineal.sources.files.unpack import Opened, reading
from lineal.sources.names import fold, quote
from lineal.sources.options import setting
from lineal.sources.stream import Pieces
from lineal.support.messages import did_you_mean

_CHOOSE = " Choose one with " + setting("sheet") + "."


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
        cells, style = read_cells(book, sheet, layout, file)
        rows = range(layout.skip + 1, layout.skip + 1 + cells.height)
        if xml:
            cells = _unmerged(cells, xml, offset, rows)
            uncalculated = [(at - offset, row) for at, row in xml.uncalculated()]
    commented: Any = ()
    if marker := file.options.comment:
        cells, blanked = _without_comments(cells, marker)
        commented = rows.start + blanked
    if xml and uncalculated:
        last = rows.start + _last_row_read(cells, file.options.rows)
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
    table = CellTable(names, positions, file, style, name)

    def only_seem_empty() -> list[int]:
        """The rows with an error cell. Only xlsx can be searched for them without pyarrow."""
        with reading(file.name):
            if xml:
                return [row for row in xml.rows_with_errors() if row not in commented]
            if not find_spec("pyarrow"):
                return []
            found = load_sheet(book, sheet, "string").to_arrow_with_errors()[1]
            return [error.position[0] + 1 for error in found.errors] if found else []

    batch = table.batch(cells, f"{name}, row", rows, progress=1.0, are_rows=only_seem_empty)
    table.finish()
    yield batch


def _without_comments(cells: pl.DataFrame, marker: str) -> tuple[pl.DataFrame, Any]:
    """The cells with each comment's row emptied, and the positions of those rows."""
    is_comment = pl.coalesce(pl.all()).str.strip_chars().str.starts_with(marker).fill_null(False)
    positions = cells.select(is_comment).to_series().arg_true().to_numpy()
    kept = (pl.when(~is_comment).then(pl.col(each)).alias(each) for each in cells.columns)
    return cells.select(kept), positions


def _last_row_read(cells: pl.DataFrame, limit: int | None) -> float:
    """The position of the last row that is read, if only `limit` filled rows are."""
    filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
    return filled[limit - 1] if limit and limit <= len(filled) else math.inf


def _first_column(book: Any, sheet: str) -> int:
    """How many empty columns fastexcel leaves out at the left."""
    return load_sheet(book, sheet, "string", 1).available_columns()[0].absolute_index


def _unmerged(cells: pl.DataFrame, xml: SheetXml, offset: int, rows: range) -> pl.DataFrame:
    """The cells, with a value that is merged over several rows in each of them."""
    sources: dict[int, NDArray[np.int64]] = {}  # for a column, the row that each row copies
    for column, first, last in xml.merged():
        position = column - offset
        if first < last and first in rows and 0 <= position < cells.width:
            if position not in sources:
                sources[position] = np.arange(cells.height)
            top = first - rows.start
            sources[position][top : top + last - first + 1] = top
    return cells.with_columns(cells.to_series(i).gather(at) for i, at in sources.items())


def _choose(book: Any, file: Opened) -> tuple[str, TableLayout]:
    """The sheet to read, and where its table starts."""
    options = file.options
    sheets = book.sheet_names if options.sheet is None else [_named_sheet(book, file)]
    layouts: dict[str, TableLayout] = {}
    for sheet in sheets:
        top = load_sheet(book, sheet, "string", options.header + SEARCHED_LINES)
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
    has_every_column = options.names or most == len(set(map(fold, file.wanted.columns)))
    if len(best) > 1 and not file.wanted.columns:  # Nothing is being fitted: a person is looking.
        best.sort(key=lambda sheet: len(layouts[sheet].names) < 2)  # Sheets of notes go last.
        chosen = f"{file.name} has several sheets, and {quote(best[0])} was read. "
        file.note(chosen + _listing(book) + _CHOOSE)
    elif len(best) > 1 and has_every_column:
        several = ", ".join(map(quote, best))
        raise DataError(f"{file.name} has several sheets that could be meant: {several}." + _CHOOSE)
    return best[0], layouts[best[0]]


def _named_sheet(book: Any, file: Opened) -> str:
    """The sheet that the option names. An int is first tried as a number, and text as a name."""
    asked = str(file.options.sheet)
    named = [each for each in book.sheet_names if fold(each) == fold(asked)]
    numbered = [each for i, each in enumerate(book.sheet_names, 1) if str(i) == asked]
    found = (numbered or named) if isinstance(file.options.sheet, int) else (named or numbered)
    if not found:
        hint = did_you_mean(asked, book.sheet_names)
        fault = f"{file.name} has no sheet {quote(asked)}.{hint} "
        raise DataError(fault + _listing(book) + _CHOOSE)
    return found[0]


def _listing(book: Any) -> str:
    return f"Its sheets are {', '.join(map(quote, book.sheet_names))}."
