"""Chooses the reader for whatever was given as data."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Source, Wanted
from lineal.sources.files.unpack import need_pyarrow
from lineal.sources.memory.columns import library
from lineal.sources.memory.iterables import not_data, read_tables, unchanging
from lineal.sources.memory.tables import as_table
from lineal.sources.options import Files, read
from lineal.sources.stream import Pieces, Stream

_NAME = "the data"


def is_dask(data: object) -> bool:
    """Whether this is a Dask collection. Dask is not imported to find out."""
    return library(data) in ("dask", "dask_expr")


def open_source(data: Any, wanted: Wanted, *, replay: bool = False) -> Source:
    """The wanted columns of any kind of data. With `replay`, even a pipe can be read again.

    >>> with open_source({"x": [1, None], "Y": ["a", "b"]}, Wanted(("y",))) as source:
    ...     [batch.frame.rows() for batch in source.batches()]
    [[('a',), ('b',)]]
    """
    if (table := as_table(data, wanted, _NAME)) is not None:
        return Stream(_NAME, table.pieces, wanted, n_rows=table.height)
    is_list = isinstance(data, list | tuple)
    if isinstance(data, str | os.PathLike) or (
        is_list and data and all(isinstance(item, str | os.PathLike) for item in data)
    ):
        data = read(data)
    if isinstance(data, Files):
        from lineal.sources.files.reader import (
            open_files,  # Slow to load, for a table of twelve rows.
        )

        return open_files(data, wanted, replay)
    if is_dask(data) or isinstance(data, io.IOBase | bytes) or library(data) == "numpy":
        raise not_data(data)
    if is_list:
        return Stream(_NAME, lambda: read_tables(list(data), wanted, _NAME), wanted)
    if isinstance(data, pl.LazyFrame):
        return Stream(_NAME, unchanging(lambda: _read_query(data, wanted), _NAME), wanted)
    if callable(data) and not isinstance(data, Iterator):
        return Stream(_NAME, unchanging(lambda: read_tables(data(), wanted, _NAME), _NAME), wanted)
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, Iterable):
        pyarrow = need_pyarrow(f"Reading a {type(data).__name__}")
        data = pyarrow.RecordBatchReader.from_stream(data)
    if not isinstance(data, Iterable) or library(data) in ("polars", "pandas"):
        raise not_data(data)
    return Stream(
        _NAME, lambda: read_tables(data, wanted, _NAME), wanted, one_shot=True, replay=replay
    )


def _read_query(query: pl.LazyFrame, wanted: Wanted) -> Pieces:
    try:
        yield from read_tables(query, wanted, _NAME)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise DataError(f"The lazy frame's own query failed: {error}") from error
