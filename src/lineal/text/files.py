"""Writes tables to files: frames as CSV or Parquet, one at a time, and grids as documents."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

import polars as pl

from lineal.output import PathLike, replacing
from lineal.text.grid import Grid

PARQUET = (".parquet", ".pq")
_PAGE = '<!doctype html>\n<meta charset="utf-8">\n<title>Regression table</title>\n'
_DOCUMENTS: dict[str, Callable[[Grid], str]] = {
    ".tex": Grid.latex,
    **dict.fromkeys((".md", ".markdown"), Grid.markdown),
    **dict.fromkeys((".html", ".htm"), lambda grid: _PAGE + grid.html()),
}
_LIKE_A_FORMULA = r"^(?:\s*[-=+@]|[\t\r])"
_A_NUMBER = r"^ *[-+][0-9.,]*(?:[eE][-+]?[0-9]+)?%?\** *$"


def is_document(path: PathLike) -> bool:
    return Path(path).suffix.lower() in _DOCUMENTS


def write_document(grid: Grid, path: PathLike) -> None:
    """In the format of the suffix, or else as plain text."""
    text = _DOCUMENTS.get(Path(path).suffix.lower(), Grid.text)(grid)
    with replacing(path) as scratch:
        scratch.write_text(text.rstrip("\n") + "\n", encoding="utf-8")


def write_frames(frames: Iterable[pl.DataFrame], path: PathLike) -> None:
    """As Parquet if the suffix says so, or else as CSV."""
    with replacing(path) as scratch:
        if str(path).lower().endswith(PARQUET):
            _write_parquet(frames, scratch)
        else:
            with scratch.open("wb") as file:
                file.writelines(block.encode() for block in as_csv(frames))


def as_csv(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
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
