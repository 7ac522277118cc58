"""Writes frames as CSV or Parquet, one at a time."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import polars as pl

from lineal.cli.terminal import emit
from lineal.errors import OutputError
from lineal.output import replacing

_PARQUET = (".parquet", ".pq")
_OTHER_FORMATS = (
    *(".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".arrow", ".feather", ".ipc", ".tsv"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".html"),
)
_LIKE_A_FORMULA = r"^(?:\s*[-=+@]|[\t\r])"
_A_NUMBER = r"^ *[-+][0-9.,]*(?:[eE][-+]?[0-9]+)?%? *$"


def check_table_path(path: str) -> None:
    if path.lower().endswith(_OTHER_FORMATS):
        raise OutputError(
            f"{path} names a format that lineal does not write. End it in .csv or .parquet."
        )


def write_table(frames: Iterable[pl.DataFrame], path: str) -> None:
    with replacing(path) as scratch:
        if path.lower().endswith(_PARQUET):
            _write_parquet(frames, scratch)
        else:
            with scratch.open("wb") as file:
                file.writelines(block.encode() for block in _csv(frames))


def print_table(frames: Iterable[pl.DataFrame]) -> bool:
    """As UTF-8, unless a person is reading. False if the reader left before the end."""
    to_person = sys.stdout is not None and sys.stdout.isatty()
    return all(emit(block[:-1] if to_person else block.encode()) for block in _csv(frames))


def _csv(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    for i, frame in enumerate(frames):
        if i == 0:
            yield (
                _defused(pl.Series(frame.columns))
                .to_frame()
                .transpose()
                .write_csv(include_header=False)
            )
        if frame.height:
            yield pl.DataFrame(list(map(_defused, frame))).write_csv(include_header=False)


def _defused(column: pl.Series) -> pl.Series:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype.base_type() not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    if not (risky := text.str.contains(_LIKE_A_FORMULA)).any():
        return text
    return ("'" + text).zip_with(risky & ~text.str.contains(_A_NUMBER), text).alias(column.name)


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """By way of a file for each frame, since Polars cannot add rows to a Parquet file."""
    with tempfile.TemporaryDirectory(prefix="lineal-") as folder:
        scans = []
        # A kept column's type may differ from one input file to the next.
        for _, alike in groupby(enumerate(frames), key=lambda numbered: numbered[1].schema):
            parts = []
            for i, frame in alike:
                parts.append(os.path.join(folder, f"{i}.parquet"))
                frame.write_parquet(parts[-1], compression="lz4")
            scans.append(pl.scan_parquet(parts, glob=False, hive_partitioning=False))
        with path.open("wb") as file:
            pl.concat(scans, how="vertical_relaxed").sink_parquet(file)
