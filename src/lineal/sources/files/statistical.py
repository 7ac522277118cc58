"""Reads the files of Stata, SPSS and SAS, a chunk at a time, through pyreadstat."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import polars as pl

from lineal.errors import UnavailableError
from lineal.sources.base import Batch
from lineal.sources.files.unpack import Opened, on_disk, reading
from lineal.sources.memory.categoricals import label
from lineal.sources.memory.columns import usable
from lineal.sources.names import AS_WRITTEN, match
from lineal.sources.places import rows_from
from lineal.sources.regroup import batch_rows
from lineal.sources.stream import Pieces


def read_statistical(file: Opened) -> Pieces:
    """The wanted columns. Every kind of missing code, and empty text, is a missing value."""
    try:
        import pyreadstat
    except ImportError:
        raise UnavailableError(
            f"{file.name} is a {file.format.upper().replace('STATA', 'Stata')} file, which needs "
            "pyreadstat. Run: pip install 'lineal[readstat]'"
        ) from None
    wanted = file.wanted
    is_transport = file.stream.peek(13).startswith(b"HEADER RECORD")  # type: ignore[attr-defined]
    reader = {"stata": "dta", "spss": "sav", "sas": "xport" if is_transport else "sas7bdat"}
    with reading(file.name), on_disk(file) as path:
        read = partial(
            getattr(pyreadstat, f"read_{reader[file.format]}"),
            path,
            encoding=file.options.encoding,
            output_format="polars",
        )
        about = read(metadataonly=True)[1]
        names = {
            key: about.column_names[i]
            for key, i in match(wanted, about.column_names, file.name).items()
        }
        chunks = partial(_chunks, read, about.column_names[0], file.options.rows)
        labels = {
            key: codes
            for key, name in names.items()
            if key not in wanted.numbers and not key.endswith(AS_WRITTEN)
            if (codes := _distinct_labels(about.variable_value_labels.get(name, {})))
        }
        # A column is a category only if every value has a label, which takes a pass to know.
        doubtful = {key: names[key] for key in labels if key not in wanted.text}
        for frame in chunks(list(doubtful.values())) if doubtful else ():
            for key, name in list(doubtful.items()):
                if not labels[key].keys() >= set(_cleaned(frame[name]).drop_nulls().unique()):
                    del labels[key], doubtful[key]
            if not doubtful:
                break
        start = 0
        for frame in chunks(list(names.values())):
            columns = []
            for key, name in names.items():
                column = _cleaned(frame[name]).alias(key)
                if key in labels:
                    column = _labelled(column, labels[key])
                elif about.readstat_variable_types[name] == "float" and column.dtype.is_float():
                    column = column.cast(pl.Float32)
                columns.append(usable(column, wanted, file.name))
            table = pl.DataFrame(columns) if columns else pl.DataFrame(height=frame.height)
            locate = rows_from(start, frame.height, f"{file.name}, row")
            start += frame.height
            yield Batch(table, 0, locate, start / about.number_rows if about.number_rows else None)


def _chunks(
    read: Callable[..., Any], first: str, limit: int | None, names: list[str]
) -> Iterator[pl.DataFrame]:
    """At least one. With no `names` it reads the `first` column, to count the rows."""
    size, start = batch_rows(len(names)), 0
    while True:
        count = min(size, limit - start) if limit else size
        frame = read(
            usecols=list(dict.fromkeys(names)) or [first], row_offset=start, row_limit=count
        )[0]
        yield frame
        start += frame.height
        if frame.height < size or start == limit:
            return


def _cleaned(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column.replace("", None)
    return column.fill_nan(None) if column.dtype.is_float() else column


def _distinct_labels(labels: Mapping[Any, str]) -> dict[Any, str]:
    """In the order of the codes. Codes that share a label stay apart, as ``label (code)``."""
    counts = Counter(labels.values())
    codes = sorted(labels, key=lambda code: (isinstance(code, str), code))
    return {c: labels[c] if counts[labels[c]] == 1 else f"{labels[c]} ({label(c)})" for c in codes}


def _labelled(column: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """A code without a label, which only a fitted model's new rows can have, is its own."""
    present = column.drop_nulls().unique().sort()
    texts = [labels.get(code, label(code)) for code in present]
    dtype = pl.Enum(list(dict.fromkeys([*labels.values(), *texts])))
    return column.replace_strict(present, pl.Series(texts, dtype=dtype), default=None).cast(dtype)
