"""Holds a column of dates to one order of day and month, from its first cell to its last."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from datetime import timedelta

import polars as pl

from lineal.errors import DataError
from lineal.sources.base import ColumnError
from lineal.sources.options import setting
from lineal.sources.parsing import dates
from lineal.sources.parsing.faults import Faults
from lineal.sources.times import clock_warning, offset_zone


class AmbiguousDates(ColumnError):
    """The dates read so far fit each of several `orders`."""

    orders: tuple[str, ...] = ()


def surviving_order(
    orders: tuple[str, ...], read: Callable[[str], Generator[object, None, None]]
) -> str | None:
    """The only order under which a file can be read; it is read no further than that takes."""
    with ExitStack() as stack:
        trials = {order: stack.enter_context(closing(read(order))) for order in orders}
        while len(trials) > 1:
            for order, trial in list(trials.items()):
                try:
                    next(trial)
                except DataError:
                    del trials[order]
                except StopIteration:
                    return None
        return next(iter(trials), None)


class DateColumn:
    """Reads a column block by block. The order is the one given, or the only one that fits."""

    def __init__(self, order: str | None, note: Callable[[str], None] | None = None) -> None:
        """Give `note` if the job reads the clock, so that a doubtful one matters."""
        self._order = order
        self._note = note
        self._offset: float | None = None
        """Minutes ahead of UTC, if the column's first time says."""
        self._has_times: bool | None = None

    def read(self, cells: pl.Series, faults: Faults) -> pl.Series:
        """Trimmed cells, with missing values already null, as dates or datetimes."""
        values = dates.iso(cells)
        offsets = None
        if values is None:
            values, offsets = self._in_any_spelling(cells, faults)
        elif (in_utc := cells.str.ends_with("Z")).any():
            offsets = in_utc.replace_strict({True: 0.0}, default=None)
        if self._has_times is None:
            self._has_times = bool(cells.str.contains(":", literal=True).any())
            self._offset = None if offsets is None else offsets.filter(cells.is_not_null())[0]
        if self._has_times:
            return self._zoned(values, offsets, faults.name)
        days = values.cast(pl.Date)
        if (rows := (days.cast(values.dtype) != values).arg_true()).len():
            fault = "has a time, unlike the dates before it"
            raise faults.error(rows[0], fault, "Give every date in the column a time, or none.")
        return days

    def _in_any_spelling(
        self, cells: pl.Series, faults: Faults
    ) -> tuple[pl.Series, pl.Series | None]:
        """The cells as datetimes, and their offsets from UTC if any has one."""
        distinct = cells.drop_nulls().unique()
        read = dates.readings(distinct)
        orders = [self._order] if self._order else dates.candidates(read)
        values, *others = (cells.replace_strict(distinct, read[order]) for order in orders)
        remedy = "Correct it, or state the order with " + setting("date_order") + "."
        faults.require(values, cells, "is not a date like the column's others", remedy)
        for other in others:
            if (rows := (values != other).arg_true()).len():
                row = rows[0]
                error = AmbiguousDates(
                    f"{faults.cell(row)} is ambiguous: it may be "
                    f"{values[row]:%d %B %Y} or {other[row]:%d %B %Y}. Set "
                    + (setting("date_order") + f" to {' or '.join(map(repr, orders))}."),
                    faults.name,
                )
                error.orders = tuple(orders)
                raise error
        if len(orders) == 1 and not read["dmy"].equals(read["mdy"]):
            self._order = orders[0]  # These cells have proved it.
        has_offsets = read["offset"].count() > 0
        return values, cells.replace_strict(distinct, read["offset"]) if has_offsets else None

    def _zoned(self, values: pl.Series, offsets: pl.Series | None, name: str) -> pl.Series:
        """Times in the zone of the first. `values` are in UTC where they have `offsets`."""
        first = self._offset or 0
        zone = offset_zone(first)
        if self._note and offsets is not None and (zone is None or (offsets != first).any()):
            cause = "has offsets from UTC that change or are unusual, and names no zone"
            used = f"UTC{first / 60:+g}" if zone and first else "UTC"
            self._note(clock_warning(name, cause, used))
        if self._offset is None:
            return values
        local = values - timedelta(minutes=first)
        values = local if offsets is None else values.zip_with(offsets.is_not_null(), local)
        return values.dt.replace_time_zone("UTC").dt.convert_time_zone(zone or "UTC")
