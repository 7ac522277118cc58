"""Describes the columns of any data, as a fit would read them."""

from __future__ import annotations  # so that help() shows each type by its short name

from collections.abc import Mapping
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
_COUNTED_NUMBERS = 50
"""The same for numbers, of which it matters only whether there are few."""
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
    return columns_frame(survey(data))


def columns_frame(surveys: list[ColumnSurvey]) -> pl.DataFrame:
    """The frame of `columns`."""
    return pl.DataFrame([each.record() for each in surveys], schema=_SCHEMA)


def survey(data: Any, having: tuple[str, ...] = ()) -> list[ColumnSurvey]:
    """What each column holds, from one pass, and one more for each that cannot be read.

    The columns in `having` must be there, which picks the sheet of a workbook as a fit would.
    """
    wanted = Wanted(having, everything=True)
    with ExitStack() as stack:
        data = as_files(data)
        if isinstance(data, Files):
            data = stack.enter_context(rereadable(data))
        while True:
            try:
                with open_table(data, wanted) as source:
                    return _surveyed(source, wanted.unread)
            except ColumnError as error:
                # One faulty column should not hide the others, so the data is read again without.
                cannot_help = hasattr(data, "__next__") or error.column in wanted.unread
                if cannot_help or len(wanted.unread) == _MOST_FAULTS:
                    raise
                warn(message_of(error))
                wanted = replace(wanted, unread=wanted.unread | {error.column})


def _surveyed(source: Source, refused: frozenset[str]) -> list[ColumnSurvey]:
    """The `refused` columns could not be read."""
    surveys = {}
    for name, dtype in source.schema.items():
        typed = column_type(name, dtype)
        kind = "refused" if name in refused else _KINDS.get(typed.kind, typed.kind)
        surveys[name] = ColumnSurvey(name, kind, typed.order, source.layout)
    for batch in source.batches():
        for column in batch.frame:
            surveys[column.name].add(column)
    if source.layout.get("header") and 2 * sum(map(is_number, source.schema)) > len(source.schema):
        remedy = (
            "If it has no header, set " + setting("header", 0) + ", or give " + setting("names")
        )
        warn(f"Most of the columns of {source.name} have numbers for names. " + remedy + ".")
    return list(surveys.values())


@dataclass
class ColumnSurvey:
    """One column, and what has been seen of its values."""

    name: str
    kind: str
    order: tuple[str, ...]
    """The levels that its type declares."""
    layout: Mapping[str, str | int]
    """How its file was read."""
    rows: int = 0
    count: int = 0
    """The rows that have a value."""
    ends: list[Any] = field(default_factory=list)
    """The least and the greatest, unless it holds labels."""
    levels: set[Any] = field(default_factory=set)
    """Its different values, up to a few more than `_COUNTED` labels or `_COUNTED_NUMBERS`."""

    @property
    def distinct(self) -> int:
        return len(self.levels)

    @property
    def counts_up(self) -> bool:
        """Whether its numbers may all differ, and run from one end to the other in steps of 1."""
        may_differ = self.distinct >= min(self.count, _COUNTED_NUMBERS)
        return may_differ and self.ends[1] - self.ends[0] + 1 == self.count

    def add(self, column: pl.Series) -> None:
        values = (column.drop_nans() if column.dtype.is_float() else column).drop_nulls()
        self.rows += len(column)
        self.count += len(values)
        has_labels = column.dtype in (pl.String, pl.Categorical, pl.Enum)
        most = _COUNTED if has_labels else _COUNTED_NUMBERS
        if self.distinct <= most:
            self.levels.update(values.unique(maintain_order=True).head(most + 1))
        if len(values) and not has_labels:
            found: list[Any] = [*self.ends, values.min(), values.max()]
            self.ends = [min(found), max(found)]

    def record(self) -> dict[str, Any]:
        """Its row in the frame of `columns`."""
        record = {"name": self.name, "kind": self.kind, "rows": self.rows, **self.layout}
        if self.kind == "refused":
            return record
        if not self.count:
            return record | {"kind": "empty", "missing": self.rows}
        return record | {"missing": self.rows - self.count, "values": self._values_text()}

    def _values_text(self) -> str:
        """The range, or the first levels."""
        if self.ends:
            return " to ".join(number(e, 7) if isinstance(e, float) else str(e) for e in self.ends)
        category = Category("", Expression.of_column(""), False, self.order, None)
        levels = in_order(self.levels, category)
        count = counted(len(levels), "level")
        if len(levels) > _COUNTED:
            count = f"over {_COUNTED:,} levels"
        more = ", ..." if len(levels) > _SHOWN else ""
        return f"{count}: {', '.join(levels[:_SHOWN])}{more}"
