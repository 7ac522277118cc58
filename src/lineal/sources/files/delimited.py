"""Reads CSV and its kin, by giving Polars one block of whole records at a time.

This is as fast as Polars' own scan, holds less, works on pipes and compressed files, and leaves
each block's bytes at hand to name the line of a fault.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, starmap

import numpy as np
import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Batch
from lineal.sources.files.cell_table import CellTable, Lines
from lineal.sources.files.fields import (
    Guess,
    parse_clean,
    parsed_ahead,
    read_csv,
)
from lineal.sources.files.layout import TableLayout, select
from lineal.sources.files.lines import blocks, require_utf8
from lineal.sources.files.records import Records, Splitter, first_too_wide, squeeze, swallowed_rows
from lineal.sources.files.separators import NO_SEPARATOR, find_layout
from lineal.sources.files.unpack import Opened, reading
from lineal.sources.names import quote
from lineal.sources.options import setting
from lineal.sources.parsing.style import Style
from lineal.sources.stream import Pieces


def read_delimited(file: Opened) -> Pieces:
    """The wanted columns of a delimited text file."""
    source: Iterator[bytes] = blocks(file)
    head = next(source, b"")
    layout = find_layout(_sample(head, file), file)
    *above, rest = head.split(b"\n", layout.skip)
    require_utf8(b"\n".join(above), file.name, 1)
    body = _Body(file, layout)

    source = chain([rest], source)
    if marker := file.options.comment:
        # A comment's line stays, empty, so that lines keep their numbers.
        comment = re.compile(rb"(?m)^[ \t]*%b.*" % re.escape(marker.encode()))
        source = map(partial(comment.sub, b""), source)
    if layout.separator == " ":
        source = map(squeeze, source)
    if file.options.rows:
        source = _up_to(source, body.room)

    yield body.batch(next(source, b""))
    if file.options.rows:
        yield from map(body.batch, source)
    elif (second := next(source, None)) is not None:  # A file of one block starts no thread.
        with closing(parsed_ahead(chain([second], source), layout, lambda: body.plain)) as ahead:
            del second
            yield from starmap(body.batch, ahead)
    body.finish()


def _sample(head: bytes, file: Opened) -> str:
    """The first block as text. What follows the rows that were asked for may be anything."""
    text = head.decode(errors="replace") if file.options.rows else require_utf8(head, file.name, 1)
    if "\0" in text[:200].partition("\n")[0]:
        fault = f"{file.name} is not UTF-8 text: it has zero bytes. Set " + setting("encoding")
        remedy = ", perhaps to 'utf-16-le', or " + setting("format") + " if it is not text."
        raise DataError(fault + remedy)
    return text


def _up_to(source: Iterator[bytes], room: Callable[[], float]) -> Iterator[bytes]:
    """The blocks in parts with no more filled lines than there is `room` for rows, until none."""
    for block in source:
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
        ends = ends[np.diff(ends, prepend=0) > 1]
        start = taken = 0
        while start < len(block):
            taken += int(room())
            end = int(ends[taken - 1]) if taken <= len(ends) else len(block)
            yield block[start:end]
            start = end
            if not room():
                return


class _Body:
    """The rows of one file below its header, read block by block."""

    def __init__(self, file: Opened, layout: TableLayout) -> None:
        self._file = file
        self._layout = layout
        self._positions = select(layout, file, file.name)
        file.layout.setdefault("separator", layout.separator.replace(NO_SEPARATOR, ""))
        self._splitter = Splitter(layout.separator, file.name)
        self._line = layout.skip + 1
        """The line of the file at which the next record starts."""
        self._table: CellTable | None = None
        self.plain: set[int] = set()
        """The columns that Polars may parse as numbers in the next block."""

    def room(self) -> float:
        """How many more rows may be read."""
        return self._table.room if self._table else self._file.options.rows or math.inf

    def batch(self, block: bytes, guess: Guess | None = None) -> Batch:
        """The rows of the next block. A `guess` at its cells is used if what it assumed still
        holds.
        """
        records = self._splitter.split(block, self._line)
        cells = None
        if guess and records.data == block and guess.plain == self.plain:
            cells = guess.cells.result()
        return self._converted(records, self._parse(records) if cells is None else cells)

    def finish(self) -> None:
        """Make the checks that need the whole file."""
        if self._splitter.pending:
            raise self._splitter.unclosed(self._line)
        assert self._table is not None
        self._table.finish()

    def _converted(self, records: Records, cells: pl.DataFrame) -> Batch:
        """The records' cells as typed columns."""
        file, layout = self._file, self._layout
        line = self._line
        offsets = records.offsets
        if self._table is None:
            style = Style(file.options, cells, file.note, layout.separator)
            self._table = CellTable(layout.names, self._positions, file, style, file.name)
        lines = range(line, line + cells.height) if offsets is None else line + offsets[:-1]
        self._line += cells.height if offsets is None else int(offsets[-1])
        if (offset := swallowed_rows(records, layout.separator, cells.width)) is not None:
            file.note(
                f"{file.name}, line {line + offset} has a quoted field that spans lines which look "
                "like rows, and they were read as one. If the quotes are stray, remove them."
            )
        batch = self._table.batch(cells, f"{file.name}, line", lines, file.progress())
        if layout.separator == " ":
            self._check_short_rows(cells, lines)
        self.plain = self._table.plain()
        return batch

    def _parse(self, records: Records) -> pl.DataFrame:
        """The records' cells, or an error that names the line of their fault."""
        block = records.data
        layout = self._layout
        name = self._file.name
        if (cells := parse_clean(block, layout, self.plain)) is not None:
            return cells
        require_utf8(block, name, self._line)
        fault = first_too_wide(block, layout.separator, len(layout.names))
        if fault is None:
            with reading(name):
                return read_csv(block, layout, set(), ragged=True)
        # The rows above may show an earlier fault, or that the table has ended.
        start, count, extra = fault
        line = self._line + block.count(b"\n", 0, start)
        self._splitter.pending = b""
        self.batch(block[:start])
        problem = (
            f"{name}, line {line} has too many fields: {count}, for {len(layout.names)} columns, "
            f"with {quote(extra)} left over."
        )
        remedy = f"Put quotes round a value that contains {layout.separator!r}."
        raise DataError(problem + self._advice(block[start:], line, remedy))

    def _check_short_rows(self, cells: pl.DataFrame, lines: Lines) -> None:
        """Spaces cannot show which field of a short row is the missing one."""
        if not cells[:, -1].has_nulls():
            return
        first = cells[:, 0].cast(pl.String)
        short = (cells[:, -1].is_null() & ~first.str.starts_with("#")).arg_true()
        if len(short):
            line = int(lines[short[0]])
            problem = (
                f"{self._file.name}, line {line} has fewer than {cells.width} fields, and spaces "
                "do not show which is missing."
            ) + self._advice(b"", line, "Write NA for a missing value.")
            if not self._file.options.separator:
                raise DataError(problem)
            self._file.note(problem)

    def _advice(self, record: bytes, line: int, remedy: str) -> str:
        """What to do about a row of the wrong width, which starts like `record`."""
        if record.lstrip().startswith(b"#"):
            return " If it is a comment, set " + setting("comment", "#") + "."
        if self._table and (ending := self._table.ending_advice(line)):
            return ending + f" Otherwise, {remedy[0].lower()}{remedy[1:]}"
        header = self._layout.header
        names = setting("names")
        if header:
            names = setting("header", header.first_line) + " and " + names
        return (
            f" {remedy} If the header is the problem, name every column with "
            + names
            + ", or set "
            + setting("separator")
            + ". If the table starts further down, give that line as the header."
        )
