"""Reads files one after another as one table."""

import os
from contextlib import closing
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path

from lineal.errors import DataError, OptionError, warn
from lineal.sources.base import Source, Wanted
from lineal.sources.files.ahead import read_ahead
from lineal.sources.files.columnar import read_columnar
from lineal.sources.files.delimited import read_delimited
from lineal.sources.files.excel import read_excel
from lineal.sources.files.jsonl import read_jsonl
from lineal.sources.files.paths import expand
from lineal.sources.files.totals import watch_totals
from lineal.sources.files.unpack import display, is_pipe, unpack
from lineal.sources.kinds import require_same_columns
from lineal.sources.names import fold
from lineal.sources.options import Files, setting
from lineal.sources.parsing.date_column import AmbiguousDates, surviving_order
from lineal.sources.stream import Pieces, Stream

_CELL_OPTIONS = ("decimal", "date_order", "na", "text")
_READERS = {
    "csv": (read_delimited, ("encoding", "separator", "header", "names", *_CELL_OPTIONS)),
    "excel": (read_excel, ("sheet", "header", "names", *_CELL_OPTIONS)),
    "jsonl": (read_jsonl, ("encoding", "date_order", "na", "text")),
    "parquet": (read_columnar, ()),
    "arrow": (read_columnar, ()),
}


def open_files(options: Files, wanted: Wanted, replay: bool) -> Source:
    """The files as one source."""
    paths = expand(options.paths)
    name = display(paths[0])
    if len(paths) > 1:
        name += f" and {len(paths) - 1:,} more file{'s' * (len(paths) > 2)}"
    reader = _Reader(paths, options, wanted)
    files = [Path(path) for path in paths if not is_pipe(path)]
    one_shot = len(files) < len(paths)
    return Stream(name, reader.read, wanted, one_shot=one_shot, replay=replay, paths=files)


class _Reader:
    """Reads the files in turn, and remembers from pass to pass their state and its warnings."""

    def __init__(self, paths: list[str], options: Files, wanted: Wanted) -> None:
        self._paths, self._options, self._wanted = paths, options, wanted
        self._stamps = {path: _stamp(path) for path in paths}
        self._notes: dict[str, None] = {}
        self._warned = 0

    def read(self) -> Pieces:
        """One pass over all the files."""
        sizes = [(self._stamps[path] or (0,))[0] for path in self._paths]
        done, total = 0, sum(sizes) if all(sizes) else 0
        first: tuple[list[str], str] | None = None
        for path, size in zip(self._paths, sizes, strict=True):
            self._require_unchanged(path)
            pieces = self._read_file(path)
            watched = watch_totals(pieces, self._notes.setdefault)
            # A thread that waits on a pipe could not be stopped.
            ahead = watched if is_pipe(path) else read_ahead(watched)
            with closing(pieces), closing(ahead):
                for piece in ahead:
                    frame = piece.frame
                    first = first or (frame.columns, display(path))
                    if frame.columns != first[0]:
                        spelling = {fold(name): name for name in first[0]}
                        odd = set(frame.columns) - set(first[0])
                        lost = {k: v for k, v in spelling.items() if v not in frame.columns}
                        frame = frame.rename({name: lost.pop(fold(name), name) for name in odd})
                        require_same_columns(*first, frame.columns, display(path))
                    progress = None
                    if total and piece.progress is not None:
                        progress = (done + size * piece.progress) / total
                    self._warn()
                    yield replace(piece, frame=frame, progress=progress)
            self._require_unchanged(path)
            self._warn()
            done += size

    def _read_file(self, path: str) -> Pieces:
        """One file's pieces. If its first dates fit two orders, the rest of it settles which."""
        done = 0
        try:
            with closing(self._read_as(path, self._options.date_order)) as pieces:
                for piece in pieces:
                    yield piece
                    done += 1
        except AmbiguousDates as doubt:
            if is_pipe(path):
                raise
            order = surviving_order(doubt.orders, lambda each: self._read_as(path, each))
            if order is None:
                raise
            with closing(self._read_as(path, order)) as pieces:
                yield from islice(pieces, done, None)

    def _read_as(self, path: str, date_order: str | None) -> Pieces:
        options = replace(self._options, date_order=date_order)
        with unpack(path, self._wanted, options, self._notes.setdefault) as file:
            read, allowed = _READERS[file.format]
            for field in fields(Files)[2:]:
                given = getattr(self._options, field.name) != field.default
                if given and field.name not in allowed and len(self._paths) == 1:
                    fault = f" does not apply to {file.name}, which is read as {file.format}."
                    raise OptionError(setting(field.name) + fault + " Leave it out.")
            yield from read(file)

    def _warn(self) -> None:
        """Warn from the caller's thread, and only once however many passes there are."""
        for message in list(self._notes)[self._warned :]:
            self._warned += 1
            warn(message)

    def _require_unchanged(self, path: str) -> None:
        if self._stamps[path] and _stamp(path) != self._stamps[path]:
            raise DataError(
                f"{path} changed while it was being read, or between passes. "
                "Wait until it is complete, or use a copy."
            )


def _stamp(path: str) -> tuple[int, ...] | None:
    """What shows that a file has changed, starting with its size; None for a pipe."""
    if is_pipe(path):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ino
