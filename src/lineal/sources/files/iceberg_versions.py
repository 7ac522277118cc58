"""Finds the current metadata file of an Iceberg table from its folder, with no catalog to ask.

Each commit writes a file with the next number: ``v3.metadata.json`` or
``00003-<uuid>.metadata.json``.
"""

import glob
import gzip
import re
from pathlib import Path

from lineal.errors import DataError
from lineal.support.messages import listing

_NAME = re.compile(r"(?:v?([0-9]+)(?=\.|-[0-9a-f]{8}-))?.*\.metadata\.json(?:\.gz)?")
_TABLE_ID = re.compile(rb'"table-uuid"\s*:\s*"([^"]*)"')
_HEAD_BYTES = 4096
"""Writers put a table's id among the first fields of a file, which may run to megabytes."""
_GZIP_MARK = b"\x1f\x8b"
_MOST_NAMED = 4


def is_metadata(path: Path) -> bool:
    """Whether this is a version of a table's metadata, by its name and its folder's."""
    return _NAME.fullmatch(path.name) is not None and path.absolute().parent.name == "metadata"


def metadata_files(table: Path) -> list[Path]:
    folder = table / "metadata"
    names = sorted(glob.glob("*.metadata.json*", root_dir=folder))
    return [folder / name for name in names if is_metadata(folder / name)]


def current_metadata(table: Path) -> Path:
    """The file with the highest number, unless the folder leaves a doubt that it is current."""
    files = metadata_files(table)
    numbers = {file: _number(file) for file in files}
    highest = max((number for number in numbers.values() if number is not None), default=None)
    rivals = [file for file in files if numbers[file] in (highest, None)]
    if len(rivals) > 1:
        raise _ambiguous(table, "no one of these has the highest number", rivals)
    last_of_table = {_table_id(file): file for file in files}
    last_of_table.pop(None, None)
    if len(last_of_table) > 1:
        doubt = "these belong to different tables, as when one is dropped and made again"
        raise _ambiguous(table, doubt, list(last_of_table.values()))
    return rivals[0]


def _number(file: Path) -> int | None:
    name = _NAME.fullmatch(file.name)
    return int(name[1]) if name and name[1] else None


def _table_id(file: Path) -> bytes | None:
    with file.open("rb") as stream:
        is_packed = stream.peek().startswith(_GZIP_MARK)
        head = (gzip.GzipFile(fileobj=stream) if is_packed else stream).read(_HEAD_BYTES)
    found = _TABLE_ID.search(head)
    return found[1] if found else None


def _ambiguous(table: Path, doubt: str, files: list[Path]) -> DataError:
    names = listing([file.name for file in files], _MOST_NAMED)
    return DataError(
        f"The current version of the Iceberg table {table} is ambiguous. Of the files in its "
        f"folder metadata, {doubt}: {names}. Ask its catalog which is current, and give that "
        "file as the data."
    )
