"""Finds a table's header, and its separator, from the names that the job needs."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lineal.errors import DataError
from lineal.sources.base import Wanted
from lineal.sources.files.unpack import Opened, empty_file
from lineal.sources.names import fold, match
from lineal.sources.options import Files, setting

SEARCHED = 200
"""How many filled rows at the top are searched for the header."""
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Row:
    """A filled row near the top, without its trailing empty cells."""

    cells: list[str]
    first_line: int
    last_line: int


@dataclass(frozen=True)
class Layout:
    """Where a table starts and what its columns are called."""

    names: list[str]
    skip: int
    """The number of lines before the first row of data."""
    separator: str = ","
    score: tuple[int, ...] = ()
    """Higher for a likelier reading of the file. It starts with the count of names found."""


def make_row(cells: Sequence[str | None], first_line: int, last_line: int) -> Row:
    """A row with its cells trimmed."""
    trimmed = [(cell or "").strip() for cell in cells]
    while trimmed and not trimmed[-1]:
        trimmed.pop()
    return Row(trimmed, first_line, last_line)


def find_header(rows: list[Row], file: Opened) -> Layout | None:
    """The layout of a table whose top filled rows are these; None if there is no such table."""
    options = file.options
    if not rows:
        return None
    if options.header is False:
        width = max(len(row.cells) for row in rows)
        names = list(options.names or (f"x{i + 1}" for i in range(width)))
        alike = sum(len(row.cells) == (len(names) if options.names else width) for row in rows)
        return Layout(names, 0, score=(0, width > 1 and alike, width))
    sought = {fold(name) for name in file.wanted.columns}
    widths = sorted(len(row.cells) for row in rows)
    usual = widths[len(widths) // 2]
    best, best_rank = None, (-1, 0)
    for row in rows:
        if options.header is not True and row.first_line != options.header:
            continue
        found = len(sought & set(map(fold, row.cells)))
        rank = (found, min(len(row.cells), usual))
        # A title may be a column's name, but is narrow; a value may be one, but is among numbers.
        if best and found == best_rank[0] and any(map(_NUMBER.fullmatch, row.cells)):
            continue
        if rank > best_rank:
            best, best_rank = row, rank
        if best_rank == (len(sought), usual):
            break
    if best is None:
        return None
    width = len(best.cells)
    alike = sum(len(row.cells) == width for row in rows if row.first_line > best.first_line)
    score = (best_rank[0], width > 1, alike, width)
    return Layout(list(options.names or best.cells), best.last_line, score=score)


def find_layout(text: str, file: Opened) -> Layout:
    """The layout of delimited text that starts like this."""
    options, layouts = file.options, []
    for separator in options.separator or _SEPARATORS:
        rows = _top_rows(text, separator, options)
        layout = find_header(rows, file)
        if layout is None:
            continue
        data = [row.cells for row in rows if row.first_line > layout.skip]
        if options.header is not False and _has_row_names(text, layout, data):
            layout = replace(layout, names=["", *layout.names])
        header = text.split("\n", layout.skip)[layout.skip - 1]
        alone = len(layout.names) == 1 and layout.skip and separator not in header
        if alone and not options.separator:
            separator = "\x1f"  # Nothing separates one column, so its commas belong to values.
        layouts.append(replace(layout, separator=separator))
    if not layouts:
        raise no_header(file)
    return max(layouts, key=lambda layout: layout.score)


def no_header(file: Opened) -> DataError:
    """The error for a file in which `find_header` found nothing."""
    if isinstance(line := file.options.header, bool):
        return empty_file(file.name)
    return DataError(f"{file.name} has nothing on line {line}. Check " + setting("header") + ".")


def select(layout: Layout, wanted: Wanted, name: str) -> dict[str, int]:
    """The position of each wanted column."""
    hint = ""
    if any(map(_NUMBER.fullmatch, layout.names)):
        hint = " If it has no header, name its columns with " + setting("names") + "."
    elif len(layout.names) == 1:
        hint = " If it has more columns, say what divides them with " + setting("separator") + "."
    return match(wanted, layout.names, name, hint)


def _top_rows(text: str, separator: str, options: Files) -> list[Row]:
    """The filled rows in which the header is sought, as this separator divides them."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    line = 0
    try:
        for cells in reader:
            row, line = make_row(cells, line + 1, reader.line_num), reader.line_num
            if row.cells and (isinstance(options.header, bool) or line >= options.header):
                rows.append(row)
            if len(rows) == SEARCHED:
                break
    except csv.Error:
        pass  # A very long field ends the sample; the reader proper judges it.
    return rows


def _has_row_names(text: str, layout: Layout, data: list[list[str]]) -> bool:
    """Whether each row starts with its quoted number, under no name, as R's write.table does."""
    width = len(layout.names) + 1
    if not data or any(len(cells) != width or not cells[0].isdigit() for cells in data):
        return False
    first = text.split("\n", layout.skip + 1)[layout.skip]
    return first.startswith(f'"{data[0][0]}"') and len({cells[0] for cells in data}) == len(data)
