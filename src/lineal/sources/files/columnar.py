"""Reads Parquet and Arrow files."""

import os
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec

import polars as pl

from lineal.row_cache import copy_to_disk
from lineal.sources.files.unpack import Opened, need_pyarrow, reading
from lineal.sources.memory.columns import ordered_type
from lineal.sources.memory.iterables import read_tables
from lineal.sources.memory.lazy import read_lazy
from lineal.sources.names import match, quote
from lineal.sources.stream import Pieces


def read_columnar(file: Opened) -> Pieces:
    """The wanted columns of a Parquet file, an Arrow file or an Arrow stream."""
    wanted, word = file.wanted, f"{file.name}, row"
    with reading(file.name):
        if file.format == "arrow" and file.stream.peek(4).startswith(b"\xff"):  # type: ignore[attr-defined]
            pyarrow = need_pyarrow(f"Reading {file.name}, which is an Arrow stream,")
            for piece in read_tables(pyarrow.ipc.open_stream(file.stream), wanted, file.name, word):
                yield replace(piece, progress=file.progress())
            return
        # These formats are not read from front to back.
        whole = nullcontext(os.path.abspath(file.path)) if file.path else copy_to_disk(file.stream)
        with whole as path:
            scan = pl.scan_parquet if file.format == "parquet" else pl.scan_ipc
            query = scan(path, glob=False, hive_partitioning=False)
            total = query.select(pl.len()).collect().item()
            schema = query.collect_schema()
            names = schema.names()
            used = {names[i] for i in match(wanted, names, file.name).values()}
            if wanted.everything:
                # pandas stores its row index under such names.
                query = query.select(pl.exclude(r"^__index_level_\d+__$"))
            if categories := [key for key in sorted(used) if schema[key] == pl.Categorical]:
                query = query.cast(_orders(path, file, categories))  # type: ignore[arg-type]
            yield from read_lazy(query, wanted, file.name, word, total, file.format == "arrow")


def _orders(path: str, file: Opened, names: list[str]) -> dict[str, pl.Enum]:
    """The ordered categoricals that pandas or Arrow wrote, which Polars reads as unordered."""
    if find_spec("pyarrow") is None:
        metadata = pl.read_parquet_metadata(path) if file.format == "parquet" else {}
        if '"ordered": true' in metadata.get("pandas", ""):
            file.note(
                f"{file.name} has ordered categories, whose order only pyarrow can read, so the "
                f"levels of {quote(names[0])} may be sorted by name. Run: pip install pyarrow"
            )
        return {}
    import pyarrow.ipc
    import pyarrow.parquet

    with pyarrow.OSFile(path) as handle:
        if file.format == "parquet":
            reader = pyarrow.parquet.ParquetFile(handle)
            names = [name for name in names if reader.schema_arrow.field(name).type.ordered]
            batches = reader.iter_batches(columns=names)
        else:
            reader = pyarrow.ipc.open_file(handle)
            names = [name for name in names if reader.schema.field(name).type.ordered]
            batches = map(reader.get_batch, range(reader.num_record_batches))
        levels: dict[str, dict[object, None]] = {name: {} for name in names}
        for batch in batches if names else ():
            for name in names:
                levels[name] |= dict.fromkeys(batch[name].dictionary.to_pylist())
    return {name: ordered_type(list(found)) for name, found in levels.items()}
