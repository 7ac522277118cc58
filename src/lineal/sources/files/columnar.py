"""Reads Parquet and Arrow files: with Polars, or where it would fail or lose a type, with Arrow."""

import base64
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import polars as pl

from lineal.sources.files.unpack import Opened, need_pyarrow, on_disk, reading
from lineal.sources.memory.arrays import arrow_levels
from lineal.sources.memory.categoricals import categories, ordered_type
from lineal.sources.memory.iterables import read_tables
from lineal.sources.memory.lazy import read_lazy
from lineal.sources.memory.pandas_types import index_columns, stored_metadata
from lineal.sources.names import match, quote
from lineal.sources.regroup import batch_rows
from lineal.sources.stream import Pieces

_RARE_ARROW = re.compile(r"_interval|decimal256|tz=[-+]|\bunion<|_union<")
"""The Arrow types that Polars fails on."""
_RARE_PARQUET = re.compile(rb"\x15\x0e\x15[\x18\x22-\x40]")
"""In a footer's Thrift: a column of 12 fixed bytes (an interval), or of 17 to 32 (a decimal)."""


def read_columnar(file: Opened) -> Pieces:
    """The wanted columns of a Parquet file, an Arrow file or an Arrow stream."""
    with reading(file.name):
        if file.format == "arrow" and file.stream.peek(4).startswith(b"\xff"):  # type: ignore[attr-defined]
            pyarrow = need_pyarrow(f"Reading {file.name}, which is an Arrow stream,")
            for piece in _through_arrow(pyarrow.ipc.open_stream(file.stream), file):
                yield replace(piece, progress=file.progress())
            return
        with on_disk(file) as path:
            yield from _parquet(path, file) if file.format == "parquet" else _arrow(path, file)


def _through_arrow(batches: Any, file: Opened) -> Pieces:
    return read_tables(batches, file.wanted, file.name, f"{file.name}, row", numbered=False)


def _through_polars(query: pl.LazyFrame, file: Opened, index: list[str]) -> Pieces:
    return read_lazy(
        query,
        file.wanted,
        file.name,
        word=f"{file.name}, row",
        total=query.select(pl.len()).collect().item(),
        mapped=file.format == "arrow",
        index=index,
    )


def _used(names: list[str], file: Opened, index: list[str]) -> list[str]:
    """Those of a file's column `names` that are wanted, in the file's order."""
    positions = match(file.wanted, names, file.name, index=index).values()
    return [names[i] for i in sorted(set(positions))]


def _parquet(path: str, file: Opened) -> Pieces:
    """The wanted columns of a Parquet file, with its categoricals as pandas wrote them.

    Of those, the `ordered` have an order to restore, and the `numbered` are stored as plain
    numbers.
    """
    stored = pl.read_parquet_metadata(path)
    pandas = stored_metadata(stored.get("pandas"))
    index = index_columns(pandas)
    # Parquet keeps a categorical of numbers as plain numbers, and only pandas' record tells.
    coded = {
        column["field_name"]: bool(column["metadata"]["ordered"])
        for column in pandas.get("columns", ())
        if column.get("pandas_type") == "categorical"
    }
    reader = None
    if _has_rare_type(path, stored.get("ARROW:schema", "")):
        reader = _parquet_reader(path, f"Reading {file.name}, which has a column of a rare type,")
        used = _used(reader.schema_arrow.names, file, index)
        types = {name: str(reader.schema_arrow.field(name).type) for name in used}
        ordered = [name for name in used if "ordered=1" in types[name]]
        numbered = [name for name in used if name in coded and "dictionary" not in types[name]]
        batches = (
            reader.iter_batches(batch_rows(len(used)), columns=used)
            if reader.metadata.num_rows
            else [reader.schema_arrow.empty_table()]
        )
        pieces = _through_arrow(batches, file)
    else:
        query = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        schema = query.collect_schema()
        used = _used(schema.names(), file, index)
        ordered = [
            name
            for name in used
            if schema[name] == pl.Categorical and coded.get(name, "ARROW:schema" in stored)
        ]
        numbered = [
            name for name in used if name in coded and schema[name] not in (pl.Categorical, pl.Enum)
        ]
        pieces = _through_polars(query, file, index)
    orders = {}
    if ordered and find_spec("pyarrow"):
        reader = reader or _parquet_reader(path, "")
        ordered = [name for name in ordered if reader.schema_arrow.field(name).type.ordered]
        orders = _orders(reader.iter_batches(columns=ordered), ordered)
    elif lost := [name for name in ordered if name in coded]:
        file.note(
            f"{file.name} has ordered categories, whose order only pyarrow can read, so the "
            f"levels of {quote(lost[0])} may be sorted by name. Run: pip install pyarrow"
        )
    for name in filter(coded.get, numbered):
        if reader:
            values = pl.Series(reader.read([name])[name])
        else:
            values = query.select(name).unique().collect()[name]
        orders[name] = ordered_type(values.drop_nulls().unique().sort().to_list())
    # A column that is used in arithmetic has always been read as the numbers that it stores.
    numbered = [name for name in numbered if name not in file.wanted.numbers]
    return _recoded(pieces, file, used, numbered, orders)


