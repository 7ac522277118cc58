"""Describes the columns of any data, as a fit would read them."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from lineal.design.column_types import column_type
from lineal.design.labels import in_order, is_number
from lineal.design.plan import Category
from lineal.errors import warn
from lineal.fitting.signatures import Data
from lineal.formula import Expression
from lineal.passes.tables import open_table
from lineal.sources import Files, Source, Wanted
from lineal.sources.base import ColumnError
from lineal.sources.files.paths import rereadable
from lineal.sources.opening import as_files
from lineal.sources.options import setting
from lineal.support.messages import counted, message_of, number

_KINDS = {"text": "category", "float32": "number"}
_SHOWN = 5
"""How many levels are named."""
_COUNTED = 10_000
"""How many levels are counted, so that a column of identifiers takes no more memory."""
_MOST_FAULTS = 50
"""Each faulty column costs another reading of the data."""
_SCHEMA = {
    **dict.fromkeys(("name", "kind"), pl.String),
    "missing": pl.Int64,
    "values": pl.String,
    **dict.fromkeys(("rows", "header"), pl.Int64),
    **dict.fromkeys(("separator", "sheet"), pl.String),
}


def columns(data: Data) -> pl.DataFrame:
    """A row for each column of the data: how a fit would read it. No formula is needed.

    - `name`, and `kind`: ``number``, ``boolean``, ``category``, ``date``, ``datetime``,
      ``duration``, ``empty``, or ``refused``, with a warning that says why.
    - `missing`: how many rows have no value.
    - `values`: the range, or the first levels.
    - `rows`, `header`, `separator` and `sheet` are the same in every row: the number of rows, and
      for text or a workbook, the header's line (0 for none) and the rest of what was chosen.

    >>> columns({"x": [1.5, None, 4], "g": ["b", "a", "b"]})[:, :4].rows()
    [('x', 'number', 1, '1.5 to 4'), ('g', 'category', 0, '2 levels: a, b')]
    """
    wanted = Wanted((), everything=True)
    with ExitStack() as stack:
        data = as_files(data)
        if isinstance(data, Files):
            data = stack.enter_context(rereadable(data))
        while True:
            try:
                with open_table(data, wanted) as source:
                    return _described(source, wanted.unread)
            except ColumnError as error:
                # One faulty column should not hide the others, so the data is read again without.
                cannot_help = hasattr(data, "__next__") or error.column in wanted.unread
                if cannot_help or len(wanted.unread) == _MOST_FAULTS:
                    raise
                warn(message_of(error))
                wanted = replace(wanted, unread=wanted.unread | {error.column})


def _described(source: Source, refused: frozenset[str]) -> pl.DataFrame:
    """The frame of `columns`, from one pass. The `refused` columns could not be read."""
    seen = {name: _Seen() for name in source.schema}
    rows = 0
    for batch in source.batches():
        rows += batch.frame.height
        for column in batch.frame:
            seen[column.name].add(column)
    records = []
    for name, dtype in source.schema.items():
        typed = column_type(name, dtype)
        kind = _KINDS.get(typed.kind, typed.kind)
        record = {"name": name, "kind": kind, "rows": rows, **source.layout}
        if name in refused:
            record["kind"] = "refused"
        elif not seen[name].count:
            record |= {"kind": "empty", "missing": rows}
        else:
            record |= {"missing": rows - seen[name].count, "values": seen[name].text(typed.order)}
        records.append(record)
    if source.layout.get("header") and 2 * sum(map(is_number, source.schema)) > len(source.schema):
        remedy = (
            "If it has no header, set " + setting("header", 0) + ", or give " + setting("names")
        )
        warn(f"Most of the columns of {source.name} have numbers for names. " + remedy + ".")
    return pl.DataFrame(records, schema=_SCHEMA)


@dataclass
class _Seen:
    """One column's values so far: their count, and their ends or levels."""

    count: int = 0
    ends: list[Any] = field(default_factory=list)
    levels: set[str] = field(default_factory=set)

    def add(self, column: pl.Series) -> None:
        values = (column.drop_nans() if column.dtype.is_float() else column).drop_nulls()
        self.count += len(values)
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            if len(self.levels) <= _COUNTED:
                self.levels.update(values.unique(maintain_order=True).head(_COUNTED + 1))
        elif len(values):
            found: list[Any] = [*self.ends, values.min(), values.max()]
            self.ends = [min(found), max(found)]

    def text(self, order: tuple[str, ...]) -> str:
        """The range, or the first levels, which come in this `order` if their type has one."""
        if not self.levels:
            return " to ".join(number(e, 7) if isinstance(e, float) else str(e) for e in self.ends)
        levels = in_order(self.levels, Category("", Expression.of_column(""), False, order, None))
        count = counted(len(levels), "level")
        if len(levels) > _COUNTED:
            count = f"over {_COUNTED:,} levels"
        more = ", ..." if len(levels) > _SHOWN else ""
        return f"{count}: {', '.join(levels[:_SHOWN])}{more}"
