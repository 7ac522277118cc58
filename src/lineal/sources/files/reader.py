"""Reads files one after another as one table."""

import os
import sys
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
from lineal.sources.files.folders import Partitions
from lineal.sources.files.jsonl import read_jsonl
from lineal.sources.files.paths import expand
from lineal.sources.files.statistical import read_statistical
from lineal.sources.files.totals import Totals
from lineal.sources.files.unpack import display, is_pipe, unpack
from lineal.sources.kinds import require_same_columns
from lineal.sources.names import fold
from lineal.sources.options import Files, setting
from lineal.sources.parsing.date_column import AmbiguousDates, surviving_order
from lineal.sources.stream import Pieces, Stream

_CELL_OPTIONS = ("decimal", "date_order", "na", "text")
_READERS = {
    "csv": (
        read_delimited,
        ("encoding", "separator", "header", "names", "comment", *_CELL_OPTIONS),
    ),
    "excel": (read_excel, ("sheet", "header", "names", "comment", *_CELL_OPTIONS)),
    "jsonl": (read_jsonl, ("encoding", "date_order", "na", "text")),
    "parquet": (read_columnar, ()),
    "arrow": (read_columnar, ()),
    **dict.fromkeys(("stata", "spss", "sas"), (read_statistical, ("encoding",))),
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
    return Stream(
        name,
        reader.read,
        wanted,
        one_shot=one_shot,
        replay=replay,
        paths=files,
        layout=reader.layout,
    )


class _Reader:
    """Reads the files in turn, and remembers from pass to pass their state and its warnings."""

    def __init__(self, paths: list[str], options: Files, wanted: Wanted) -> None:
        self._paths, self._partitions = paths, Partitions(paths, wanted, options)
        self._options = self._partitions.options
        self.layout: dict[str, str | int] = {}
        self._stamps = {path: _stamp(path) for path in paths}
        self._notes: dict[str, None] = {}
        self._warned = 0

    def read(self) -> Pieces:
        """One pass over all the files."""
        sizes = [(self._stamps[path] or (0,))[0] for path in self._paths]
        done, total = 0, sum(sizes) if all(sizes) else 0
        first: tuple[list[str], str] | None = None
        for number, (path, size) in enumerate(zip(self._paths, sizes, strict=True)):
            self._require_unchanged(path)
            pieces = self._read_file(number)
            # A thread that waits on a pipe could not be stopped.
            ahead = pieces if is_pipe(path) else read_ahead(pieces)
            with closing(pieces), closing(ahead):
                for piece in ahead:
                    frame = self._partitions.completed(piece, number).frame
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

    def _read_file(self, number: int) -> Pieces:
        """One file's pieces. If its first dates fit two orders, the rest of it settles which."""
        done, path = 0, self._paths[number]
        try:
            with closing(self._read_as(number, self._options.date_order)) as pieces:
                for piece in pieces:
                    yield piece
                    done += 1
        except AmbiguousDates as doubt:
            if is_pipe(path):
                raise
            order = surviving_order(doubt.orders, lambda each: self._read_as(number, each))
            if order is None:
                raise
            with closing(self._read_as(number, order)) as pieces:
                yield from islice(pieces, done, None)

    def _read_as(self, number: int, date_order: str | None) -> Pieces:
        options = replace(self._options, date_order=date_order)
        path, wanted, totals = self._paths[number], self._partitions.wanted(number), Totals()
        note, layout = self._notes.setdefault, {} if number else self.layout
        with unpack(path, wanted, options, note, totals, layout) as file:
            read, allowed = _READERS[file.format]
            for field in fields(Files)[2:]:
                given = getattr(self._options, field.name) != field.default
                if given and field.name not in (*allowed, "rows") and len(self._paths) == 1:
                    fault = f" does not apply to {file.name}, which is read as {file.format}."
                    raise OptionError(setting(field.name) + fault + " Leave it out.")
            room = options.rows or sys.maxsize
            with closing(read(file)) as pieces:
                for piece in pieces:
                    if piece.frame.height > room:
                        piece = replace(piece, frame=piece.frame.head(room))
                    totals.add(piece)
                    yield piece
                    room -= piece.frame.height
                    # The readers of cells stop by themselves, and then make their last checks.
                    if not room and "na" not in allowed:
                        break
            totals.finish(note)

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
