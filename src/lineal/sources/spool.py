"""Keeps batches on disk, for a source that can be read only once."""

import io
import pickle
import tempfile
from collections.abc import Iterator

import polars as pl

from lineal.errors import OutputError
from lineal.sources.base import Batch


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
        try:
            self._file = self._file or tempfile.TemporaryFile(prefix="lineal-")  # noqa: SIM115
            offset = self._file.seek(0, io.SEEK_END)
            pickle.dump(record, self._file)
            self._file.flush()
        except OSError as error:
            raise OutputError(
                f"The rows cannot be kept for a second pass: {error.strerror}. "
                "Set TMPDIR to a folder with more room, or give the data as a file."
            ) from error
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
