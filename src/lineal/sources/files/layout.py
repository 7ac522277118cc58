"""Finds a table's header from the names that the job needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lineal.errors import DataError
from lineal.sources.files.unpack import Opened, empty_file
from lineal.sources.names import fold, match
from lineal.sources.options import setting
from lineal.sources.parsing.cells import MISSING_VALUE

SEARCHED = 200
"""How many filled rows at the top are searched for the header."""
NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_UNIT = re.compile(r"[(\[]\D.*|[(\[]\d.*[^\W\d].*|1/\D.*|[^\W\d].*|\D+")
_MOST_UNIT_ROWS = 3


class Row(NamedTuple):
    """A filled row near the top, without its trailing empty cells."""

    cells: list[str]
    first_line: int
    last_line: int
    width: int
    """With the trailing empty cells."""


@dataclass(frozen=True)
class Layout:
    """Where a table starts and what its columns are called."""

    names: list[str]
    skip: int
    """The number of lines before the first row of data."""
    data: Sequence[Row]
    """The first rows of data."""
    found: int = 0
    """How many of the wanted names are in the header."""
    header: Row | None = None
    units: Sequence[Row] = ()
    """Rows between the header and the data, which have text above columns of numbers."""
    separator: str = ","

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


def find_header(rows: list[Row], file: Opened, separator: str = ",") -> Layout | None:
    """The layout of a table whose top filled rows are these; None if there is no such table."""
    options = file.options
    if not rows:
        return None
    marker = options.comment or "#"
    body = [row for row in rows if not row.cells[0].startswith(marker)]
    if options.header is False:
        # A first value may start with #, but only a comment has a space after it.
        leading = (row for row in rows if not re.match(r"#+(?:\s|$)", row.cells[0]))
        skip = next(leading, rows[0]).first_line - 1
        data = [r for r in (body if options.comment else rows) if r.first_line > skip][
            : options.rows
        ]
        width = max((len(row.cells) for row in data), default=1)
        names = list(options.names or (f"x{i + 1}" for i in range(width)))
        return Layout(names, skip, data, separator=separator)
    sought = {fold(name) for name in file.wanted.columns}
    widths = sorted(len(row.cells) for row in body or rows)
    usual, spaced = widths[len(widths) // 2], separator == " "
    best, best_names, best_rank = None, list[str](), (-1, 0, False)
    for row in rows:
        if options.header is not True and row.first_line != options.header:
            continue
        commented = row.cells[0].startswith(marker)
        names = _uncommented(row, marker, sought, body, spaced) if commented else row.cells
        found = len(sought.intersection(map(fold, names)))
        # Under spaces a sentence is wide too, so there the width must be that of the data.
        fits = usual - min(abs(len(names) - usual), 2) if spaced else min(len(names), usual)
        # A title may be a column's name, but is narrow; a value may be one, but is among numbers.
        if best and found == best_rank[0] and any(map(NUMBER.fullmatch, names)):
            if not commented and len(names) == usual and best_rank[:2] == (len(sought), usual):
                break
            continue
        # Of several comments that fit, the last is the nearest to the data.
        if (rank := (found, fits, not commented)) > best_rank or (commented and rank == best_rank):
            best, best_names, best_rank = row, names, rank
        if best_rank == (len(sought), usual, True):
            break
    if best is None:
        return None
    below = [row for row in (body if options.comment else rows) if row.first_line > best.last_line]
    units = _unit_rows(below, options.na or ())
    data, skip = below[len(units) :][: options.rows], [best, *units][-1].last_line
    return Layout(
        list(options.names or best_names), skip, data, best_rank[0], best, units, separator
    )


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
    if not rest or not (spaced or (body and all(each.width < row.width for each in body))):
        return row.cells
    whole = f"{first} {rest[0]}"
    return [whole, *rest[1:]] if fold(whole) in sought else rest


def _unit_rows(rows: list[Row], missing: Sequence[str]) -> list[Row]:
    """The first rows, if they have words or symbols, and no number, above columns of numbers."""
    count = 0
    while count < min(_MOST_UNIT_ROWS, len(rows) - 1):
        row, below = rows[count], rows[count + 1 : count + 21]
        if row.cells[0].startswith("#") or any(map(NUMBER.fullmatch, row.cells)):
            break
        above_numbers = [
            cell
            for i, cell in enumerate(row.cells)
            if cell and cell not in missing and cell.lower() not in (*MISSING_VALUE, "inf", "-inf")
            if 2 * sum(bool(NUMBER.fullmatch("".join(r.cells[i : i + 1]))) for r in below)
            > len(below)
        ]
        # One word alone may be a typing error, or a level such as "studio" among 1, 2 and 3.
        sure = len(above_numbers) > 1 or any(cell[0] in "([" for cell in above_numbers)
        if not (sure and all(map(_UNIT.fullmatch, above_numbers))):
            break
        count += 1
    return rows[:count]


def no_header(file: Opened) -> DataError:
    """The error for a file in which `find_header` found nothing."""
    if isinstance(line := file.options.header, bool):
        return empty_file(file.name)
    return DataError(f"{file.name} has nothing on line {line}. Check " + setting("header") + ".")


def select(layout: Layout, file: Opened, name: str) -> dict[str, int]:
    """The position of each wanted column, in the layout that was chosen."""
    hint = ""
    if any(map(NUMBER.fullmatch, layout.names)):
        hint = " If it has no header, name its columns with " + setting("names") + "."
    elif len(layout.names) == 1:
        hint = " If it has more columns, say what divides them with " + setting("separator") + "."
    positions = match(file.wanted, layout.names, name, hint)
    file.layout.setdefault("header", layout.header.first_line if layout.header else 0)
    for row in layout.units:
        file.note(
            f"Line {row.first_line} of {name} has text above columns of numbers, so it was taken "
            "for a second header row, such as units, and skipped."
        )
    return positions
