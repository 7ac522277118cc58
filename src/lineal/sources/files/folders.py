"""Reads a folder as one table, as Spark, Dask and DuckDB write it."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from urllib.parse import unquote

import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Batch, Wanted
from lineal.sources.names import AS_WRITTEN, fold
from lineal.sources.options import Files
from lineal.sources.parsing.cells import CellColumn
from lineal.sources.parsing.style import Style

_NULLS = ("__HIVE_DEFAULT_PARTITION__", "NULL", "nan", "<NA>", "")
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


class Part(str):
    """The path of a file in a folder, with the values of the ``key=value`` folders above it."""

    keys: dict[str, str | None]
    doubts: dict[str, str]
    """For a key whose folder holds a plain one: both, which may be one value with a ``/``."""


def folder_parts(folder: str) -> list[Part]:
    """The folder's files in natural order, but for empty ones and markers such as ``_SUCCESS``."""

    def refuse(error: OSError) -> None:
        raise DataError(f"{error.filename} cannot be read: {error.strerror}.")

    parts, seen = [], set()
    for root, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(root)) in seen:
            raise DataError(f"{root} is a link to a folder that was read already. Remove it.")
        seen.add(real)
        for log in _LOGS.keys() & folders:
            raise DataError(
                f"{folder} is a {_LOGS[log]} table, whose files include rows that were deleted. "
                "Open it with its own library, and give lineal the frame."
            )
        folders[:] = [name for name in folders if name[0] not in "_." or "=" in name]
        above = os.path.relpath(root, folder).split(os.sep)
        pairs = [name.partition("=") for name in above]
        keys = {unquote(k): None if v in _NULLS else unquote(v) for k, is_key, v in pairs if is_key}
        doubts = {
            unquote(outer.partition("=")[0]): f"{outer}/{inner}"
            for outer, inner in pairwise(above)
            if "=" in outer and "=" not in inner
        }
        for name in names:
            part = Part(os.path.join(root, name))
            is_empty = os.path.exists(part) and not os.path.getsize(part)
            if not name.startswith(("_", ".", "~$")) and not is_empty:
                part.keys, part.doubts = keys, doubts
                parts.append(part)
    if not parts:
        raise DataError(f"{folder} is a folder with no data files. Check the step that wrote it.")
    return sorted(parts, key=natural)


def natural(path: str) -> tuple[list[str | int], str]:
    """A sort key that puts part2 before part10."""
    parts = re.split(r"([0-9]+)", path)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path


class Partitions:
    """The wanted columns that the folders' names give, with a value for each file."""

    def __init__(self, paths: Sequence[str], wanted: Wanted, options: Files) -> None:
        self._keys = [getattr(path, "keys", {}) for path in paths]
        known = {fold(key): key for keys in self._keys for key in keys}
        self._names = {name: known[fold(name)] for name in wanted.columns if fold(name) in known}
        if wanted.everything:
            named = {key for name, key in self._names.items() if not name.endswith(AS_WRITTEN)}
            self._names |= {key: key for key in known.values() if key not in named}
        for path in paths:
            doubts = getattr(path, "doubts", {})
            for key in doubts.keys() & self._names.values():
                raise DataError(
                    f"{path} is under {doubts[key]}, so its value of {key!r} may or may not go on "
                    f"past the '/'. If it does, make those one folder, "
                    f"{doubts[key].replace('/', '%2F')}. If not, move the inner folder's files up."
                )
        self._wanted, self._values = wanted, {}
        # Their kinds are settled over all the files, as those of a column of cells are.
        style = Style(replace(options, na=options.na or ("",)), pl.DataFrame(), lambda note: None)
        for name, key in self._names.items():
            cells = pl.Series([keys.get(key) for keys in self._keys], dtype=pl.String)
            self._values[name] = CellColumn(name, wanted, style).convert(cells, paths.__getitem__)
        self.options = replace(options, text=tuple(n for n in options.text if fold(n) not in known))
        """For the files themselves."""

    def _given(self, file: int) -> list[str]:
        return [name for name, key in self._names.items() if key in self._keys[file]]

    def wanted(self, file: int) -> Wanted:
        """What is still wanted of the file with this number."""
        given = self._given(file)
        return replace(
            self._wanted, columns=tuple(c for c in self._wanted.columns if c not in given)
        )

    def completed(self, piece: Batch, file: int) -> Batch:
        """A piece of that file with its folders' columns, which replace any copy inside it."""
        if not (given := self._given(file)):
            return piece
        frame, folded = piece.frame, set(map(fold, given))
        own = [column for column in frame if fold(column.name) not in folded]
        added = [self._values[name].new_from_index(file, frame.height) for name in given]
        return replace(piece, frame=pl.DataFrame([*own, *added]))
