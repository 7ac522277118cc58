"""Splits a block of delimited records into a frame of cells, with Polars."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from lineal.sources.files.layout import TableLayout

_SPECIAL_STARTS = b"\n\x1fx(\xef"
"""Polars may take these for a blank line, compressed data or a byte-order mark."""
_TINY = 8192
"""Bytes that Python splits in less time than Polars takes to start, which tells in a long glob."""


class Guess(NamedTuple):
    """A block's cells, parsed before the blocks above it have been checked."""

    plain: set[int]
    """The columns that were taken to be plain numbers still."""
    cells: Future[pl.DataFrame | None]
    """Right if that holds and the block is whole records; None if it is faulty."""


def parsed_ahead(
    source: Iterator[bytes], layout: TableLayout, plain: Callable[[], set[int]]
) -> Generator[tuple[bytes, Guess], None, None]:
    """Each block with a guess at its cells, which Polars makes while earlier ones are checked."""
    waiting: deque[tuple[bytes, Guess]] = deque()
    with ThreadPoolExecutor(2) as pool:
        for block in source:
            numbers = plain()
            cells = pool.submit(parse_clean, block, layout, numbers)
            waiting.append((block, Guess(numbers, cells)))
            if len(waiting) > 1:
                yield waiting.popleft()
        yield from waiting


def read_csv(
    block: bytes, layout: TableLayout, numbers: set[int], bare: bool = False, ragged: bool = False
) -> pl.DataFrame:
    """The block's cells: text, but for the columns at the positions in `numbers`.

    A `bare` block is given to Polars as it is, which saves a copy. With `ragged`, extra fields are
    cut off. Every column is read, since Polars lets a row with too many fields pass when given only
    some.
    """
    keys = [f"c{i}" for i in range(len(layout.names))]
    # With a header of ours, Polars infers nothing from the block's first row or first bytes.
    return pl.read_csv(
        block if bare else (layout.separator.join(keys) + "\n").encode() + block,
        has_header=not bare,
        separator=layout.separator,
        schema={key: pl.Float64 if i in numbers else pl.String for i, key in enumerate(keys)},
        truncate_ragged_lines=ragged,
    )


def parse_clean(block: bytes, layout: TableLayout, plain: set[int]) -> pl.DataFrame | None:
    """The block's cells, with the `plain` columns as numbers if possible; None if it is faulty."""
    if len(block) <= _TINY and not plain and block.isascii() and b'"' not in block:
        cells = _split_in_python(block, layout)
        if cells is not None:
            return cells
    with suppress(pl.exceptions.PolarsError):
        return read_csv(block, layout, plain, bare=block[:1] not in _SPECIAL_STARTS)
    with suppress(pl.exceptions.PolarsError):
        return read_csv(block, layout, set())
    return None


def _split_in_python(block: bytes, layout: TableLayout) -> pl.DataFrame | None:
    """The cells of unquoted lines as text; None unless every line has a field for each column."""
    rows = [line.split(layout.separator) for line in block.decode().split("\n")[:-1]]
    if not block.endswith(b"\n") or set(map(len, rows)) != {len(layout.names)}:
        return None
    columns = [[cell or None for cell in column] for column in zip(*rows, strict=True)]
    return pl.DataFrame([pl.Series(f"c{i}", cells, pl.String) for i, cells in enumerate(columns)])
