"""Keeps rows on disk, for a source that can be read only once."""

import io
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import polars as pl

from lineal.errors import OutputError
from lineal.sources.base import Batch


@contextmanager
def _room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"The rows cannot be kept in a temporary file: {error.strerror}. "
            "Set TMPDIR to a folder with more room, or give the data as a plain file."
        ) from error


@contextmanager
def copy_to_disk(stream: IO[bytes], name: str = "data") -> Iterator[str]:
    """The path of a temporary file with the stream's bytes."""
    with tempfile.TemporaryDirectory(prefix="lineal-", ignore_cleanup_errors=True) as folder:
        path = os.path.join(folder, name)
        with _room(), open(path, "wb") as copy:
            shutil.copyfileobj(stream, copy)
        yield path


class Spool:
    """Batches in Arrow form in a temporary file, which has no name and so cannot be left behind."""

    def __init__(self) -> None:
        self._file: io.BufferedRandom | None = None
        self._offsets: list[int] = []

    def __len__(self) -> int:
        return len(self._offsets)

    def append(self, batch: Batch) -> None:
        arrow = io.BytesIO()
        batch.frame.write_ipc(arrow)
        record = (arrow.getvalue(), batch.frame.height, batch.start, batch.locate, batch.progress)
        with _room():
            self._file = self._file or tempfile.TemporaryFile(prefix="lineal-")  # noqa: SIM115
            offset = self._file.seek(0, io.SEEK_END)
            pickle.dump(record, self._file)
            self._file.flush()
        self._offsets.append(offset)

    def __iter__(self) -> Iterator[Batch]:
        for offset in self._offsets:
            assert self._file is not None
            self._file.seek(offset)
            arrow, height, *rest = pickle.load(self._file)
            frame = pl.read_ipc(arrow)
            yield Batch(frame if frame.width else pl.DataFrame(height=height), *rest)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        self._file, self._offsets = None, []
