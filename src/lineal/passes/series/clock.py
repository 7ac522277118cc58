"""Counts times in whole ticks, and finds the step between them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.design.evaluation import series
from lineal.design.labels import as_text
from lineal.design.timeline import DAY, Step, StepUnit
from lineal.errors import DataError
from lineal.formula import Expression
from lineal.formula.nodes import Call
from lineal.kernels import Array
from lineal.support.messages import advice, option

_OFF_GRID = 0.02
"""A fractional time may miss its step by this share, as months do in years of three decimals."""
_WHOLE_FLOATS = 2.0**53


class Clock(NamedTuple):
    """The distinct times of some data, each with its distance from the first."""

    times: pl.Series
    """In order."""
    ticks: Array
    step: Step
    ticks_per_step: int
    """More than 1 if some times lie between the steps of others."""

    def ticks_of(self, times: pl.Series) -> Array:
        """For times that are among its own. One that is missing gets the tick 0."""
        if not len(self.times):
            return np.zeros(len(times), dtype=np.int64)
        known = self.times.to_physical().to_numpy()
        values = times.cast(self.times.dtype).to_physical().fill_null(known[0]).to_numpy()
        if known.dtype == np.int64 and np.array_equal(known - known[0], self.ticks):
            return values - known[0]
        return self.ticks[np.searchsorted(known, values)]

    def name_of(self, tick: int) -> str:
        """A time that has this tick, as a message shows it."""
        return as_text(self.times.slice(int(np.searchsorted(self.ticks, tick)), 1))[0]


def read_times(frame: pl.DataFrame, time: Expression) -> pl.Series:
    """Each row's time as Int64, Float64, a date, or microseconds; null where it has none."""
    column = series(frame, time).rename(time.column or time.text)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = _from_text(column.cast(pl.String))
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime | pl.Duration):
        return column.dt.cast_time_unit("us")
    if dtype == pl.Date:
        return column
    if dtype == pl.Time:
        return column.cast(pl.Duration("us"))
    if dtype.is_integer() or dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Int64)
    column = column.cast(pl.Float64).fill_nan(None)
    if column.is_infinite().any():
        raise DataError(f"The time {column.name!r} is infinite in some rows. Correct those.")
    return column


def _from_text(column: pl.Series) -> pl.Series:
    """Numbers, or dates in any spelling that ``date()`` reads."""
    as_numbers = column.cast(pl.Float64, strict=False)
    if as_numbers.null_count() == column.null_count():
        return as_numbers
    as_date = Expression.of_node(Call("date", Expression.of_column("time").node))
    dates = series(column.to_frame("time"), as_date)
    unread = column.filter(dates.is_null() & column.is_not_null())
    if len(unread):
        raise DataError(
            f"The time {column.name!r} holds text such as {unread[0]!r}, whose order is not known. "
            "Give the times as numbers or dates, or as text like 2020-01 or 2020Q1."
        )
    return dates.rename(column.name)


def clock_of(times: pl.Series, step: Step | None) -> Clock:
    """The clock for these distinct times, which are in order. Without a `step`, one is chosen.

    >>> clock = clock_of(pl.Series([1990, 1995, 2005]), None)
    >>> str(clock.step), clock.ticks.tolist()
    ('5', [0, 1, 3])
    """
    if not len(times):
        return Clock(times, np.zeros(1, dtype=np.int64), step or Step(1, "number"), 1)
    unit = _default_unit(times) if step is None else step.unit
    _require_suited(times, unit)
    if unit == "number" and not (_are_whole(times) and (step is None or step.size % 1 == 0)):
        return _fractional_clock(times, step)
    counts = _counted(times, unit, step)
    counts = counts - counts[0]
    divisor = int(np.gcd.reduce(counts))
    size = (divisor or 1) if step is None else int(step.size)
    tick = int(np.gcd(divisor, size))
    return Clock(times, counts // tick, Step(size, unit), size // tick)


def _default_unit(times: pl.Series) -> StepUnit:
    if times.dtype.is_numeric():
        return "number"
    if times.dtype == pl.Duration:
        return "microseconds"
    dates = times.dt.date() if times.dtype == pl.Datetime else times
    is_one_a_day = dates.n_unique() == len(times)
    are_firsts = (dates == dates.dt.month_start()).all()
    are_lasts = (dates == dates.dt.month_end()).all()
    return "months" if is_one_a_day and (are_firsts or are_lasts) else "dates"


def _require_suited(times: pl.Series, unit: StepUnit) -> None:
    """Refuse a step in numbers for dates, or the reverse."""
    example: int | str
    if times.dtype.is_numeric():
        holds, is_suited, example = "numbers", unit == "number", 1
    elif times.dtype == pl.Duration:
        holds, is_suited, example = "durations", unit == "microseconds", "1h"
    else:
        holds, is_suited, example = "dates", unit != "number", "1d"
    if not is_suited:
        raise DataError(
            f"The time {times.name!r} holds {holds}, and the step is of another kind. "
            + advice("give one such as " + option("step", example), "convert the column")
        )


def _are_whole(times: pl.Series) -> bool:
    if times.dtype.is_integer():
        return True
    return bool(((times % 1 == 0) & (times.abs() <= _WHOLE_FLOATS)).all())


def _counted(times: pl.Series, unit: StepUnit, step: Step | None) -> Array:
    """Each time as a whole number of the unit."""
    if unit == "dates":
        return np.arange(len(times))
    if unit == "months":
        times = times.dt.year().cast(pl.Int64) * 12 + times.dt.month()
    elif times.dtype == pl.Date:
        times = times.cast(pl.Int64) * DAY
    elif times.dtype == pl.Datetime and step is not None and step.size % DAY == 0:
        times = times.dt.replace_time_zone(None)  # A day is a day, though the clocks change in it.
    return times.to_physical().cast(pl.Int64).to_numpy()


def _fractional_clock(times: pl.Series, step: Step | None) -> Clock:
    """For times such as 2020.25, which must all lie whole steps apart."""
    distances = times.cast(pl.Float64).to_numpy()
    distances = distances - distances[0]
    gaps = np.diff(distances)
    if step is None:
        # The least gap may be rounded. The whole span, over its number of steps, is less so.
        size = distances[-1] / np.rint(gaps / gaps.min()).sum() if len(gaps) else 1.0
        step = Step(float(size), "number")
    steps = distances / step.size
    ticks = np.rint(steps)
    is_off = (abs(steps - ticks) > _OFF_GRID) | (ticks > _WHOLE_FLOATS)
    if is_off.any():
        raise DataError(
            f"The times in {times.name!r} do not lie whole steps of {step} apart: there are "
            f"{times[0]} and {times[int(is_off.argmax())]}. "
            + advice("give the length of a step as " + option("step"), "number the periods")
        )
    return Clock(times, ticks.astype(np.int64), step, 1)
