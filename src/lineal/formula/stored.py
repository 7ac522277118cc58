"""The numbers that a file of Stata, SPSS or SAS stores behind a column's labels or dates.

Such a column is delivered as labels or as dates, and these records let it answer to its numbers
too, as it does in the program that wrote it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from lineal.errors import DataError, warn

if TYPE_CHECKING:
    import polars as pl

Code = float | str
"""What a labelled column stores: a number, or in SPSS also a short text."""

DAY = 86_400_000_000
"""In microseconds, the unit in which all times are counted here."""
_FARTHEST = 3_000_000 * DAY
"""Some 8,000 years from 1970. A stored number beyond that is no time."""
_WEEKS = 52
"""Stata's year has this many weeks. They start on 1 January, and the last is longer."""


def spell_code(code: object) -> str:
    """A code as a label spells it: 1.0 is 1."""
    return str(int(code) if isinstance(code, float) and code.is_integer() else code)


@dataclass(frozen=True)
class ValueLabels:
    """A column's labels, each with the code that stands for it."""

    labels: tuple[str, ...]
    """In the order of their codes."""
    codes: tuple[Code, ...]
    """One for each label."""

    @property
    def are_numbers(self) -> bool:
        return not any(isinstance(code, str) for code in self.codes)

    @cached_property
    def _label_of(self) -> dict[str, str]:
        return dict(zip(map(spell_code, self.codes), self.labels, strict=True))

    def level(self, value: object, column: str) -> str:
        """The label that a value stands for: itself if it is a label, or else that of its code."""
        text = spell_code(int(value) if isinstance(value, bool) else value)
        by_code = self._label_of.get(text) or self._label_of.get(text.removesuffix(".0"))
        if text not in self.labels:
            return by_code or text
        if by_code not in (None, text):
            warn(
                f"In column {column!r}, {text} is both a label and the code of {by_code!r}. It was "
                f"taken as the label. For the other level, write its label, {by_code!r}."
            )
        return text

    def numbers(self, labels: "pl.Series") -> "pl.Series":
        """The code of each label, as Float64. A code that has no label is spelled as itself."""
        import polars as pl

        text = labels.cast(pl.String)
        unlabelled = text.cast(pl.Float64, strict=False)
        codes = text.replace_strict(self.labels, self.codes, default=None, return_dtype=pl.Float64)
        codes = codes.fill_null(unlabelled)
        if codes.null_count() > text.null_count():
            label = text.filter(codes.is_null()).drop_nulls()[0]
            raise DataError(
                f"Column {labels.name!r} is used by its codes, but has the label {label!r}, whose "
                "code is not known. Give the code in its place."
            )
        return codes


@dataclass(frozen=True)
class StoredTime:
    """How a date, a time or a duration is counted."""

    origin: int
    """The time that 0 stands for, in microseconds since 1970; 0 for a duration."""
    unit: int
    """The microseconds in one step; 0 if the steps are periods."""
    periods: int = 0
    """For a count of weeks, months, quarters or half-years since 1960: how many make a year."""
    in_arithmetic: bool = False
    """Whether arithmetic in a ``where`` condition is on the stored numbers too."""

    def times(self, numbers: "pl.Series", dtype: "pl.DataType") -> "pl.Series":
        """The stored numbers as dates, datetimes or durations. One that is out of range is null."""
        import polars as pl

        count = pl.lit(numbers).cast(pl.Float64)
        if self.periods:
            whole = count.floor().cast(pl.Int32, strict=False)
            year = pl.when(whole.abs() < 1000 * self.periods).then(1960 + whole // self.periods)
            within = whole % self.periods
            if self.periods == _WEEKS:
                times = pl.date(year, 1, 1) + pl.duration(weeks=within)
            else:
                times = pl.date(year, 1 + within * (12 // self.periods), 1)
        else:
            # The whole steps are multiplied as integers, since a float64 cannot hold the product.
            count = pl.when((count * self.unit + self.origin).abs() < _FARTHEST).then(count)
            fraction = ((count - count.floor()) * self.unit).round().cast(pl.Int64)
            ticks = count.floor().cast(pl.Int64) * self.unit + fraction + self.origin
            times = ticks // DAY if dtype == pl.Date else ticks
        return pl.select(times.cast(dtype)).to_series().alias(numbers.name)

    def numbers(self, times: "pl.Series") -> "pl.Series":
        """The stored number of each time, as Float64."""
        import numpy as np
        import polars as pl

        if self.periods:
            if self.periods == _WEEKS:
                within = ((times.dt.ordinal_day() - 1) // 7).clip(0, _WEEKS - 1)
            else:
                within = (times.dt.month() - 1) // (12 // self.periods)
            return ((times.dt.year() - 1960) * self.periods + within).cast(pl.Float64)
        if times.dtype == pl.Duration:
            ticks = times.dt.total_microseconds()
        else:
            ticks = times.dt.epoch("us") - self.origin
        steps, rest = np.divmod(ticks.fill_null(0).to_numpy(), self.unit)
        return pl.Series(times.name, steps + rest / self.unit).set(times.is_null(), None)


Stored = ValueLabels | StoredTime