def _has_rare_type(path: str, arrow_schema: str) -> bool:
    """Whether Polars would panic on the file's schema. Importing Arrow to ask takes 0.1 s."""
    with open(path, "rb") as stream:
        # A file ends with its footer, the footer's size in four bytes, and "PAR1".
        stream.seek(-8, os.SEEK_END)
        size = int.from_bytes(stream.read(4), "little")
        stream.seek(-8 - size, os.SEEK_END)
        footer = stream.read(size)
    # A zone such as +05:30, which Arrow stores as a string of six bytes.
    has_offset = re.search(rb"\x06\0\0\0[-+]\d\d:(?!00)\d\d", base64.b64decode(arrow_schema))
    return bool(has_offset or _RARE_PARQUET.search(footer))


def _parquet_reader(path: str, purpose: str) -> Any:
    need_pyarrow(purpose)
    import pyarrow.parquet

    return pyarrow.parquet.ParquetFile(path)


def _arrow(path: str, file: Opened) -> Pieces:
    """The wanted columns of an Arrow file, with the order of its categoricals if
    pyarrow is there.
    """
    query = pl.scan_ipc(path, glob=False, hive_partitioning=False)
    if find_spec("pyarrow") is None:
        yield from _through_polars(query, file, [])
        return
    import pyarrow.ipc

    with pyarrow.OSFile(path) as handle:
        schema = pyarrow.ipc.open_file(handle).schema
        index = index_columns(stored_metadata((schema.metadata or {}).get(b"pandas")))
        used = _used(schema.names, file, index)
        types = {name: schema.field(name).type for name in used}
        coded = {
            name: dtype
            for name, dtype in types.items()
            if pyarrow.types.is_dictionary(dtype) and name not in file.wanted.numbers
        }

        def batches(names: list[str]) -> Iterator[Any]:
            only = pyarrow.ipc.IpcReadOptions(included_fields=list(map(schema.names.index, names)))
            reader = pyarrow.ipc.open_file(handle, options=only)
            yield from map(reader.get_batch, range(reader.num_record_batches))
            yield reader.schema.empty_table()

        ordered = [name for name, dtype in coded.items() if dtype.ordered]
        orders = _orders(batches(ordered), ordered)
        plain = all("string" in str(dtype.value_type) for dtype in coded.values())
        if plain and not _RARE_ARROW.search(" ".join(map(str, schema.types))):
            pieces = _through_polars(query, file, index)
        else:
            pieces = _through_arrow(batches(used), file)
        yield from _recoded(pieces, file, used, numbered=[], orders=orders)


def _orders(batches: Any, names: list[str]) -> dict[str, pl.Enum]:
    """The types of ordered categoricals, which Polars reads as unordered."""
    levels: dict[str, dict[object, None]] = {name: {} for name in names}
    for batch in batches if names else ():
        for name in names if batch.num_rows else ():
            levels[name] |= dict.fromkeys(arrow_levels(batch[name]))
    return {name: ordered_type(list(found)) for name, found in levels.items()}


def _recoded(
    pieces: Pieces, file: Opened, used: list[str], numbered: list[str], orders: dict[str, pl.Enum]
) -> Pieces:
    """The pieces with the `numbered` columns as categories, and those with `orders` in them."""
    keys = {key: used[i] for key, i in match(file.wanted, used, file.name).items()}
    for piece in pieces:
        frame = piece.frame
        for key in frame.columns if numbered or orders else ():
            column = frame[key]
            name = keys[key]
            if name in numbered:
                levels = column.drop_nulls().unique().sort()
                codes = levels.search_sorted(column).set(column.is_null(), None)
                column = categories(levels.to_list(), codes, ordered=False)
            if name in orders and column.dtype in (pl.Categorical, pl.Enum):
                column = column.cast(pl.String).cast(orders[name])
            frame = frame.with_columns(column.alias(key))
        yield replace(piece, frame=frame)
