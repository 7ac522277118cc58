"""Reads CSV and its kin, by giving Polars one block of whole records at a time.

This is as fast as Polars' own scan, holds less, works on pipes and compressed files, and leaves
each block's bytes at hand to name the line of a fault.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Wanted
from lineal.sources.grid import Grid
from lineal.sources.layout import Layout, find_layout, select
from lineal.sources.lines import blocks, require_utf8
from lineal.sources.options import Files, option
from lineal.sources.records import Splitter, overlong, squeeze
from lineal.sources.stream import Pieces
from lineal.sources.style import Style
from lineal.sources.unpack import Opened, reading

_SPECIAL_STARTS = b"\n\x1fx(\xef"
"""Polars may take these for a blank line, compressed data or a byte-order mark."""


def read_delimited(
    file: Opened, wanted: Wanted, options: Files, note: Callable[[str], None]
) -> Pieces:
    """The wanted columns of a delimited text file."""
    source: Iterator[bytes] = blocks(file, options.encoding)
    if options.separator == " ":
        source = map(squeeze, source)
    head = next(source, b"")
    text = require_utf8(head, file.name, 1)
    if "\0" in text[:200].partition("\n")[0]:
        raise DataError(
            f"{file.name} is not UTF-8 text: it has zero bytes. Set {option('encoding')}, perhaps "
            f"to 'utf-16-le', or {option('format')} if it is not text."
        )
    layout = find_layout(text, wanted, options, file.name)
    positions = select(layout, wanted, options, file.name)
    splitter = Splitter(layout.separator, file.name)
    block: bytes | None = head.split(b"\n", layout.skip)[-1]
    line, grid = layout.skip + 1, None
    while block is not None:
        records = splitter.split(block, line)
        cells = _parse(records.data, layout, grid.plain() if grid else set(), file.name, line)
        if grid is None:
            style = Style(options, cells, note, layout.separator)
            grid = Grid(layout.names, positions, wanted, style, file.name)
        offsets = records.offsets
        lines = range(line, line + cells.height) if offsets is None else line + offsets[:-1]
        line += cells.height if offsets is None else int(offsets[-1])
        del block, records
        yield grid.batch(cells, f"{file.name}, line", lines, file.progress())
        block = next(source, None)
    if splitter.pending:
        raise splitter.unclosed(line)
    assert grid is not None
    grid.finish()


def _parse(block: bytes, layout: Layout, plain: set[int], name: str, line: int) -> pl.DataFrame:
    """Every column, since Polars lets a row with too many fields pass when given only some."""
    keys = [f"c{i}" for i in range(len(layout.names))]

    def parse(numbers: set[int], bare: bool = False, ragged: bool = False) -> pl.DataFrame:
        # With a header of ours, Polars infers nothing from the block's first row or first bytes.
        return pl.read_csv(
            block if bare else (layout.separator.join(keys) + "\n").encode() + block,
            has_header=not bare,
            separator=layout.separator,
            schema={key: pl.Float64 if i in numbers else pl.String for i, key in enumerate(keys)},
            truncate_ragged_lines=ragged,
        )

    with suppress(pl.exceptions.PolarsError):
        return parse(plain, bare=block[:1] not in _SPECIAL_STARTS)
    with suppress(pl.exceptions.PolarsError):
        return parse(set())
    require_utf8(block, name, line)
    for error in overlong(block, layout.separator, len(keys), name, line):
        raise error
    with reading(name):
        return parse(set(), ragged=True)
