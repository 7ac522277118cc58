"""Reads one sheet of a workbook."""

from typing import Any

import polars as pl

from lineal.errors import DataError
from lineal.messages import did_you_mean
from lineal.sources.files.error_cells import rows_with_errors
from lineal.sources.files.grid import Grid
from lineal.sources.files.layout import SEARCHED, Layout, find_header, make_row, no_header, select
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
        positions = select(layout, file.wanted, name)
        cells, style = _cells(book, sheet, layout, file)
    # A value to the right of the header is a column with no name.
    names = layout.names + [""] * (cells.width - len(layout.names))
    grid = Grid(names, positions, file.wanted, style, name)
    rows = range(layout.skip + 1, layout.skip + 1 + cells.height)

    def only_seem_empty() -> list[int]:
        with reading(file.name):
            return rows_with_errors(content, book, sheet)

    batch = grid.batch(cells, f"{name}, row", rows, 1.0, only_seem_empty)
    grid.finish()
    yield batch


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
    most = max(layout.score[0] for layout in layouts.values())
    best = [sheet for sheet, layout in layouts.items() if layout.score[0] == most]
    if len(best) > 1 and (options.names or most == len(set(map(fold, file.wanted.columns)))):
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
    for written, number, real in zip(text, numbers, reals, strict=True):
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
