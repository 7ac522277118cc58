"""Finds a table's header from the names that the job needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from lineal.errors import DataError
from lineal.sources.files.unpack import Opened, empty_file
from lineal.sources.names import fold, match
from lineal.sources.options import Files, setting
from lineal.sources.parsing.missing import MISSING_VALUE

SEARCHED = 200
"""How many filled rows at the top are searched for the header."""
SEARCHED_LINES = 5 * SEARCHED
"""How many lines are read to find them, since some are empty or comments."""
NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_UNIT = re.compile(r"[(\[]\D.*|[(\[]\d.*[^\W\d].*|1/\D.*|[^\W\d].*|\D+")
"""A cell that could be a unit or a second heading, such as ``(kg)``, ``1/s`` or ``%``."""
_MOST_UNIT_ROWS = 3
"""A header of more rows than this, besides its names, is not looked for."""
_ROWS_BELOW = 20
"""How many rows show whether a column holds numbers."""


class Row(NamedTuple):
    """A filled row near the top of a file."""

    cells: list[str]
    """Trimmed, and without the empty ones at the end."""
    first_line: int
    """Its line in the file, from 1."""
    last_line: int
    """A later one, if a quoted field spans lines."""
    width: int
    """The number of its cells, with the empty ones at the end."""


@dataclass(frozen=True)
class TableLayout:
    """Where a table starts and what its columns are called."""

    names: list[str]
    """The name of each column; empty where it has none."""
    skip: int
    """The number of lines before the first row of data."""
    data: Sequence[Row]
    """The first rows of data."""
    found: int = 0
    """How many of the wanted names are in the header."""
    header: Row | None = None
    """The row that has the names, if the file has one."""
    units: Sequence[Row] = ()
    """Rows between the header and the data, which have text above columns of numbers."""
    separator: str = ","
    """What divides the fields of delimited text."""
    is_below_notes: bool = False
    """Whether rows that could have been the header were passed over as notes."""

    @property
    def alike(self) -> int:
        """How many of the first rows are as wide as the header."""
        width = len(self.header.cells if self.header and self.separator != " " else self.names)
        return sum(len(row.cells) == width for row in self.data)


def make_row(cells: Sequence[str | None], first_line: int, last_line: int) -> Row:
    """A row with its cells trimmed."""
    trimmed = [cell.strip() if cell else "" for cell in cells]
    while trimmed and not trimmed[-1]:
        trimmed.pop()
    return Row(trimmed, first_line, last_line, len(cells))


class _Merit(NamedTuple):
    """How well a row would do as the header. The fields count in this order."""

    found: int
    """How many of the wanted names it has."""
    fit: int
    """Greatest, at the usual width of the rows, if it is as wide as they are."""
    is_uncommented: bool


def find_header(rows: list[Row], file: Opened, separator: str = ",") -> TableLayout | None:
    """The layout of a table whose top filled rows are these; None if there is no such table."""
    options = file.options
    if not rows:
        return None
    uncommented = [row for row in rows if not row.cells[0].startswith(options.comment or "#")]
    # Unless the user said that # marks a comment, it may be the start of a value.
    possible_data = uncommented if options.comment else rows
    if options.header is False:
        return _headless(rows, possible_data, options, separator)
    best = _likeliest_header(rows, uncommented, file, spaced=separator == " ")
    if best is None:
        return None
    header, names, found = best
    # With no names to look for, a note that is as wide as the table would pass for its header.
    is_free = options.header is True and not file.wanted.columns and not file.wanted.optional
    lower = _below_notes(header, uncommented) if is_free else None
    if lower is not None:
        header, names = lower, lower.cells
    below = [row for row in possible_data if row.first_line > header.last_line]
    units = _unit_rows(below, options.na or ())
    return TableLayout(
        names=list(options.names or names),
        skip=(units[-1] if units else header).last_line,
        data=below[len(units) :][: options.rows],
        found=found,
        header=header,
        units=units,
        is_below_notes=lower is not None,
        separator=separator,
    )


def _headless(
    rows: list[Row], possible_data: list[Row], options: Files, separator: str
) -> TableLayout:
    """The layout of a table that has no header, which starts after any comments."""
    # A first value may start with #, but only a comment has a space after it.
    leading = (row for row in rows if not re.match(r"#+(?:\s|$)", row.cells[0]))
    skip = next(leading, rows[0]).first_line - 1
    data = [row for row in possible_data if row.first_line > skip][: options.rows]
    width = max((len(row.cells) for row in data), default=1)
    names = list(options.names or (f"x{i + 1}" for i in range(width)))
    return TableLayout(names=names, skip=skip, data=data, separator=separator)


def _likeliest_header(
    rows: list[Row], uncommented: list[Row], file: Opened, spaced: bool
) -> tuple[Row, list[str], int] | None:
    """The first row of the greatest `_Merit`, its names, and how many of them are wanted."""
    options = file.options
    marker = options.comment or "#"
    sought = {fold(name) for name in file.wanted.columns}
    widths = sorted(len(row.cells) for row in uncommented or rows)
    usual = widths[len(widths) // 2]
    perfect = _Merit(len(sought), usual, is_uncommented=True)
    best = None
    best_merit = _Merit(-1, 0, is_uncommented=False)
    for row in rows:
        if options.header is not True and row.first_line != options.header:
            continue
        is_comment = row.cells[0].startswith(marker)
        names = _uncommented(row, marker, sought, uncommented, spaced) if is_comment else row.cells
        found = len(sought.intersection(map(fold, names)))
        # A title may be a column's name, but is narrow; a value may be one, but is among numbers.
        if best and found == best_merit.found and any(map(NUMBER.fullmatch, names)):
            data_has_begun = not is_comment and len(names) == usual
            if data_has_begun and (best_merit.found, best_merit.fit) == (len(sought), usual):
                break
            continue
        # Under spaces a sentence is wide too, so there the width must be that of the data.
        fit = usual - min(abs(len(names) - usual), 2) if spaced else min(len(names), usual)
        merit = _Merit(found, fit, is_uncommented=not is_comment)
        # Of several comments that fit, the last is the nearest to the data.
        if merit > best_merit or (is_comment and merit == best_merit):
            best = row, names, found
            best_merit = merit
        if best_merit == perfect:
            break
    return best


def _below_notes(first: Row, rows: list[Row]) -> Row | None:
    """The true header, if the `first` row that could be one is only a note above it.

    The header then stands on the longest run of rows that have numbers. It has none itself, is as
    wide as they are, and something sets the notes apart from it.
    """
    rows = [row for row in rows if row.first_line >= first.first_line]
    runs = [list(run) for has, run in groupby(rows, key=_has_number) if has]
    if not runs:
        return None
    data = max(runs, key=len)
    width = max(len(row.cells) for row in data)
    header = None
    for row in reversed(rows[: rows.index(data[0])]):
        is_adjacent = header is None or row.last_line + 1 == header.first_line
        is_note = len(row.cells) < width or row.cells[0].endswith(":") or _has_number(row)
        if is_note or not is_adjacent:
            break
        header = row
    if header is None or header is first:
        return None
    # Above a second table, or above a row with a gap in its numbers, stands a table of its own.
    above = rows[1 : rows.index(header)]
    n_data = sum(_has_number(row) and not row.cells[0].endswith(":") for row in above)
    is_table = len(first.cells) >= width and n_data > 0 and not first.cells[0].endswith(":")
    return None if is_table else header


def _has_number(row: Row) -> bool:
    return any(map(NUMBER.fullmatch, row.cells))


def _uncommented(
    row: Row, marker: str, sought: set[str], body: list[Row], spaced: bool
) -> list[str]:
    """The names in a header that starts like a comment, as ``numpy.savetxt`` writes it.

    The marker stays where the job asks for it, as in ``# rooms``, or does not use that column.
    """
    first, *rest = row.cells
    bare = re.sub(f"^(?:{re.escape(marker)})+", "", first).strip()
    if bare:
        asked = spaced or (fold(bare) in sought and fold(bare) not in map(fold, rest))
        return [bare, *rest] if asked and fold(first) not in sought else row.cells
    # The marker is a cell of its own, which is no column if the data has none for it.
    is_extra = spaced or (body and all(each.width < row.width for each in body))
    if not (rest and is_extra):
        return row.cells
    whole = f"{first} {rest[0]}"
    return [whole, *rest[1:]] if fold(whole) in sought else rest


def _unit_rows(rows: list[Row], missing: Sequence[str]) -> list[Row]:
    """The first rows, if they have words or symbols, and no number, above columns of numbers."""
    count = 0
    while count < min(_MOST_UNIT_ROWS, len(rows) - 1):
        below = rows[count + 1 : count + 1 + _ROWS_BELOW]
        if not _is_unit_row(rows[count], below, missing):
            break
        count += 1
    return rows[:count]


def _is_unit_row(row: Row, below: list[Row], missing: Sequence[str]) -> bool:
    if row.cells[0].startswith("#") or any(map(NUMBER.fullmatch, row.cells)):
        return False
    above_numbers = [
        cell
        for i, cell in enumerate(row.cells)
        if cell and cell not in missing and cell.lower() not in (*MISSING_VALUE, "inf", "-inf")
        if _holds_numbers(below, i)
    ]
    # One word alone may be a typing error, or a level such as "studio" among 1, 2 and 3.
    sure = len(above_numbers) > 1 or any(cell[0] in "([" for cell in above_numbers)
    return sure and all(map(_UNIT.fullmatch, above_numbers))


def _holds_numbers(rows: list[Row], column: int) -> bool:
    """Whether most of the rows have a number in this column."""
    cells = [row.cells[column] for row in rows if column < len(row.cells)]
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(rows)


def no_header(file: Opened) -> DataError:
    """The error for a file in which `find_header` found nothing."""
    if isinstance(line := file.options.header, bool):
        return empty_file(file.name)
    return DataError(f"{file.name} has nothing on line {line}. Check " + setting("header") + ".")


def select(layout: TableLayout, file: Opened, name: str) -> dict[str, int]:
    """The position of each wanted column, in the layout that was chosen."""
    hint = ""
    if any(map(NUMBER.fullmatch, layout.names)):
        hint = " If it has no header, name its columns with " + setting("names") + "."
    elif len(layout.names) == 1:
        hint = " If it has more columns, say what divides them with " + setting("separator") + "."
    positions = match(file.wanted, layout.names, name, hint)
    file.layout.setdefault("header", layout.header.first_line if layout.header else 0)
    if layout.header and layout.is_below_notes:
        file.note(
            f"Line {layout.header.first_line} of {name} was taken for the header, and the lines "
            "above it for notes. If the header is another line, give it with "
            + (setting("header") + ".")
        )
    for row in layout.units:
        file.note(
            f"Line {row.first_line} of {name} has text above columns of numbers, so it was taken "
            "for a second header row, such as units, and skipped."
        )
    return positions
