"""Chooses the reader for whatever was given as data."""

from pathlib import Path
from typing import Any

import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Source, Wanted
from lineal.sources.columns import library
from lineal.sources.stream import Stream
from lineal.sources.tables import as_table


def is_dask(data: object) -> bool:
    """Whether this is a Dask collection. Dask is not imported."""
    return library(data) in ("dask", "dask_expr")


def open_source(data: Any, wanted: Wanted, *, replay: bool = False) -> Source:
    """The wanted columns of `data`."""
    name = "the data"
    if isinstance(data, str | Path):
        name = str(data)
        data = pl.read_parquet(data) if name.endswith(".parquet") else pl.read_csv(data, null_values="NA")
    table = as_table(data, wanted, name)
    if table is None:
        raise DataError(f"A {type(data).__name__} cannot be used as data.")
    return Stream(name, table.pieces, wanted, n_rows=table.height)
