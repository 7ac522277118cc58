"""Reads CSV and its kin, by giving Polars one block of whole records at a time.

This is as fast as Polars' own scan, holds less, works on pipes and compressed files, and leaves
each block's bytes at hand to name the line of a fault.
"""

import math
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import chain, starmap
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Batch
from lineal.sources.files.grid import Grid, Lines
from lineal.sources.files.layout import Layout, select
from lineal.sources.files.lines import blocks, require_utf8
from lineal.sources.files.records import Records, Splitter, first_too_wide, squeeze, swallowed_rows
from lineal.sources.files.separators import NO_SEPARATOR, find_layout
from lineal.sources.files.unpack import Opened, reading
from lineal.sources.names import quote
from lineal.sources.options import setting
from lineal.sources.parsing.style import Style
from lineal.sources.stream import Pieces

_SPECIAL_STARTS = b"\n\x1fx(\xef"
"""Polars may take these for a blank line, compressed data or a byte-order mark."""
_TINY = 8192
"""Bytes that Python splits in less time than Polars takes to start, which tells in a long glob."""


def read_delimited(file: Opened) -> Pieces:
    """The wanted columns of a delimited text file."""
    source: Iterator[bytes] = blocks(file)
    head = next(source, b"")
    layout = find_layout(_sample(head, file), file)
    *above, rest = head.split(b"\n", layout.skip)
    require_utf8(b"\n".join(above), file.name, 1)
    table = _Table(file, layout)
    source = chain([rest], source)
    if comment := file.options.comment:  # Its line stays, empty, so that lines keep their numbers.
        source = map(
            partial(re.compile(rb"(?m)^[ \t]*%b.*" % re.escape(comment.encode())).sub, b""), source
        )
    if layout.separator == " ":
        source = map(squeeze, source)
    if file.options.rows:
        source = _up_to(source, table.room)
    yield table.batch(next(source, b""))
    if file.options.rows:
        yield from map(table.batch, source)
    elif (second := next(source, None)) is not None:
        with closing(_parsed_ahead(chain([second], source), layout, lambda: table.plain)) as ahead:
            del second
            yield from starmap(table.batch, ahead)
    table.finish()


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


class _Table:
    """The rows of one file below its header, read block by block."""

    def __init__(self, file: Opened, layout: Layout) -> None:
        self._file, self._layout = file, layout
        self._positions = select(layout, file, file.name)
        file.layout.setdefault("separator", layout.separator.replace(NO_SEPARATOR, ""))
        self._splitter = Splitter(layout.separator, file.name)
        self._line = layout.skip + 1
        self._grid: Grid | None = None
        self.plain: set[int] = set()
        """The columns that Polars may parse as numbers in the next block."""

    def room(self) -> float:
        return self._grid.room if self._grid else self._file.options.rows or math.inf

    def batch(self, block: bytes, guess: "_Guess | None" = None) -> Batch:
        records = self._splitter.split(block, self._line)
        cells = None
        if guess and records.data == block and guess.plain == self.plain:
            cells = guess.cells.result()
        return self._converted(records, self._parse(records) if cells is None else cells)

    def finish(self) -> None:
        if self._splitter.pending:
            raise self._splitter.unclosed(self._line)
        assert self._grid is not None
        self._grid.finish()

    def _converted(self, records: Records, cells: pl.DataFrame) -> Batch:
        file, layout, line, offsets = self._file, self._layout, self._line, records.offsets
        if self._grid is None:
            style = Style(file.options, cells, file.note, layout.separator)
            self._grid = Grid(layout.names, self._positions, file, style, file.name)
        lines = range(line, line + cells.height) if offsets is None else line + offsets[:-1]
        self._line += cells.height if offsets is None else int(offsets[-1])
        if (offset := swallowed_rows(records, layout.separator, cells.width)) is not None:
            file.note(
                f"{file.name}, line {line + offset} has a quoted field that spans lines which look "
                "like rows, and they were read as one. If the quotes are stray, remove them."
            )
        batch = self._grid.batch(cells, f"{file.name}, line", lines, file.progress())
        if layout.separator == " ":
            self._check_short_rows(cells, lines)
        self.plain = self._grid.plain()
        return batch

    def _parse(self, records: Records) -> pl.DataFrame:
        """The records' cells, or an error that names the line of their fault."""
        block, layout, name = records.data, self._layout, self._file.name
        if (cells := _parse_clean(block, layout, self.plain)) is not None:
            return cells
        require_utf8(block, name, self._line)
        fault = first_too_wide(block, layout.separator, len(layout.names))
        if fault is None:
            with reading(name):
                return _read_csv(block, layout, set(), ragged=True)
        # The rows above may show an earlier fault, or that the table has ended.
        start, count, extra = fault
        line = self._line + block.count(b"\n", 0, start)
        self._splitter.pending = b""
        self.batch(block[:start])
        problem = (
            f"{name}, line {line} has too many fields: {count}, for {len(layout.names)} columns, "
            f"with {quote(extra)} left over."
        )
        raise DataError(
            problem
            + self._advice(
                block[start:], line, f"Put quotes round a value that contains {layout.separator!r}."
            )
        )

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
        if self._grid and (ending := self._grid.ending_advice(line)):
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


class _Guess(NamedTuple):
    """A block's cells, if it is whole records and the `plain` columns are still plain numbers."""

    plain: set[int]
    cells: Future[pl.DataFrame | None]


def _parsed_ahead(
    source: Iterator[bytes], layout: Layout, plain: Callable[[], set[int]]
) -> Generator[tuple[bytes, _Guess], None, None]:
    """Each block with a guess at its cells, which Polars makes while earlier ones are checked."""
    waiting: deque[tuple[bytes, _Guess]] = deque()
    with ThreadPoolExecutor(2) as pool:
        for block in source:
            numbers = plain()
            cells = pool.submit(_parse_clean, block, layout, numbers)
            waiting.append((block, _Guess(numbers, cells)))
            if len(waiting) > 1:
                yield waiting.popleft()
        yield from waiting


def _read_csv(
    block: bytes, layout: Layout, numbers: set[int], bare: bool = False, ragged: bool = False
) -> pl.DataFrame:
    """Every column, since Polars lets a row with too many fields pass when given only some."""
    keys = [f"c{i}" for i in range(len(layout.names))]
    # With a header of ours, Polars infers nothing from the block's first row or first bytes.
    return pl.read_csv(
        block if bare else (layout.separator.join(keys) + "\n").encode() + block,
        has_header=not bare,
        separator=layout.separator,
        schema={key: pl.Float64 if i in numbers else pl.String for i, key in enumerate(keys)},
        truncate_ragged_lines=ragged,
    )


def _parse_clean(block: bytes, layout: Layout, plain: set[int]) -> pl.DataFrame | None:
    """The block's cells, with the `plain` columns as numbers if possible; None if it is faulty."""
    if len(block) <= _TINY and not plain and block.isascii() and b'"' not in block:
        rows = [line.split(layout.separator) for line in block.decode().split("\n")[:-1]]
        if block.endswith(b"\n") and {*map(len, rows)} == {len(layout.names)}:
            columns = enumerate(zip(*rows, strict=True))
            return pl.DataFrame(
                [pl.Series(f"c{i}", [v or None for v in c], pl.String) for i, c in columns]
            )
    with suppress(pl.exceptions.PolarsError):
        return _read_csv(block, layout, plain, bare=block[:1] not in _SPECIAL_STARTS)
    with suppress(pl.exceptions.PolarsError):
        return _read_csv(block, layout, set())
    return None
