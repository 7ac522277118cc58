"""Lists the data files of a folder, as Spark, Dask and DuckDB write one."""

import os
import re
from pathlib import Path

from lineal.errors import DataError
from lineal.sources.files.lakes import lake_at

_LITTER = re.compile(r"~\$.*|desktop\.ini|(?:eh)?thumbs\.db|icon\r|_SUCCESS", re.IGNORECASE)
"""Excel's lock on an open workbook, what Windows and macOS leave in folders, and Spark's marker."""
_SYSTEM_FOLDERS = ("$RECYCLE.BIN", "System Volume Information", "@eaDir")


class FolderFile(str):
    """The path of a file that was found in a folder."""

    folders: list[str]
    """The names of the folders between that one and the file."""


def is_litter(name: str) -> bool:
    """Whether a file of this name was left by a program, and is nobody's data."""
    return _LITTER.fullmatch(name) is not None


def folder_files(folder: str) -> list[FolderFile]:
    """The folder's files in natural order, but for those that are empty, hidden or litter."""

    def refuse(error: OSError) -> None:
        raise DataError(f"{error.filename} cannot be read: {error.strerror}.")

    files = []
    seen = set()
    for root, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(root)) in seen:
            raise DataError(f"{root} is a link to a folder that was read already. Remove it.")
        seen.add(real)
        if folders and (lake := lake_at(Path(root))):
            raise lake.refusal()
        folders[:] = filter(_is_searched, folders)
        for name in names:
            file = FolderFile(os.path.join(root, name))
            is_empty = os.path.exists(file) and not os.path.getsize(file)
            if not (name.startswith(("_", ".")) or is_litter(name) or is_empty):
                file.folders = os.path.relpath(root, folder).split(os.sep)
                files.append(file)
    if not files:
        raise DataError(f"{folder} is a folder with no data files. Check the step that wrote it.")
    return sorted(files, key=natural)


def _is_searched(folder: str) -> bool:
    """A hidden folder is not, unless it is a partition, whose key may start with anything."""
    return "=" in folder or not (folder.startswith(("_", ".")) or folder in _SYSTEM_FOLDERS)


def natural(path: str) -> tuple[list[str | int], str]:
    """A sort key that puts part2 before part10."""
    parts = re.split(r"([0-9]+)", path)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path
