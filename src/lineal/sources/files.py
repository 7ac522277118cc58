"""Reads files one after another as one table."""

import glob
import os
import re
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path

from lineal.errors import DataError, OptionError, did_you_mean, warn
from lineal.sources.ahead import read_ahead
from lineal.sources.base import Source, Wanted
from lineal.sources.columnar import read_columnar
from lineal.sources.delimited import read_delimited
from lineal.sources.excel import read_excel
from lineal.sources.jsonl import read_jsonl
from lineal.sources.kinds import require_same_columns
from lineal.sources.names import fold
from lineal.sources.options import Files, option
from lineal.sources.stream import Pieces, Stream
from lineal.sources.totals import watch_totals
from lineal.sources.unpack import display, is_pipe, unpack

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
    paths = [path for pattern in options.paths for path in _expand(pattern)]
    if paths.count("-") > 1:
        raise DataError("Standard input is named twice, but can be read only once. Give one '-'.")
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
        sizes = [(self._stamps[path] or (0,))[0] for path in self._paths]
        done, total = 0, sum(sizes) if all(sizes) else 0
        first: tuple[list[str], str] | None = None
        for path, size in zip(self._paths, sizes, strict=True):
            self._require_unchanged(path)
            # A thread that waits on a pipe could not be stopped.
            pieces = self._read_file(path)
            with closing(pieces), closing(pieces if is_pipe(path) else read_ahead(pieces)) as ahead:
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
        note = self._notes.setdefault
        with unpack(path, self._options.format) as file:
            read, allowed = _READERS[file.format]
            for field in fields(Files)[2:]:
                given = getattr(self._options, field.name) != field.default
                if given and field.name not in allowed and len(self._paths) == 1:
                    raise OptionError(
                        f"{option(field.name)} does not apply to {file.name}, which is read as "
                        f"{file.format}. Leave it out."
                    )
            with closing(read(file, self._wanted, self._options, note)) as pieces:
                yield from watch_totals(pieces, note)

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
    if is_pipe(path):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ino


def _expand(pattern: str) -> list[str]:
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", pattern):
        raise DataError(
            f"{pattern} is a URL, and lineal reads local files only. Download it first."
        )
    path = pattern if os.path.exists(pattern) else os.path.expanduser(pattern)
    if os.path.isdir(path):
        example = os.path.join(pattern, "*.csv")
        raise DataError(f"{pattern} is a folder. Name its files, with a glob such as {example!r}.")
    if path == "-" or os.path.exists(path):
        return [path]
    if "\0" not in path and re.search(r"[*?[]", path):
        found = [each for each in glob.glob(path, recursive=True) if not os.path.isdir(each)]
        # Excel keeps a lock file named ~$book.xlsx beside an open workbook.
        found = [each for each in found if not os.path.basename(each).startswith("~$")]
        if not found:
            raise DataError(f"No file matches {pattern!r}. Check the folder and the pattern.")
        return sorted(found, key=_natural)
    try:
        nearby = os.listdir(os.path.dirname(path) or ".")
    except (OSError, ValueError):
        nearby = []
    hint = did_you_mean(os.path.basename(path)[:200], nearby[:10_000]) or " Check the path."
    raise DataError(f"There is no file {pattern!r:.300}.{hint}")


def _natural(path: str) -> tuple[list[str | int], str]:
    """A sort key that puts part2 before part10."""
    parts = re.split(r"([0-9]+)", path)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path
