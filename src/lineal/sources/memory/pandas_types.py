"""What pandas knows of a table beyond its values, in a frame or as it writes that for Arrow."""

import json
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from lineal.sources.base import Wanted

if pl.__version__.startswith("1."):  # It would read Periods as the numbers that they are stored as.
    for _name in ("pandas.period", "pandas.interval"):
        if pl.get_extension_type(_name) is None:
            pl.register_extension_type(_name, pl.Extension)


def stored_metadata(text: str | bytes | None) -> dict[str, Any]:
    """The record that pandas leaves in an Arrow schema or a Parquet file; empty if it left none."""
    try:
        record = json.loads(text or "{}")
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}


def index_columns(metadata: dict[str, Any]) -> list[str]:
    """The stored columns that were the frame's index."""
    return [name for name in metadata.get("index_columns", ()) if isinstance(name, str)]


def spelled(array: Any, name: str, wanted: Wanted) -> pl.Series:
    """Periods or intervals as their text.

    The text of a fiscal period does not say when it starts, so ``date()`` is given that day.
    """
    month = getattr(array, "freqstr", "").partition("-")[2]
    if name in wanted.dates and month not in ("", "DEC") and not array.freqstr.startswith("W"):
        return pl.Series(np.asarray(array.start_time)).cast(pl.Date)
    pairs = zip(array, array.isna(), strict=True)
    return pl.Series([None if absent else str(value) for value, absent in pairs], dtype=pl.String)


def from_extension(column: pl.Series, wanted: Wanted) -> pl.Series:
    """An Arrow extension type as the frame had it. One that pandas wrote needs pandas."""
    dtype: Any = column.dtype
    stored = column.ext.storage()
    if not dtype.ext_name().startswith("pandas."):
        return stored
    if find_spec("pandas") is None:
        return column
    import pandas as pd

    details = stored_metadata(dtype.ext_metadata())
    if "freq" in details:
        ordinals = stored.fill_null(np.iinfo(np.int64).min).to_numpy()
        array = pd.arrays.PeriodArray(ordinals, dtype=pd.PeriodDtype(details["freq"]))
    else:
        ends = (side.to_numpy() for side in stored.struct.unnest())
        array = pd.arrays.IntervalArray.from_arrays(*ends, closed=details["closed"])
    return spelled(array, column.name, wanted).alias(column.name)
