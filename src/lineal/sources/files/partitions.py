"""The columns that ``key=value`` folders give to the files below them."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from urllib.parse import unquote

import polars as pl

from lineal.errors import DataError
from lineal.sources.base import Batch, Wanted
from lineal.sources.files.folders import FolderFile
from lineal.sources.names import AS_WRITTEN, fold
from lineal.sources.options import Files
from lineal.sources.parsing.cells import CellColumn
from lineal.sources.parsing.style import Style

_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "")
_NULL_WORDS = ("NULL", "null", "nan", "NaN", "NaT", "<NA>")
"""What some writers put for a missing value. Among text, each may as well be a label."""
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+(?:[eE][-+]?[0-9]+)?|[eE][-+][0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}[0-9:.+Z-]*)?")
_TRUTH = re.compile("true|false|True|False")


class Partitions:
    """The wanted columns that the folders' names give, with a value for each file.

    A file's own copy of such a column comes first, since a folder's name has lost its type. Keys
    below a folder that was given as the data are part of ``.``; any others must be named.
    """

    def __init__(self, paths: Sequence[str], wanted: Wanted, options: Files) -> None:
        self._paths = paths
        self._keys = [_keys(_folders(path)) for path in paths]
        known = {fold(key): key for keys in self._keys for key in keys}
        sought = (*wanted.columns, *wanted.optional)
        self._names = {name: known[fold(name)] for name in sought if fold(name) in known}
        """The key of each wanted column, by the name that it is delivered under."""
        self._below = {
            key for path in paths if isinstance(path, FolderFile) for key in _keys(path.folders)
        }
        if wanted.everything:
            named = {key for name, key in self._names.items() if not name.endswith(AS_WRITTEN)}
            self._names |= {key: key for key in known.values() if key in self._below - named}

        self.options = replace(options, text=tuple(n for n in options.text if fold(n) not in known))
        """For the files themselves, which may lack a key that was listed as text."""
        as_text = set(map(fold, options.text))
        listed = {name for name in self._names if fold(name) in as_text}
        self._wanted = replace(wanted, text=wanted.text | listed)
        self._values = {
            name: self._typed(name, [keys.get(key) for keys in self._keys], options)
            for name, key in self._names.items()
        }

    def wanted(self, file: int) -> Wanted:
        """What is wanted of the file with this number, which need not have its folders' columns."""
        given = self._given(file)
        columns = tuple(name for name in self._wanted.columns if name not in given)
        optional = tuple(dict.fromkeys((*self._wanted.optional, *given)))
        return replace(self._wanted, columns=columns, optional=optional)

    def completed(self, piece: Batch, file: int) -> Batch:
        """A piece of that file with its folders' columns, which come last."""
        given = self._given(file)
        if not given:
            return piece
        columns = {column.name: column for column in piece.frame}
        for name in given:
            if name not in columns:
                self._refuse_cut_value(self._names[name], self._paths[file])
                columns[name] = self._values[name].new_from_index(file, piece.frame.height)
            elif self._names[name] in self._below:
                columns[name] = columns.pop(name)
        return replace(piece, frame=pl.DataFrame(list(columns.values())))

    def _given(self, file: int) -> list[str]:
        return [name for name, key in self._names.items() if key in self._keys[file]]

    def _typed(self, name: str, values: list[str | None], options: Files) -> pl.Series:
        """One key's value for each file: as text, unless a type loses nothing of any of them."""
        values = [None if value in (*_NO_VALUE, *(options.na or ())) else value for value in values]
        present = {value for value in values if value is not None and value not in _NULL_WORDS}
        if name.endswith(AS_WRITTEN) or name in self._wanted.text or not _have_one_type(present):
            return pl.Series(name, values, dtype=pl.String)
        cells = pl.Series(
            [value if value in present else None for value in values], dtype=pl.String
        )
        style = Style(Files((), decimal=".", na=("",)), pl.DataFrame(), lambda note: None)
        return CellColumn(name, self._wanted, style).convert(cells, self._paths.__getitem__)

    def _refuse_cut_value(self, key: str, path: str) -> None:
        """Refuse a key whose folder holds a plain one: the two may be one value with a ``/``."""
        for outer, inner in pairwise(_folders(path)):
            if key in _keys([outer]) and "=" not in inner:
                raise DataError(
                    f"{path} is under {outer}/{inner}, so its value of {key!r} may or may not go "
                    f"on past the '/'. If it does, make those one folder, {outer}%2F{inner}. If "
                    "not, move the inner folder's files up."
                )


def _folders(path: str) -> list[str]:
    """The names of the folders on the way to a file, as its path was given."""
    return os.path.normpath(path).split(os.sep)[:-1]


def _keys(folders: Sequence[str]) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in folders)
    return {unquote(key): unquote(value) for key, sign, value in pairs if key and sign}


def _have_one_type(values: set[str]) -> bool:
    """Whether all are plain numbers that differ as numbers, or ISO dates, or truths."""
    if all(map(_NUMBER.fullmatch, values)):
        return len(set(map(float, values))) == len(values)
    return all(map(_DATE.fullmatch, values)) or all(map(_TRUTH.fullmatch, values))
