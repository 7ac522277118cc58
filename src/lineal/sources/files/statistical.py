"""Reads the files of Stata, SPSS and SAS, whose labels and times mean what they mean there."""

from collections.abc import Callable, Mapping

import polars as pl

from lineal.formula.stored import Code, Stored, spell_code
from lineal.sources.base import Batch, ColumnError, Wanted
from lineal.sources.files.stat_file import open_stat_file
from lineal.sources.files.time_formats import TimeFormat
from lineal.sources.files.unpack import Opened
from lineal.sources.memory.columns import usable
from lineal.sources.names import quote
from lineal.sources.parsing.spans import clock_text
from lineal.sources.places import rows_from
from lineal.sources.stream import Pieces


def read_statistical(file: Opened) -> Pieces:
    """The wanted columns. Every kind of missing code, and empty text, is a missing value."""
    wanted = file.wanted
    with open_stat_file(file) as stat:
        labellings = {key: file.survey.labelling(stat, key) for key in stat.keys}
        formats = {key: stat.time_format(key) for key in stat.keys}
        start = 0
        for chunk in stat.chunks(stat.keys):
            locate = rows_from(start, chunk.height, f"{file.name}, row")
            columns = []
            stored: dict[str, Stored] = {}
            for column in chunk:
                key = column.name
                labelling, format = labellings[key], formats[key]
                if labelling and labelling.stored:
                    stored[key] = labelling.stored
                if labelling and labelling.is_category:
                    column = _labelled(column, labelling.labels)
                elif format and _is_read_as_time(key, format, wanted):
                    column = _as_times(column, format, wanted, locate)
                    stored[key] = format.stored
                elif stat.is_single(key) and column.dtype.is_float():
                    column = column.cast(pl.Float32)
                columns.append(usable(column, wanted, file.name))
            start += chunk.height
            yield Batch(
                frame=pl.DataFrame(columns) if columns else chunk,
                start=0,
                locate=locate,
                progress=start / stat.n_rows if stat.n_rows else None,
                stored=stored,
            )


def _is_read_as_time(key: str, format: TimeFormat, wanted: Wanted) -> bool:
    """A count of months or quarters is the natural trend, so it is a date only under ``date()``."""
    return key not in wanted.unread and (not format.stored.periods or key in wanted.dates)


def _as_times(
    numbers: pl.Series, format: TimeFormat, wanted: Wanted, locate: Callable[[int], str]
) -> pl.Series:
    """The stored numbers as times. A duration that is only a label is spelled as a clock."""
    key = numbers.name
    times = format.stored.times(numbers, format.dtype)
    if times.null_count() > numbers.null_count():
        row = (times.is_null() & numbers.is_not_null()).arg_true()[0]
        raise ColumnError(
            f"{locate(row)}, column {quote(key)}: {numbers[row]:.15g} is far outside the calendar, "
            "though the column has the format of a time. Correct the value or the format.",
            key,
        )
    if format.dtype != pl.Duration or key not in wanted.labels | wanted.text:
        return times
    ticks = times.dt.total_milliseconds()
    clocks = {each: clock_text(each) for each in ticks.drop_nulls().unique()}
    return ticks.replace_strict(clocks, default=None, return_dtype=pl.String)


def _labelled(column: pl.Series, labels: Mapping[Code, str]) -> pl.Series:
    """The codes as their labels. One without a label, as new rows may have, is its own."""
    present = column.drop_nulls().unique().sort()
    texts = [labels.get(code, spell_code(code)) for code in present]
    dtype = pl.Enum(list(dict.fromkeys([*labels.values(), *texts])))
    return column.replace_strict(present, pl.Series(texts, dtype=dtype), default=None).cast(dtype)
