"""Reads CSV and its kin, by giving Polars one block of whole records at a time.

This is as fast as Polars' own scan, holds less, works on pipes and compressed files, and leaves
each block's bytes at hand to name the line of a fault.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import chain
from typing import NamedTuple

import polars as pl

from lineal.errors import DataError
from lineal.sources.files.grid import Grid
from lineal.sources.files.layout import Layout, find_layout, select
from lineal.sources.files.lines import blocks, require_utf8
from lineal.sources.files.records import Splitter, require_width, squeeze
from lineal.sources.files.unpack import Opened, reading
from lineal.sources.options import setting
from lineal.sources.parsing.style import Style
from lineal.sources.stream import Pieces

_SPECIAL_STARTS = b"\n\x1fx(\xef"
"""Polars may take these for a blank line, compressed data or a byte-order mark."""


def read_delimited(file: Opened) -> Pieces:
    """The wanted columns of a delimited text file."""
    source: Iterator[bytes] = blocks(file)
    if file.options.separator == " ":
        source = map(squeeze, source)
    head = next(source, b"")
    text = require_utf8(head, file.name, 1)
    if "\0" in text[:200].partition("\n")[0]:
        fault = f"{file.name} is not UTF-8 text: it has zero bytes. Set " + setting("encoding")
        remedy = ", perhaps to 'utf-16-le', or " + setting("format") + " if it is not text."
        raise DataError(fault + remedy)
    layout = find_layout(text, file)
    positions = select(layout, file.wanted, file.name)
    splitter = Splitter(layout.separator, file.name)
    line, grid = layout.skip + 1, None
    plain: set[int] = set()
    rest = _parsed_ahead(source, layout, lambda: plain)
    with closing(rest):
        for block, guess in chain([(head.split(b"\n", layout.skip)[-1], None)], rest):
            records = splitter.split(block, line)
            whole = records.data == block
            cells = guess.cells.result() if guess and whole and guess.plain == plain else None
            if cells is None:
                cells = _parse(records.data, layout, plain, file.name, line)
            if grid is None:
                style = Style(file.options, cells, file.note, layout.separator)
                grid = Grid(layout.names, positions, file.wanted, style, file.name)
            offsets = records.offsets
            lines = range(line, line + cells.height) if offsets is None else line + offsets[:-1]
            line += cells.height if offsets is None else int(offsets[-1])
            del block, records, guess
            yield grid.batch(cells, f"{file.name}, line", lines, file.progress())
            plain = grid.plain()
    if splitter.pending:
        raise splitter.unclosed(line)
    assert grid is not None
    grid.finish()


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
    with suppress(pl.exceptions.PolarsError):
        return _read_csv(block, layout, plain, bare=block[:1] not in _SPECIAL_STARTS)
    with suppress(pl.exceptions.PolarsError):
        return _read_csv(block, layout, set())
    return None


def _parse(block: bytes, layout: Layout, plain: set[int], name: str, line: int) -> pl.DataFrame:
    """The block's cells, or an error that names the line of its fault."""
    if (cells := _parse_clean(block, layout, plain)) is not None:
        return cells
    require_utf8(block, name, line)
    require_width(block, layout.separator, len(layout.names), name, line)
    with reading(name):
        return _read_csv(block, layout, set(), ragged=True)
