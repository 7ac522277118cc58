"""Writes frames to standard output, or to a file in the format of its suffix."""

import sys
from collections.abc import Iterable

import polars as pl

from lineal.cli.results import frame_grid
from lineal.cli.terminal import emit
from lineal.errors import OutputError
from lineal.text import files

_OTHER_FORMATS = (
    *(".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".arrow", ".feather", ".ipc", ".tsv"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".docx", ".pdf", ".rtf"),
)


def check_table_path(path: str, for_reading: bool = False) -> None:
    """A table `for_reading` is short, and may be LaTeX, Markdown or HTML too."""
    if path.lower().endswith(_OTHER_FORMATS) or (files.is_document(path) and not for_reading):
        raise OutputError(
            f"{path} names a format that lineal does not write{'' if for_reading else ' rows in'}. "
            f"End it in {'.tex, .md, .html, ' * for_reading}.csv or .parquet."
        )


def write_table(frames: Iterable[pl.DataFrame], path: str) -> None:
    if files.is_document(path):
        files.write_document(frame_grid(pl.concat(frames)), path)
    else:
        files.write_frames(frames, path)


def print_table(frames: Iterable[pl.DataFrame]) -> bool:
    """As UTF-8, unless a person is reading. False if the reader left before the end."""
    to_person = sys.stdout is not None and sys.stdout.isatty()
    return all(emit(part[:-1] if to_person else part.encode()) for part in files.as_csv(frames))
