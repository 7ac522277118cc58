"""Finds in a worksheet's XML what fastexcel gives as empty: errors, merged cells and formulas."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import cached_property
from xml.etree import ElementTree

_ERROR_CELL = re.compile(rb'<(?:\w+:)?c(?=[^<>]*\st="e")[^<>]*\sr="[A-Z]+([0-9]+)"')
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)([0-9]+):[A-Z]+([0-9]+)"')
_FORMULA = re.compile(
    rb'<(?:\w+:)?c(?P<text>(?=[^<>]*\st="str"))?[^<>]*\sr="(?P<column>[A-Z]+)(?P<row>[0-9]+)"[^<>]*>'
    rb"\s*<(?:\w+:)?f\b(?:[^<>]*/>|[^<>]*>[^<]*<[^<>]*>)\s*(?:<(?:\w+:)?v\b[^<>]*>(?P<value>[^<]*))?"
)
"""A cell with a formula: its ``column`` and ``row``, its stored ``value``, and whether that is
``text``.
"""
_WORKBOOK = "xl/workbook.xml"


class SheetXml:
    """One sheet of an xlsx file. Rows count from 1, and columns from 0."""

    def __init__(self, archive: zipfile.ZipFile, sheet: str) -> None:
        self._archive = archive
        self._sheet = sheet

    @classmethod
    def of(cls, content: bytes, sheet: str) -> "SheetXml | None":
        """The sheet of an xlsx file's `content`; None for any other kind of workbook."""
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        return cls(archive, sheet) if archive and _WORKBOOK in archive.namelist() else None

    @cached_property
    def _text(self) -> bytes:
        """The member of the archive that holds the sheet (ECMA-376, part 1, 12.3.24)."""
        archive = self._archive
        sheets = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind("{*}sheets/{*}sheet")
        entry = next(each for each in sheets if each.get("name") == self._sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        member = (target[1:] if target.startswith("/") else f"xl/{target}").lower()
        return archive.read(next(each for each in archive.namelist() if each.lower() == member))

    def rows_with_errors(self) -> list[int]:
        """The rows that have a cell such as ``#DIV/0!``."""
        return list(map(int, _ERROR_CELL.findall(self._text)))

    def merged(self) -> Iterator[tuple[int, int, int]]:
        """For each block of merged cells: its first column, and its first and last rows."""
        start = self._text.rfind(b"sheetData>")
        for letters, first, last in _MERGED.findall(self._text, max(start, 0)):
            yield _column(letters), int(first), int(last)

    def uncalculated(self) -> list[tuple[int, int]]:
        """The column and row of each formula that has no stored result.

        A script leaves the result out, or writes 0 for all and asks for them to be calculated.
        """
        if not re.search(rb"</(?:\w+:)?f>", self._text):
            return []
        cells = list(_FORMULA.finditer(self._text))
        asks = re.search(rb'fullCalcOnLoad="(?:1|true)"', self._archive.read(_WORKBOOK))
        all_are_placeholders = asks and all(cell["value"] in (None, b"", b"0") for cell in cells)
        if not all_are_placeholders:
            cells = [cell for cell in cells if not cell["value"] and cell["text"] is None]
        return [(_column(cell["column"]), int(cell["row"])) for cell in cells]


def _column(letters: bytes) -> int:
    """The position of a column such as ``AB``, from 0."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number - 1
