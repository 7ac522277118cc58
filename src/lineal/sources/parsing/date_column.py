"""Holds a column of dates to one order of day and month, from its first cell to its last."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing

import polars as pl

from lineal.errors import DataError
from lineal.sources.options import setting
from lineal.sources.parsing import dates
from lineal.sources.parsing.faults import Faults


class AmbiguousDates(DataError):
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

    def __init__(self, order: str | None) -> None:
        self._order = order
        self._has_times: bool | None = None

    def read(self, cells: pl.Series, faults: Faults) -> pl.Series:
        """Trimmed cells, with missing values already null, as dates or datetimes."""
        values = dates.iso(cells)
        if values is None:
            distinct = cells.drop_nulls().unique()
            read = dates.readings(distinct)
            orders = [self._order] if self._order else dates.candidates(read)
            values, *others = (cells.replace_strict(distinct, read[order]) for order in orders)
            remedy = "Correct it, or state the order with " + setting("date_order") + "."
            faults.require(values, cells, "is not a date like the column's others", remedy)
            for other in others:
                if (rows := (values != other).arg_true()).len():
                    error = AmbiguousDates(
                        f"{faults.cell(rows[0])} is ambiguous: it may be "
                        f"{values[rows[0]]:%d %B %Y} or {other[rows[0]]:%d %B %Y}. Set "
                        + (setting("date_order") + f" to {' or '.join(map(repr, orders))}.")
                    )
                    error.orders = tuple(orders)
                    raise error
            if len(orders) == 1 and not read["dmy"].equals(read["mdy"]):
                self._order = orders[0]
        if self._has_times is None:
            self._has_times = bool(cells.str.contains(":", literal=True).any())
        if self._has_times:
            return values
        days = values.cast(pl.Date)
        if (rows := (days.cast(values.dtype) != values).arg_true()).len():
            fault = "has a time, unlike the dates before it"
            raise faults.error(rows[0], fault, "Give every date in the column a time, or none.")
        return days
