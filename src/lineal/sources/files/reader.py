"""Reads files one after another as one table."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lineal.errors import DataError, OptionError, warn
from lineal.sources.base import Source, Wanted
from lineal.sources.files.ahead import read_ahead
from lineal.sources.files.columnar import read_columnar
from lineal.sources.files.delimited import read_delimited
from lineal.sources.files.excel import read_excel
from lineal.sources.files.jsonl import read_jsonl
from lineal.sources.files.label_survey import LabelSurvey
from lineal.sources.files.lake_reader import open_lake
from lineal.sources.files.lakes import readable_lake
from lineal.sources.files.partitions import Partitions
from lineal.sources.files.paths import expand, warn_of_lake
from lineal.sources.files.statistical import read_statistical
from lineal.sources.files.totals import Totals
from lineal.sources.files.unpack import Opened, display, is_pipe, unpack
from lineal.sources.names import fold, require_same_columns
from lineal.sources.options import Files, setting
from lineal.sources.parsing.date_column import AmbiguousDates, surviving_order
from lineal.sources.stream import Pieces, Stream
from lineal.support.messages import counted


class _Format(NamedTuple):
    """How one format is read."""

    read: Callable[[Opened], Pieces]
    """Gives the wanted columns of one file."""
    options: tuple[str, ...] = ()
    """The options that apply to it, besides ``format`` and ``rows``."""
    counts_rows: bool = False
    """Whether it stops at ``rows`` by itself, and then makes its last checks."""


_CELL_OPTIONS = ("date_order", "na", "text")
_SHEET_OPTIONS = ("header", "names", "comment", "decimal", *_CELL_OPTIONS)
_READERS = {
    "csv": _Format(read_delimited, ("encoding", "separator", *_SHEET_OPTIONS), counts_rows=True),
    "excel": _Format(read_excel, ("sheet", *_SHEET_OPTIONS), counts_rows=True),
    "jsonl": _Format(read_jsonl, ("encoding", *_CELL_OPTIONS), counts_rows=True),
    "parquet": _Format(read_columnar),
    "arrow": _Format(read_columnar),
    "stata": _Format(read_statistical, ("encoding",)),
    "spss": _Format(read_statistical, ("encoding",)),
    "sas": _Format(read_statistical, ("encoding",)),
}


def open_files(options: Files, wanted: Wanted, replay: bool) -> Source:
    """The files as one source."""
    paths = expand(options.paths)
    if lake := next(filter(None, map(readable_lake, paths)), None):
        if len(paths) > 1:
            raise DataError(f"{lake.folder} is {lake.kind}, which is read alone. Give one path.")
        _refuse_idle_options(options, (), str(lake.folder), lake.kind)
        return open_lake(lake, wanted, options.rows)
    warn_of_lake(options.paths)
    name = display(paths[0])
    if len(paths) > 1:
        name += f" and {counted(len(paths) - 1, 'more file')}"
    reader = _FileSet(paths, options, wanted)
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


class _FileSet:
    """Reads the files in turn, and remembers from pass to pass their state and its warnings."""

    def __init__(self, paths: list[str], options: Files, wanted: Wanted) -> None:
        self._paths = paths
        self._partitions = Partitions(paths, wanted, options)
        self._options = self._partitions.options
        self._survey = LabelSurvey(self._others)
        self.layout: dict[str, str | int] = {}
        self._stamps = {path: _stamp(path) for path in paths}
        self._notes: dict[str, None] = {}
        """The readers' warnings, each once, of which the first `_warned` have been given."""
        self._warned = 0

    def read(self) -> Pieces:
        """One pass over all the files."""
        sizes = [(self._stamps[path] or (0,))[0] for path in self._paths]
        total = sum(sizes) if all(sizes) else 0
        done = 0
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
                        frame = frame.rename(_respelled(frame.columns, first[0]))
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
        done = 0
        try:
            with closing(self._read_as(number, self._options.date_order)) as pieces:
                for piece in pieces:
                    yield piece
                    done += 1
        except AmbiguousDates as doubt:
            if is_pipe(self._paths[number]):
                raise
            order = surviving_order(doubt.orders, lambda each: self._read_as(number, each))
            if order is None:
                raise
            with closing(self._read_as(number, order)) as pieces:
                yield from islice(pieces, done, None)

    def _read_as(self, number: int, date_order: str | None) -> Pieces:
        """One file's pieces, with its dates read in this order."""
        options = replace(self._options, date_order=date_order)
        note = self._notes.setdefault
        totals = Totals()
        with unpack(
            self._paths[number],
            wanted=self._partitions.wanted(number),
            options=options,
            note=note,
            totals=totals,
            layout=self.layout if number == 0 else {},
            survey=self._survey,
        ) as file:
            format = _READERS[file.format]
            if len(self._paths) == 1:  # Among several, an option may be meant for the others.
                applicable = ("format", *format.options)
                _refuse_idle_options(self._options, applicable, file.name, file.format)
            room = options.rows or sys.maxsize
            with closing(format.read(file)) as pieces:
                for piece in pieces:
                    if piece.frame.height > room:
                        piece = replace(piece, frame=piece.frame.head(room))
                    totals.add(piece)
                    yield piece
                    room -= piece.frame.height
                    if not room and not format.counts_rows:
                        break
            totals.finish(note)

    def _others(self, name: str) -> Iterator[Opened]:
        """Every file but the one that has this name, opened in turn. A pipe cannot be spared."""
        for number, path in enumerate(self._paths):
            if display(path) != name and not is_pipe(path):
                with unpack(
                    path,
                    wanted=self._partitions.wanted(number),
                    options=self._options,
                    note=self._notes.setdefault,
                    totals=Totals(),
                    layout={},
                    survey=self._survey,
                ) as file:
                    yield file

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


def _refuse_idle_options(options: Files, applicable: tuple[str, ...], name: str, kind: str) -> None:
    """Refuse an option that was given, but would do nothing to a file of this `kind`."""
    for field in fields(Files):
        applies = field.name in ("paths", "rows", *applicable)
        if not applies and getattr(options, field.name) != field.default:
            fault = f" does not apply to {name}, which is read as {kind}."
            raise OptionError(setting(field.name) + fault + " Leave it out.")


def _respelled(names: list[str], first: list[str]) -> dict[str, str]:
    """The first file's spelling for each of these `names` that it spells otherwise."""
    unmatched = {fold(name): name for name in first if name not in names}
    return {name: unmatched.pop(fold(name), name) for name in names if name not in first}


def _stamp(path: str) -> tuple[int, ...] | None:
    """What shows that a file has changed, starting with its size; None for a pipe."""
    if is_pipe(path):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ino
