"""Opens a file or a pipe as a stream of bytes, decompressed."""

import gzip
import io
import os
import re
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

from lineal.errors import DataError, LinealError, UnavailableError
from lineal.sources.base import Wanted
from lineal.sources.files.folders import is_litter
from lineal.sources.files.formats import find_format
from lineal.sources.files.totals import Totals
from lineal.sources.options import Files
from lineal.support.row_cache import copy_to_disk

if TYPE_CHECKING:
    from lineal.sources.files.label_survey import LabelSurvey

_PEEK = 272
"""Enough bytes for any signature. That of tar comes last, at 257."""


@dataclass(frozen=True)
class Opened:
    """A file whose bytes are ready to be read from the start, with what is asked of it."""

    name: str
    """What a message calls it."""
    format: str
    """One of `FORMATS`."""
    stream: IO[bytes]
    """Its bytes, decompressed."""
    path: str | None
    """Where the same bytes can be read at will; None for a pipe or a compressed file."""
    progress: Callable[[], float | None]
    """Gives the share of it that has been read, where that is known."""
    wanted: Wanted
    """The columns to deliver."""
    options: Files
    """The user's options for reading it."""
    note: Callable[[str], None]
    """Gives the user a warning, once, from whichever thread."""
    totals: Totals
    """Watches its rows for a total at the end."""
    layout: dict[str, str | int]
    """Takes what the reader chose: see `Source.layout`."""
    survey: "LabelSurvey"
    """The value labels of all the files that are read with it."""


class Copy(str):
    """The path of a pipe's temporary copy, which messages call by the pipe's name."""

    original: str


def display(path: str) -> str:
    """What a message calls the file."""
    path = path.original if isinstance(path, Copy) else path
    return "standard input" if path == "-" else path


def is_pipe(path: str) -> bool:
    """Whether the file can be read only once."""
    is_stored = os.path.isfile(path) or os.path.isdir(path)
    return path == "-" or not is_stored or path.startswith(("/dev/fd/", "/dev/stdin"))


def empty_file(name: str) -> DataError:
    return DataError(f"{name} is empty. Check the step that wrote it.")


def need_pyarrow(purpose: str) -> Any:
    """The pyarrow module, or an error that says what it is needed for."""
    try:
        import pyarrow
    except ImportError:
        raise UnavailableError(f"{purpose} needs pyarrow. Run: pip install pyarrow") from None
    return pyarrow


class _Rewound(io.RawIOBase):
    """Puts back bytes that were read to identify a stream, and names the file in its errors."""

    def __init__(self, head: bytes, stream: IO[bytes], name: str) -> None:
        self._head = head
        self._stream = stream
        self._name = name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._head:
            with reading(self._name):
                return self._stream.readinto(buffer)  # type: ignore[attr-defined]
        size = min(len(buffer), len(self._head))
        buffer[:size] = self._head[:size]
        self._head = self._head[size:]
        return size


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report a library's failure to read a file as a `DataError`. Each has errors of its own."""
    try:
        yield
    except (LinealError, MemoryError, Warning):
        raise
    except BaseException as error:
        # A panic in Rust is no `Exception`, any more than Ctrl-C is.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if isinstance(error, OSError) and error.strerror:
            raise DataError(f"{name} cannot be read: {error.strerror}.") from error
        reason = str(error).partition("\n")[0][:200]
        raise DataError(
            f"{name} cannot be read; it may be truncated or damaged ({reason!r}). "
            "Copy or export it again."
        ) from error


def open_bytes(path: str, stack: ExitStack) -> IO[bytes]:
    """The file or standard input, as it is stored."""
    if path != "-":
        with reading(path):
            return stack.enter_context(open(path, "rb"))
    if sys.stdin is None or sys.stdin.isatty():
        raise DataError("Nothing is piped to standard input. Pipe data in, or name a file.")
    return sys.stdin.buffer


@contextmanager
def unpack(
    path: str,
    wanted: Wanted,
    options: Files,
    note: Callable[[str], None],
    totals: Totals,
    layout: dict[str, str | int],
    survey: "LabelSurvey",
) -> Iterator[Opened]:
    """Open a file, and tell its format from its first bytes or its name."""
    name = display(path)
    with ExitStack() as stack:
        with reading(name):
            raw = open_bytes(path, stack)
            size = 0 if is_pipe(path) else os.fstat(raw.fileno()).st_size
            head, stream = _peek(raw, name)
            inner = _decompress(head, stream, path, stack)
            if inner is not None:
                head, stream = _peek(stack.enter_context(inner), name)
            elif size:
                raw.seek(0)
                stream = raw
        if not head:
            raise empty_file(name)

        def progress() -> float | None:
            return min(raw.tell() / size, 1.0) if size else None

        yield Opened(
            name=name,
            format=options.format or find_format(path, name, head),
            stream=stream,
            path=path if size and inner is None else None,
            progress=progress,
            wanted=wanted,
            options=options,
            note=note,
            totals=totals,
            layout=layout,
            survey=survey,
        )


def on_disk(file: Opened) -> AbstractContextManager[str]:
    """A path to the file's bytes, for a format that is not read from front to back."""
    return nullcontext(os.path.abspath(file.path)) if file.path else copy_to_disk(file.stream)


def _peek(stream: IO[bytes], name: str) -> tuple[bytes, IO[bytes]]:
    """The first bytes, and a stream that still starts with them."""
    head = stream.read(_PEEK)
    return head, io.BufferedReader(_Rewound(head, stream, name))


def _is_clutter(member: str) -> bool:
    """Whether a member of a zip file is a folder, or something that a system left in one."""
    name = member.rpartition("/")[2]
    return not name or name.startswith(".") or "__MACOSX/" in member or is_litter(name)


def _decompress(head: bytes, stream: IO[bytes], path: str, stack: ExitStack) -> Any:
    """The stream of what a compressed file holds; None if the file is not compressed."""
    if head.startswith(b"\x1f\x8b"):
        return gzip.open(stream)
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        import bz2  # Python may be built without it, or without lzma.

        return bz2.open(stream)
    if head.startswith(b"\xfd7zXZ\0"):
        import lzma

        return lzma.open(stream)
    if re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", head):  # or a skippable frame
        pyarrow = need_pyarrow(f"Reading {display(path)}, which is compressed with Zstandard,")
        return pyarrow.CompressedInputStream(stream, "zstd")
    if path.lower().endswith((".zip", ".npz")):
        archive = stack.enter_context(zipfile.ZipFile(path))
        members = [m for m in archive.namelist() if not _is_clutter(m)]
        if len(members) != 1:
            raise DataError(f"{path} holds {len(members)} files, not one. Unzip it first.")
        return archive.open(members[0])
    return None
