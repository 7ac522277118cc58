"""Which rows a window holds: so many, a span of time, or all so far."""

import datetime as dt
import numbers
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import DataError, OptionError
from lineal.kernels import Array
from lineal.support.messages import advice, counted, option

_DAY = 86_400
_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "ms": 1e-3,
    "mo": 31 * _DAY,
    "s": 1,
    "m": 60,
    "h": 3600,
    "d": _DAY,
    "w": 7 * _DAY,
    "q": 92 * _DAY,
    "y": 366 * _DAY,
}
"""The longest that each unit of a span can be. ``ms`` and ``mo`` must be tried before ``m``."""
_PART = rf"([0-9]{{1,18}})({'|'.join(_SECONDS)})"
_ALL = 2**62
"""The rows of a window that has no limit."""
_LONGEST_SECONDS = 9e9
"""About 280 years, which is as many nanoseconds as an int64 holds."""
_LEAST_INT64 = -9.2e18


@dataclass(frozen=True)
class Extent:
    """A window's length: a `span` of the order column, or else `rows`."""

    rows: int = _ALL
    span: str | None = None
    """In Polars' spelling: ``30d``, ``1y6mo``, or ``5i`` for a column of numbers."""
    min_rows: int | None = None

    @property
    def is_expanding(self) -> bool:
        return self.span is None and self.rows == _ALL

    def least(self, terms: int) -> int:
        """The usable rows that a window needs."""
        return self.min_rows or (terms + 1 if self.rows == _ALL else self.rows)

    def times(self, column: pl.Series) -> dict[str, pl.Series]:
        """The order column as plain numbers, under ``time``.

        For a span, a row's window holds the times after its ``since``. No later window reaches back
        to its ``spent``, which is earlier where months or clock changes make ``since`` fall.
        """
        dtype = column.dtype
        if not (dtype.is_numeric() or dtype.is_temporal() or dtype in (pl.Enum, pl.Null)):
            raise DataError(
                option("order") + f" needs numbers or dates, and {column.name!r} has the type "
                f"{dtype}. " + advice("convert it", "sort the rows and leave the option out")
            )
        if self.span is None or dtype == pl.Null:
            time = column.to_physical()
            return dict.fromkeys(("time", "since", "spent") if self.span else ("time",), time)
        if self.span.endswith("i") != dtype.is_numeric() or dtype == pl.Enum:
            examples = ["5i"] if dtype.is_numeric() else ["30d"] if dtype.is_temporal() else []
            raise DataError(
                option("window", self.span)
                + f" does not suit {column.name!r}, which has the type {dtype}. "
                + advice(
                    *("give a span such as " + option("window", each) for each in examples),
                    "give a number of rows",
                )
            )
        if not dtype.is_numeric():
            return self._calendar_times(column)
        length = int(self.span[:-1])
        if dtype.is_float():
            time = column.cast(pl.Float64)
            since = time - length
        else:
            time = column.cast(pl.Int64)
            since = time.clip(length - 2**63) - length  # without wrapping around
        return {"time": time, "since": since, "spent": since}

    def _calendar_times(self, column: pl.Series) -> dict[str, pl.Series]:
        """`times`, for a column of dates, times or durations."""
        assert self.span is not None
        parts = re.findall(_PART, self.span)
        units = {unit for _, unit in parts}
        if column.dtype == pl.Duration and units & {"mo", "q", "y"}:
            raise DataError(
                f"{column.name!r} holds durations, and months differ in length. Give "
                + option("window")
                + " in days."
            )
        unit: Any = getattr(column.dtype, "time_unit", "ns" if column.dtype == pl.Time else "us")
        if column.dtype == pl.Date:
            column = column.cast(pl.Datetime(unit))
        elif column.dtype != pl.Datetime:
            column = column.to_physical().cast(pl.Datetime(unit))
        time = column.to_physical()
        seconds = sum(int(n) * _SECONDS[each] for n, each in parts)
        earliest: Any = time.min() or 0
        # Polars would wrap around without a word.
        if seconds > _LONGEST_SECONDS or earliest - seconds / _SECONDS[unit] < _LEAST_INT64:
            raise OptionError(
                option("window", self.span)
                + " is too long: a span is at most 280 years. For all rows so far, give "
                + option("expanding", text="window=None")
                + "."
            )
        since = column.dt.offset_by("-" + self.span).to_physical()
        is_uneven = any(_SECONDS[each] >= _DAY for each in units)
        slack = int(2 * _DAY / _SECONDS[unit]) if is_uneven else 0
        return {"time": time, "since": since, "spent": since - slack}

    def bounds(self, groups: Array, time: Array | None, since: Array | None) -> tuple[Array, Array]:
        """Where each distinct window starts and ends, among rows sorted by group and time.

        Group i has the rows ``groups[i]:groups[i + 1]``.
        """
        if time is None or since is None:
            ends = np.arange(1, groups[-1] + 1)
            starts = groups[:-1].repeat(np.diff(groups))
            return np.maximum(starts, ends - self.rows, out=starts), ends
        # Rows of one time share a window, which ends with the last of them.
        is_last = np.append(time[1:] != time[:-1], True)
        is_last[groups[1:] - 1] = True
        ends = np.flatnonzero(is_last) + 1
        starts = np.empty_like(ends)
        limits = since[ends - 1]
        rows_of_groups = pairwise(groups.tolist())
        windows_of_groups = pairwise(ends.searchsorted(groups, "right").tolist())
        for (first, last), (a, b) in zip(rows_of_groups, windows_of_groups, strict=True):
            starts[a:b] = first + time[first:last].searchsorted(limits[a:b], "right")
        return np.minimum(starts, np.append(0, ends[:-1])), ends  # however short, it holds its ties


def read_extent(window: Any, min_rows: Any, ordered: bool) -> Extent:
    """The options ``window`` and ``min_rows``, checked. `ordered` says that ``order`` was given."""
    if min_rows is not None and not _is_count(min_rows):
        raise OptionError(option("min_rows", min_rows) + " is not a count. Give 1 or more.")
    least = None if min_rows is None else min(int(min_rows), _ALL)
    if window is None:
        return Extent(min_rows=least)
    if _is_count(window):
        if (least or 0) > window:
            raise OptionError(
                option("min_rows", least)
                + f" is more than a window's {counted(window, 'row')}. Lower it."
            )
        return Extent(min(int(window), _ALL - 1), min_rows=least)
    if isinstance(window, dt.timedelta) and window > dt.timedelta(0):
        window = f"{window // dt.timedelta(microseconds=1)}us"
    if not _is_span(window):
        raise OptionError(
            option("window", window)
            + " is not a window. Give a number of rows, such as "
            + option("window", 60)
            + "; a span, such as "
            + option("window", "30d")
            + " (s, m, h, d, w, mo, y; i for whole numbers); or "
            + option("expanding", text="window=None")
            + " for all rows so far."
        )
    if not ordered:
        raise OptionError(
            option("window", window)
            + " is a span of a column. Name that with "
            + option("order")
            + "."
        )
    return Extent(span=window, min_rows=least)


def _is_span(value: Any) -> bool:
    """Whether it is a span's text, and longer than nothing."""
    is_spelled = isinstance(value, str) and re.fullmatch(rf"({_PART})+|[0-9]{{1,18}}i", value)
    return bool(is_spelled and re.search("[1-9]", value))


def _is_count(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) > 0
