"""Finds a worksheet's error cells, such as #DIV/0!, which fastexcel gives as empty."""

import io
import re
import zipfile
from importlib.util import find_spec
from typing import Any
from xml.etree import ElementTree

_ERROR_CELL = re.compile(rb'<(?:\w+:)?c(?=[^<>]*\st="e")[^<>]*\sr="[A-Z]+([0-9]+)"')
_WORKBOOK = "xl/workbook.xml"


def rows_with_errors(content: bytes, book: Any, sheet: str) -> list[int]:
    """The rows with an error cell, from 1. Only xlsx can be searched for them without pyarrow."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if _WORKBOOK in archive.namelist():
                return list(map(int, _ERROR_CELL.findall(archive.read(_part(archive, sheet)))))
    if not find_spec("pyarrow"):
        return []
    cells = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
    found = cells.to_arrow_with_errors()[1]
    return [error.position[0] + 1 for error in found.errors] if found else []


def _part(archive: zipfile.ZipFile, sheet: str) -> str:
    """The member of the archive that holds the sheet (ECMA-376, part 1, 12.3.24)."""
    sheets = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind("{*}sheets/{*}sheet")
    entry = next(each for each in sheets if each.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    member = (target[1:] if target.startswith("/") else f"xl/{target}").lower()
    return next(each for each in archive.namelist() if each.lower() == member)
