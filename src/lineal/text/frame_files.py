"""Writes frames as one CSV, Parquet or Excel file, holding only one of them at a time."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import polars as pl

from lineal.support.output import PathLike, replacing
from lineal.text.workbooks import write_workbook

PARQUET = (".parquet", ".pq")
WORKBOOK = ".xlsx"
_LIKE_A_FORMULA = r"^(?:\s*[-=+@]|[\t\r])"
"""The start of text that a spreadsheet may run."""
_A_SIGNED_NUMBER = r"^ *[-+][0-9.,]*(?:[eE][-+]?[0-9]+)?%?\** *$"
"""Text that starts so and is harmless, such as "-1.5", "+3%" or an estimate with its stars."""


def write_frames(frames: Iterable[pl.DataFrame], path: PathLike) -> None:
    """As Parquet or a workbook if the suffix says so, or else as CSV."""
    with replacing(path) as scratch:
        if str(path).lower().endswith(PARQUET):
            _write_parquet(frames, scratch)
        elif str(path).lower().endswith(WORKBOOK):
            write_workbook(frames, scratch)
        else:
            with scratch.open("wb") as file:
                file.writelines(block.encode() for block in as_csv(frames))


def as_csv(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    """The first frame's header, and then the rows of each. Every block ends in a newline."""
    for position, frame in enumerate(frames):
        if position == 0:
            # The names are the user's text too, so they are written as a row of cells.
            names = _for_a_spreadsheet(pl.Series(frame.columns))
            yield names.to_frame().transpose().write_csv(include_header=False)
        if frame.height:
            rows = pl.DataFrame(list(map(_for_a_spreadsheet, frame)))
            yield rows.write_csv(include_header=False)


def _for_a_spreadsheet(column: pl.Series) -> pl.Series:
    """Durations as seconds, and an apostrophe before any text that would be run as a formula."""
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype.base_type() not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    is_risky = text.str.contains(_LIKE_A_FORMULA)
    if not is_risky.any():
        return text
    is_risky &= ~text.str.contains(_A_SIGNED_NUMBER)
    return ("'" + text).zip_with(is_risky, text).alias(column.name)


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """By way of a file for each frame, since Polars cannot add rows to a Parquet file."""
    with tempfile.TemporaryDirectory(prefix="lineal-") as folder:
        scans = []
        # A kept column's type may differ from one input file to the next.
        for _, alike in groupby(enumerate(frames), key=lambda numbered: numbered[1].schema):
            parts = []
            for position, frame in alike:
                part = os.path.join(folder, f"{position}.parquet")
                frame.write_parquet(part, compression="lz4")
                parts.append(part)
            scans.append(pl.scan_parquet(parts, glob=False, hive_partitioning=False))
        with path.open("wb") as file:
            pl.concat(scans, how="vertical_relaxed").sink_parquet(file)
