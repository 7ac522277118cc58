"""Reads a Polars lazy frame in batches."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from lineal.sources.base import Batch, Wanted
from lineal.sources.memory.columns import usable
from lineal.sources.names import match
from lineal.sources.places import rows_from
from lineal.sources.regroup import batch_rows
from lineal.sources.stream import Pieces

_REORDERS = re.compile(r"AGGREGATE|UNIQUE|JOIN|SORT|PIVOT|maintain_order: false|shuffle|sample")
"""The steps of a query's plan whose order of rows may change from run to run."""


def may_reorder(query: pl.LazyFrame) -> bool:
    """Whether two runs of the query may give its rows in different orders."""
    return _REORDERS.search(query.explain(optimized=False)) is not None


def read_lazy(
    query: pl.LazyFrame,
    wanted: Wanted,
    name: str,
    word: str = "row",
    total: int | None = None,
    mapped: bool = False,
    index: Collection[str] = (),
) -> Pieces:
    """The wanted columns of a query, which has `total` rows if that is known.

    The pages of a `mapped` file count as memory until its query ends, so it gets one per slice.
    """
    names = query.collect_schema().names()
    positions = match(wanted, names, name, index=index)
    # Some column must be read, to count the rows.
    query = query.select([pl.nth(i).alias(key) for key, i in positions.items()] or pl.nth(0))

    def batch(frame: pl.DataFrame, start: int) -> Batch:
        columns = [usable(frame[key], wanted, name) for key in positions]
        frame = pl.DataFrame(columns) if columns else pl.DataFrame(height=frame.height)
        progress = (start + frame.height) / total if total else None
        return Batch(frame, start, rows_from(start, frame.height, word), progress)

    frames: Iterable[pl.DataFrame]
    if mapped:
        step = 4 * batch_rows(len(positions))
        frames = (query.slice(offset, step).collect() for offset in range(0, total or 0, step))
    else:
        frames = query.collect_batches(chunk_size=batch_rows(len(positions)))
    start = 0
    for frame in frames:
        yield batch(frame, start)
        start += frame.height
    if not start:
        yield batch(pl.DataFrame(schema=query.collect_schema()), 0)
