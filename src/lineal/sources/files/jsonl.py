"""Reads JSON Lines and arrays. Values are typed as a CSV's are, as exports often quote numbers."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import DataError
from lineal.sources.files.cell_table import CellTable
from lineal.sources.files.lines import blocks, require_utf8
from lineal.sources.files.unpack import Opened, empty_file, reading
from lineal.sources.names import match, quote
from lineal.sources.parsing.style import Style
from lineal.sources.stream import Pieces


def read_jsonl(file: Opened) -> Pieces:
    """The wanted keys of a file with one JSON object on each line, or with an array of them."""
    wanted = file.wanted
    line = 1
    table: CellTable | None = None
    names: list[str] = []
    source: Iterator[bytes] = blocks(file)
    head = next(source, b"")
    word = "line"
    source = chain([head], source)
    if head.lstrip().startswith(b"["):
        source = iter([_as_lines(b"".join(source), file.name)])
        word = "item"
    for block in source:
        if table and not table.room:
            break
        rows = block.split(b"\n")[:-1]
        lines = line + np.flatnonzero([bool(row.strip()) for row in rows])
        find_keys = table is None or wanted.everything
        keys, cells = _parse(block, names, find_keys=find_keys, name=file.name, line=line)
        line += len(rows)
        if not len(lines):
            continue
        if table is None:
            names = keys
            if len(lines) == 1 and all(str(cell)[:1] in "{[" for cell in cells.row(0)):
                raise DataError(
                    f"{file.name} is one JSON object whose values are nested. Give an array of "
                    "objects, one for each row, as to_json(orient='records') writes in pandas."
                )
            # JSON's own numbers have a decimal point, whatever its strings have.
            style = Style(file.options, pl.DataFrame(), file.note)
            table = CellTable(names, match(wanted, names, file.name), file, style, file.name)
        elif wanted.everything and (late := [key for key in keys if key not in names]):
            raise DataError(
                f"{file.name} has the key {quote(late[0])} only after line {lines[0] - 1}, too "
                "late for '.' to include it. Give the key on the first line too, as null."
            )
        yield table.batch(
            cells, f"{file.name}, {word}", lines, file.progress(), are_rows=lines.tolist
        )
    if table is None:
        raise empty_file(file.name)
    table.finish()


def _as_lines(content: bytes, name: str) -> bytes:
    """The items of a JSON array, one to a line."""
    try:
        items = json.loads(require_utf8(content, name, 1))
    except (json.JSONDecodeError, RecursionError) as error:
        raise DataError(f"{name} is not one whole JSON array: {error}. Export it again.") from None
    if not all(isinstance(item, dict) for item in items):
        raise DataError(f"{name} is a JSON array, but not of objects. Give one for each row.")
    return "".join(json.dumps(item) + "\n" for item in items).encode()


def _parse(
    block: bytes, names: list[str], find_keys: bool, name: str, line: int
) -> tuple[list[str], pl.DataFrame]:
    """The block's keys, and as text its values under `names`, or under all keys if none."""
    try:
        keys = names
        if find_keys:
            keys = pl.scan_ndjson(block, infer_schema_length=None).collect_schema().names()
        # A first line of ours keeps Polars from taking the block for compressed data.
        schema = dict.fromkeys(names or keys, pl.String)
        return keys, pl.read_ndjson(b"{}\n" + block, schema=schema).slice(1)
    except pl.exceptions.PolarsError:
        pass
    # Python's parser names the line, and takes the NaN that Python's own writer emits.
    texts = require_utf8(block, name, line).split("\n")
    rows = [_object(text, name, line + i) for i, text in enumerate(texts) if text.strip()]
    keys = list(dict.fromkeys(key for row in rows for key in row))
    with reading(name):
        columns = {key: [_text(row.get(key)) for row in rows] for key in names or keys}
        return keys, pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _object(text: str, name: str, line: int) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise DataError(
            f"{name}, line {line} is not one whole JSON object: {quote(text)}. "
            "Give one object on each line, or an array of objects."
        )
    return value


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
