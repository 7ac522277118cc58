"""Reads the current rows of a Delta Lake or Iceberg table, by Polars' own readers."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import polars as pl

from lineal.errors import DataError, LinealError, UnavailableError
from lineal.sources.base import Source, Wanted
from lineal.sources.files.iceberg_versions import current_metadata
from lineal.sources.files.lakes import DELTA, Lake
from lineal.sources.memory.lazy import read_lazy
from lineal.sources.stream import Pieces, Stream


def open_lake(lake: Lake, wanted: Wanted, rows: int | None) -> Source:
    """The table as it is now, or its first `rows`. No pass sees what is committed later."""
    name = str(lake.folder)
    with _reading(lake):
        snapshot = _delta(lake) if lake.system == DELTA else _iceberg(lake)
    if rows is not None:
        snapshot = snapshot.head(rows)

    def read() -> Pieces:
        with _reading(lake):
            yield from read_lazy(snapshot, wanted, name, word=f"{name}, row")

    return Stream(name, read, wanted, paths=[lake.folder])


def _delta(lake: Lake) -> pl.LazyFrame:
    folder = str(lake.folder.resolve())
    table = _library("deltalake", lake).DeltaTable(folder)
    # Polars 1 may read such a table by the names in its files, which are not the columns' own.
    if table.metadata().configuration.get("delta.columnMapping.mode", "none").lower() != "none":
        raise DataError(
            f"{lake.folder} is {lake.kind} with column mapping, which Polars cannot read. "
            "Open it with its own library, and give lineal the frame."
        )
    # Given the table itself, Polars 1 would not check for the other features that it lacks.
    return pl.scan_delta(folder, version=table.version())


def _iceberg(lake: Lake) -> pl.LazyFrame:
    tables = _library("pyiceberg.table", lake)
    metadata = lake.metadata or current_metadata(lake.folder)
    table = tables.StaticTable.from_metadata(str(metadata.resolve()))
    location = table.location()
    is_remote = "://" in location and urlsplit(location).scheme != "file"
    if is_remote or not os.path.isdir(location.removeprefix("file:").removeprefix("//")):
        raise DataError(
            f"{lake.folder} is a copy of an Iceberg table, or was moved. Its metadata names each "
            f"file by a path in {location}, which is no folder on this machine."
        )
    return pl.scan_iceberg(table)


def _library(module: str, lake: Lake) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UnavailableError(
            f"Reading {lake.folder}, which is {lake.kind}, needs {module.partition('.')[0]}. "
            "Run: pip install 'lineal[lake]'"
        ) from None


@contextmanager
def _reading(lake: Lake) -> Iterator[None]:
    """Report a library's failure as a `DataError`: a lost file, or a feature that it lacks."""
    try:
        yield
    except (LinealError, MemoryError, Warning):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise DataError(f"{lake.folder} cannot be read as {lake.kind}: {error}") from error
