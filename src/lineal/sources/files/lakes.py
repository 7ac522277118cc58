"""Recognises the files of a Delta Lake, Iceberg or Hudi table.

Such a table keeps the files of rows that were overwritten or deleted, and only its log says which
are current. Read as plain files, it would give old and new rows together.
"""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lineal.errors import DataError

_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_DATA_SUFFIXES = (".parquet", ".orc", ".avro")
"""Any other file that lies under a table's folder is no part of the table."""


class Lake(NamedTuple):
    """A table whose folder holds more than its current rows."""

    folder: Path
    """Its root."""
    system: str
    """Delta Lake, Iceberg or Hudi."""

    def refusal(self) -> DataError:
        return DataError(f"{self.description}. {self.remedy}")

    @property
    def description(self) -> str:
        article = "an" if self.system == "Iceberg" else "a"
        return (
            f"{self.folder} is {article} {self.system} table, whose files include rows that were "
            "deleted or overwritten"
        )

    @property
    def remedy(self) -> str:
        return "Open it with its own library, and give lineal the frame."


def lake_at(folder: Path) -> Lake | None:
    """The table whose root this folder is, if it is one."""
    for log, system in _LOGS.items():
        if os.path.isdir(folder / log):
            return Lake(folder, system)
    versions = os.path.join(glob.escape(str(folder)), "metadata", "*.metadata.json*")
    return Lake(folder, "Iceberg") if next(glob.iglob(versions), None) else None


def lake_holding(paths: Iterable[str]) -> Lake | None:
    """The table that any of these files belongs to, if there is one."""
    folders = {os.path.dirname(path) for path in paths if path.endswith(_DATA_SUFFIXES)}
    resolved = {Path(os.path.realpath(folder)) for folder in folders}
    above = {each for folder in resolved for each in (folder, *folder.parents)}
    return next(filter(None, map(lake_at, sorted(above, reverse=True))), None)
