"""Recognises the files of a Delta Lake, Iceberg or Hudi table.

Such a table keeps the files of rows that were overwritten or deleted, and only its log says which
are current. Read as plain files, it would give old and new rows together.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lineal.errors import DataError
from lineal.sources.files.iceberg_versions import is_metadata, metadata_files

DELTA, ICEBERG, HUDI = "Delta Lake", "Iceberg", "Hudi"
_LOGS = {"_delta_log": DELTA, ".hoodie": HUDI}
_DATA_SUFFIXES = (".parquet", ".orc", ".avro")
"""Any other file that lies under a table's folder is no part of the table."""


class Lake(NamedTuple):
    """A table whose folder holds more than its current rows."""

    folder: Path
    """Its root."""
    system: str
    """Delta Lake, Iceberg or Hudi."""
    metadata: Path | None = None
    """The version of an Iceberg table that the user named, if any."""

    def refusal(self) -> DataError:
        return DataError(f"{self.description}. {self.remedy}")

    @property
    def kind(self) -> str:
        article = "an" if self.system == ICEBERG else "a"
        return f"{article} {self.system} table"

    @property
    def description(self) -> str:
        return (
            f"{self.folder} is {self.kind}, whose files include rows that were deleted or "
            "overwritten"
        )

    @property
    def remedy(self) -> str:
        if self.system == HUDI:
            return "Open it with its own library, and give lineal the frame."
        return "For its current rows, give that folder alone as the data."


def lake_at(folder: Path) -> Lake | None:
    """The table whose root this folder is, if it is one."""
    for log, system in _LOGS.items():
        if os.path.isdir(folder / log):
            return Lake(folder, system)
    return Lake(folder, ICEBERG) if metadata_files(folder) else None


def readable_lake(path: str) -> Lake | None:
    """The table that a path names: the root of a Delta or Iceberg one, or a metadata file."""
    named = Path(path)
    if is_metadata(named) and os.path.isfile(named):
        return Lake(Path(os.path.normpath(named.parent / os.pardir)), ICEBERG, named)
    lake = lake_at(named) if os.path.isdir(path) else None
    return lake if lake and lake.system != HUDI else None


def lake_holding(paths: Iterable[str]) -> Lake | None:
    """The table that any of these files belongs to, if there is one."""
    folders = {os.path.dirname(path) for path in paths if path.endswith(_DATA_SUFFIXES)}
    resolved = {Path(os.path.realpath(folder)) for folder in folders}
    above = {each for folder in resolved for each in (folder, *folder.parents)}
    return next(filter(None, map(lake_at, sorted(above, reverse=True))), None)
