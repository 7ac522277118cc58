"""``lineal columns``: says how a file was read, and lists each column as a formula spells it."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from rich.cells import cell_len, set_cell_size

import lineal
from lineal.cli.flags import ReadFlags
from lineal.cli.inputs import input_rows
from lineal.cli.json_output import to_json
from lineal.cli.terminal import emit
from lineal.formula.spelling import spell_name
from lineal.support.messages import counted, printable
from lineal.text.grid import GAP, Alignment, Grid

_HEADINGS = ("name", "kind", "missing", "values")
"""The first columns of `lineal.columns`. The others describe the file, and repeat in each row."""
_ALIGNMENTS: tuple[Alignment, ...] = ("left", "left", "right", "left")
_SEPARATORS = {"\t": "tabs", " ": "spaces", ",": "commas", ";": "semicolons"}
_LINE_WIDTH = 100
_WIDEST_COLUMN = 40
"""A longer name, such as a survey's question, pushes only its own row to the right."""


def run_columns(paths: Sequence[str], reading: ReadFlags, *, as_json: bool) -> None:
    print_columns(lineal.columns(input_rows(paths, reading)), as_json=as_json)


def print_columns(frame: pl.DataFrame, *, as_json: bool = False, spelled: bool = True) -> None:
    """Print the frame of `lineal.columns`. Names are `spelled` as a formula must write them."""
    listing = frame[:, : len(_HEADINGS)]
    layout = frame[:, len(_HEADINGS) :].row(0, named=True) if frame.height else {"rows": 0}
    if as_json:
        emit(to_json(layout | {"columns": listing.to_dicts()}))
    else:
        emit(
            "\n".join([_layout_text(layout, listing.height), "", *_listing_lines(listing, spelled)])
        )


def _layout_text(layout: dict[str, Any], column_count: int) -> str:
    facts = [counted(layout["rows"], "row"), counted(column_count, "column")]
    sheet = layout.get("sheet")
    if sheet:
        facts.append(f"sheet {sheet!r}")
    header = layout.get("header")
    if header == 0:
        facts.append("no header")
    elif header is not None:
        facts.append(f"header on {'row' if sheet else 'line'} {header}")
    if separator := layout.get("separator"):
        facts.append(f"separated by {_SEPARATORS.get(separator, repr(separator))}")
    return ", ".join(facts)


def _listing_lines(listing: pl.DataFrame, spelled: bool) -> list[str]:
    """The values come last, and are cut to the room that the other columns leave."""
    rows = [_HEADINGS]
    for name, kind, missing, values in listing.rows():
        gaps = "" if missing is None else f"{missing:,}"
        shown = spell_name(name) if spelled else printable(name)
        rows.append((shown, kind, gaps, printable(values or "")))
    needed = Grid.of_rows(rows, _ALIGNMENTS).widths()[:-1]
    widths = [min(width, _WIDEST_COLUMN) for width in needed]
    room = _LINE_WIDTH - sum(widths) - GAP * len(widths)
    cut_rows = [(*cells, _cut(values, room)) for *cells, values in rows]
    return Grid.of_rows(cut_rows, _ALIGNMENTS).lines(widths=[*widths, room])


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - len("...")) + "..."
