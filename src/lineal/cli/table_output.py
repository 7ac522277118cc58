"""Writes frames to standard output, or to a file in the format of its suffix."""

from collections.abc import Iterable

import polars as pl

from lineal.cli.frame_grids import frame_grid, frame_text
from lineal.cli.json_output import to_json
from lineal.cli.terminal import emit, is_terminal
from lineal.errors import OutputError
from lineal.text.documents import is_document, write_document
from lineal.text.frame_files import as_csv, write_frames

_OTHER_FORMATS = (
    *(".xlsm", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".arrow", ".feather", ".ipc", ".tsv"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".docx", ".pdf", ".rtf"),
    *(".xlsb", ".arrows", ".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"),
)
"""An unknown suffix gets CSV, but a file with one of these would then not be what it claims."""


def check_table_path(path: str | None) -> None:
    """Refuse a format that a short table, which is for reading, cannot be written in."""
    if path is not None and path.lower().endswith(_OTHER_FORMATS):
        raise OutputError(
            f"{path} names a format that lineal does not write. "
            "End it in .tex, .md, .html, .csv, .xlsx or .parquet."
        )


def check_rows_path(path: str | None) -> None:
    """Refuse a format that any number of rows cannot be written in."""
    if path is not None and (path.lower().endswith(_OTHER_FORMATS) or is_document(path)):
        raise OutputError(
            f"{path} names a format that lineal does not write rows in. "
            "End it in .csv, .xlsx or .parquet."
        )


def write_table(frames: Iterable[pl.DataFrame], path: str) -> None:
    """Rounded in a document, and with every digit in any other file."""
    if is_document(path):
        write_document(frame_grid(pl.concat(frames)), path)
    else:
        write_frames(frames, path)


def print_rows(frames: Iterable[pl.DataFrame]) -> bool:
    """Print them as CSV. False if the reader left before the end."""
    for block in as_csv(frames):
        # A person gets text that the terminal can show; a program gets UTF-8, whatever the locale.
        if not emit(block.removesuffix("\n") if is_terminal() else block.encode()):
            return False
    return True


def show_table(frame: pl.DataFrame, *, path: str | None, as_json: bool) -> None:
    """Print a short table, after writing it to any `path`."""
    if path is not None:
        write_table([frame], path)
    emit(to_json({"table": frame.to_dicts()}) if as_json else frame_text(frame))
