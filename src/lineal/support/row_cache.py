"""Rows kept for a later pass: the one way in which lineal sets rows aside on disk."""

import os
import pickle
import shutil
import tempfile
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Generic, Self, TypeVar

from lineal.errors import OutputError

T = TypeVar("T")
_LINK_BYTES = 8
"""Each piece in the file starts with the position of its key's previous piece, or -1."""


class RowCache(Generic[T]):
    """Pieces of rows, each filed under a key. They are in memory, or past `memory` bytes on disk.

    The file has no name, so it cannot be left behind, and nobody else can write to it: that is what
    makes pickle safe here. A piece records where its key's previous piece lies, so memory holds one
    number for each key, however many pieces there are.
    """

    def __init__(self, memory: int = 1) -> None:
        self._file = tempfile.SpooledTemporaryFile(memory, prefix="lineal-")  # noqa: SIM115
        self._last: dict[Hashable, int] = {}

    def add(self, piece: T, key: Hashable = None) -> None:
        """File a piece after those that the key has already."""
        with room_on_disk():
            position = self._file.seek(0, os.SEEK_END)
            self._file.write(self._last.get(key, -1).to_bytes(_LINK_BYTES, signed=True))
            pickle.dump(piece, self._file, protocol=5)
            self._file.flush()
        self._last[key] = position

    def pieces(self, key: Hashable = None) -> Iterator[T]:
        """The key's pieces, in the order in which they were added."""
        positions = []
        position = self._last.get(key, -1)
        while position >= 0:
            positions.append(position)
            self._file.seek(position)
            position = int.from_bytes(self._file.read(_LINK_BYTES), signed=True)
        for position in reversed(positions):
            self._file.seek(position + _LINK_BYTES)
            yield pickle.load(self._file)

    def close(self) -> None:
        """Give up the rows, and the space that they take."""
        with suppress(OSError):  # On a full disk, closing tries again the write that failed.
            self._file.close()
        self._last.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


@contextmanager
def copy_to_disk(stream: IO[bytes], name: str = "data") -> Iterator[str]:
    """The path of a temporary file with the stream's bytes, for a reader that has to seek."""
    with tempfile.TemporaryDirectory(prefix="lineal-", ignore_cleanup_errors=True) as folder:
        path = os.path.join(folder, name)
        with room_on_disk(), open(path, "wb") as copy:
            shutil.copyfileobj(stream, copy)
        yield path


@contextmanager
def room_on_disk() -> Iterator[None]:
    """Turns a failure to write a temporary file into an `OutputError`."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"The rows cannot be kept in a temporary file: {error.strerror}. Free some space, or "
            "set TMPDIR to a folder that has more."
        ) from error
