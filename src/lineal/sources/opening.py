"""Chooses the reader for whatever was given as data."""

import inspect
import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from lineal.errors import DataError
from lineal.formula.nodes import ROW
from lineal.sources.base import Source, Wanted
from lineal.sources.databases.query import Query
from lineal.sources.files.unpack import need_pyarrow
from lineal.sources.forking import require_threads
from lineal.sources.memory.columns import library
from lineal.sources.memory.iterables import is_database, not_data, read_tables
from lineal.sources.memory.lazy import may_reorder
from lineal.sources.memory.tables import as_table
from lineal.sources.memory.unchanging import unchanging
from lineal.sources.options import Files, read
from lineal.sources.stream import Pieces, Stream

_NAME = "the data"


def is_dask(data: object) -> bool:
    """Whether this is a Dask collection. Dask is not imported to find out."""
    return library(data) in ("dask", "dask_expr")


def open_source(
    data: Any, wanted: Wanted, *, replay: bool = False, ordered: bool = False
) -> Source:
    """The wanted columns of any kind of data. With `replay`, even a pipe can be read again.

    If the job is `ordered`, every pass must see one order of rows, so a function is called once.

    >>> with open_source({"x": [1, None], "Y": ["a", "b"]}, Wanted(("y",))) as source:
    ...     [batch.frame.rows() for batch in source.batches()]
    [[('a',), ('b',)]]
    """
    require_threads()
    if (table := as_table(data, wanted, _NAME)) is not None:
        return Stream(_NAME, table.pieces, wanted, n_rows=table.height)
    data = as_files(data)
    if isinstance(data, Query) or (isinstance(data, Files) and data.table is not None):
        return _open_database(data, wanted, replay=replay, once=ordered or ROW in wanted.compared)
    if isinstance(data, Files):
        # The readers take longer to load than a small table takes to fit.
        from lineal.sources.files.reader import open_files

        return open_files(data, wanted, replay)
    if is_dask(data) or isinstance(data, io.IOBase | bytes) or library(data) == "numpy":
        raise not_data(data)
    if isinstance(data, list | tuple):
        return Stream(_NAME, lambda: read_tables(list(data), wanted, _NAME), wanted)
    if isinstance(data, pl.LazyFrame):
        with _own_query():
            once = may_reorder(data)
        return _repeatable(lambda: _read_query(data, wanted), wanted, once=once, replay=replay)
    if is_database(data):
        raise not_data(data)
    if callable(data) and not isinstance(data, Iterator):
        if _needs_arguments(data):
            raise DataError(
                "The function that was given as data needs arguments. Give one that needs none, "
                "such as lambda: load(path), or give its result."
            )
        once = ordered or ROW in wanted.compared
        return _repeatable(lambda: _read_result(data(), wanted), wanted, once=once, replay=replay)
    data = _as_batches(data)
    if not isinstance(data, Iterable) or library(data) in ("polars", "pandas"):
        raise not_data(data)
    return Stream(
        _NAME, lambda: read_tables(data, wanted, _NAME), wanted, one_shot=True, replay=replay
    )


def _open_database(data: Query | Files, wanted: Wanted, *, replay: bool, once: bool) -> Source:
    from lineal.sources.databases.reader import NAME, QueryReader, table_query

    query = data if isinstance(data, Query) else table_query(data)
    pieces = QueryReader(query, wanted).read
    # Run again, a query might give other rows, or the same in another order.
    source = _repeatable(pieces, wanted, once=once or replay, replay=replay, name=NAME)
    if isinstance(data, Files):
        source.paths = [Path(data.paths[0]).expanduser()]
    return source


def as_files(data: Any) -> Any:
    """A path, or a list of them, as `Files`. Anything else is left as it is."""
    items = data if isinstance(data, list | tuple) and data else [data]
    return read(data) if all(isinstance(item, str | os.PathLike) for item in items) else data


def _needs_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    except ValueError:  # Some built-in functions do not say what they take.
        pass
    return False


def _as_batches(data: Any) -> Any:
    """A query's result, such as DuckDB's, as Arrow batches. Anything else is left as it is."""
    if hasattr(data, "__arrow_c_stream__") and not (isinstance(data, Iterable) or library(data)):
        return need_pyarrow(f"Reading a {type(data).__name__}").RecordBatchReader.from_stream(data)
    return data


def _repeatable(
    pieces: Callable[[], Pieces], wanted: Wanted, *, once: bool, replay: bool, name: str = _NAME
) -> Source:
    """A query that is run for each pass, or only `once`, with its rows kept if they are needed."""
    if once:
        return Stream(name, pieces, wanted, one_shot=True, replay=replay)
    return Stream(name, unchanging(pieces, name), wanted)


def _read_result(result: Any, wanted: Wanted) -> Pieces:
    return read_tables(_as_batches(result), wanted, _NAME)


def _read_query(query: pl.LazyFrame, wanted: Wanted) -> Pieces:
    with _own_query():
        yield from read_tables(query, wanted, _NAME)


@contextmanager
def _own_query() -> Iterator[None]:
    """Reports a failure inside a lazy frame as the user's query's, and not as lineal's."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise DataError(f"The lazy frame's own query failed: {error}") from error
