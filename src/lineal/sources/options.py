"""`read`: the options that say how a file is to be read."""

import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from lineal.errors import OptionError
from lineal.pickles import Pickled
from lineal.support.messages import Message, option

FORMATS = ("csv", "excel", "parquet", "arrow", "jsonl", "stata", "spss", "sas")
DATE_ORDERS = ("dmy", "mdy", "ymd")
_SEPARATORS = [c for c in map(chr, range(128)) if not c.isalnum() and c not in '"\r\n']
"""The characters that may divide fields."""

PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class Files(Pickled):
    """Files with the options for reading them, as `read` returns. It holds no rows.

    `paths` has the files, folders and globs. Every other field is the option of `read` of that
    name.
    """

    paths: tuple[str, ...]
    format: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header: bool | int = True
    names: tuple[str, ...] | None = None
    na: tuple[str, ...] | None = None
    text: tuple[str, ...] = ()
    rows: int | None = None
    comment: str | None = None
    table: str | None = None


def read(
    path: PathName | Sequence[PathName],
    *,
    format: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    header: bool | int = True,
    names: Sequence[str] | None = None,
    na: str | Sequence[str] | None = None,
    text: str | Sequence[str] = (),
    rows: int | None = None,
    comment: str | None = None,
    table: str | None = None,
) -> Files:
    """Describe files that need options, for use wherever data is taken. Nothing is read yet.

    Args:
        path: A file, a folder, a glob, a list of them, or ``"-"`` for standard input. The
            folder of a Delta or Iceberg table gives its current rows.
        format: ``"csv"``, ``"excel"``, ``"parquet"``, ``"arrow"``, ``"jsonl"`` (also for a
            JSON array), ``"stata"``, ``"spss"`` or ``"sas"``.
        sheet: A workbook's sheet, by name or by number from 1.
        encoding: The encoding of a text file that is not UTF-8, such as ``"cp1252"``.
        separator: The character between fields; ``"tab"`` also means a tab, and ``" "`` any
            run of spaces and tabs.
        decimal: The decimal mark, ``"."`` or ``","``. The other one then separates thousands.
        date_order: ``"dmy"``, ``"mdy"`` or ``"ymd"``, for dates such as 03/04/2020.
        header: The header's line, counting from 1; False or 0 if there is none; True to find it.
        names: Names for the columns. They replace the header's if `header` is a line number;
            otherwise the file has no header. With neither, the columns are ``x1``, ``x2``, ...
        na: What marks a missing value, besides an empty cell. In columns of text these replace
            the usual spellings, so ``na=""`` keeps ``NA`` as a label.
        text: Columns to read as text even where they look like numbers or dates.
        rows: At most this many rows of data from each file. What follows them is not read.
        comment: Lines that start so, such as ``"#"``, are not rows. The header may be one.
        table: For a DuckDB or SQLite file, the table or view to read.

    >>> read("umsatz.csv", encoding="cp1252", decimal=",").decimal
    ','
    """
    paths = list(path) if isinstance(path, list | tuple) else [path]
    if not paths or not all(isinstance(each, str | os.PathLike) for each in paths):
        raise OptionError(f"read takes a path, a glob or a list of paths, not {path!r:.60}.")
    for name, value, allowed in (
        ("format", format, FORMATS),
        ("decimal", decimal, (".", ",")),
        ("date_order", date_order, DATE_ORDERS),
    ):
        is_allowed = value is None or (isinstance(value, str) and value in allowed)
        _require(is_allowed, name, value, " or ".join(map(repr, allowed)))
    _require(isinstance(separator, str | None), "separator", separator, "one character")
    if separator in ("tab", "\\t"):
        separator = "\t"
    one_mark = "one ASCII character that is not a letter, digit, quote or line end"
    _require(separator in (None, *_SEPARATORS), "separator", separator, one_mark)
    numbered = type(sheet) is int and sheet >= 1
    _require(numbered or isinstance(sheet, str | None), "sheet", sheet, "a name or a number from 1")
    _require(isinstance(header, int) and header >= 0, "header", header, "a line number or False")
    _require(_is_encoding(encoding), "encoding", encoding, "an encoding's name, such as 'cp1252'")
    _require(not isinstance(names, str), "names", names, "a list of names")
    counts = isinstance(rows, Integral) and not isinstance(rows, bool) and rows >= 1
    _require(rows is None or counts, "rows", rows, "a whole number from 1")
    is_mark = isinstance(comment, str) and comment.isprintable() and bool(comment.strip())
    _require(comment is None or is_mark, "comment", comment, "text such as '#'")
    _require(isinstance(table, str | None), "table", table, "a table's name")
    has_no_header = header == 0 or (header is True and names is not None)
    return Files(
        paths=tuple(map(os.fsdecode, paths)),  # type: ignore[arg-type]
        format=format,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        date_order=date_order,
        header=False if has_no_header else header,
        names=None if names is None else _strings("names", names),
        na=None if na is None else _strings("na", na),
        text=_strings("text", text),
        rows=rows and int(rows),
        comment=comment and comment.strip(),
        table=table,
    )


def setting(name: str, value: object = None) -> Message:
    """Names an option of `read` in a message."""
    known_as = "database_table" if name == "table" else name  # The flag --table is an output.
    return option(
        known_as, value, text=f"{name}={'' if value is None else repr(value)} in lineal.read"
    )


def _require(holds: bool, name: str, value: object, expected: str) -> None:
    """Refuse an option's `value` unless a rule `holds`."""
    if not holds:
        raise OptionError(setting(name) + f" must be {expected}, not {value!r:.60}.")


def _is_encoding(encoding: Any) -> bool:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding="utf-8" if encoding is None else encoding)
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _strings(name: str, value: Any) -> tuple[str, ...]:
    """An option that is one text or several, as a tuple of trimmed texts."""
    items = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    _require(all(isinstance(item, str) for item in items), name, value, "text or a list of texts")
    return tuple(item.strip() for item in items)
